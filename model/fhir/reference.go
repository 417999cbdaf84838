package fhir

import (
	"net/url"
	"strings"

	"github.com/lake-go/lake/model/fhir/internal/jsonfile"
)

// A reference points at a resource by its URL, or by a business identifier.
type reference struct {
	present    bool
	url        string
	identifier identifier
}

type identifier struct{ system, value string }

func readReference(v jsonfile.Value) reference {
	o := v.Object("reference", "identifier")
	return reference{v.Present(), o.Get("reference").Text(), readIdentifier(o.Get("identifier"))}
}

func readIdentifier(v jsonfile.Value) identifier {
	o := v.Object("system", "value")
	return identifier{o.Get("system").Text(), o.Get("value").Text()}
}

// isAboutPatient reports whether r's subject is the record's patient. A
// resource that names no subject is taken to be about the only patient there is.
func (rec *record) isAboutPatient(r *resource) bool {
	s := r.subject
	if query, ok := strings.CutPrefix(s.url, "Patient?identifier="); ok { // a transaction's conditional reference
		token, _ := url.PathUnescape(query) // empty if malformed, which matches nobody
		system, value, _ := strings.Cut(token, "|")
		return rec.patient.identifiers[identifier{system, value}]
	}
	if s.url != "" {
		return rec.resolve("Patient", s.url, r) != nil
	}
	return !s.present || rec.patient.identifiers[s.identifier]
}

// resolve finds the resource of a type that ref, written in from, points at.
// An id alone is enough unless the two resources come from different servers.
func (rec *record) resolve(kind, ref string, from *resource) *resource {
	ref = normalise(ref)
	if r := rec.byURL[address{kind, ref}]; r != nil {
		return r
	}
	if id, ok := strings.CutPrefix(ref, "urn:uuid:"); ok { // a transaction flattened into NDJSON
		if r := rec.byID[address{kind, id}]; r != nil && r.url == "" {
			return r
		}
		return nil
	}
	server := serverOf(from.url)
	id, ok := strings.CutPrefix(strings.TrimPrefix(ref, server), kind+"/")
	if !ok {
		return nil
	}
	if r := rec.byURL[address{kind, server + kind + "/" + id}]; r != nil {
		return r
	}
	if r := rec.byID[address{kind, id}]; r != nil && (server == "" || !isHTTP(r.url)) {
		return r
	}
	return nil
}

// normalise drops a URL's version, and folds the case of a UUID.
func normalise(url string) string {
	const uuid = "urn:uuid:"
	if len(url) > len(uuid) && strings.EqualFold(url[:len(uuid)], uuid) {
		return strings.ToLower(url)
	}
	url, _, _ = strings.Cut(url, "/_history/")
	return url
}

func isHTTP(url string) bool {
	return strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://")
}

// serverOf returns what precedes Type/id in a RESTful URL, or "".
func serverOf(url string) string {
	if !isHTTP(url) {
		return ""
	}
	url = url[:strings.LastIndexByte(url, '/')]
	return url[:strings.LastIndexByte(url, '/')+1]
}
