package trust

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/lake-go/lake/internal/guard"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/store"
)

const health = "health"

// A Record is an original file, such as a FHIR bundle, on its way to a house.
// Its JSON is the reply of [Specialist.Issuer].
type Record struct {
	Vocabulary string     // of the claims that it converts to, such as "health"
	Original   []byte     // signed bytes, so never tidied
	MediaType  string     // by default FHIR JSON for health, and otherwise plain bytes
	Credential Attachment // from [Specialist.SignRecord]; without one it is self-reported
}

func (r Record) mediaType() string {
	if r.Vocabulary == health {
		return cmp.Or(r.MediaType, "application/fhir+json")
	}
	return cmp.Or(r.MediaType, "application/octet-stream")
}

func recordType(vocabulary string) string {
	if vocabulary == health {
		return typeHealthRecord
	}
	return typeRecord
}

func recordID(owner string) string { return "urn:lake:record:" + strict.Digest([]byte(owner))[7:23] }

type recordJSON struct {
	ID         string          `json:"recordId"`
	Original   string          `json:"bundle"`
	Credential string          `json:"credential"`
	Issuer     json.RawMessage `json:"issuer,omitempty"`
	Vocabulary string          `json:"vocabulary"`
}

// MarshalJSON writes the original as a string, so it must be UTF-8.
func (r Record) MarshalJSON() ([]byte, error) {
	out := recordJSON{Original: string(r.Original), Credential: r.Credential.Credential, Issuer: r.Credential.Card, Vocabulary: r.Vocabulary}
	var doc document
	if _, payload, err := jose.Split(out.Credential); err == nil && strict.Unmarshal(payload, &doc) == nil && len(doc.Related) > 0 {
		out.ID = doc.Related[0].ID
	}
	return strict.Marshal(out)
}

// UnmarshalJSON reads an issuer's reply, and checks nothing.
func (r *Record) UnmarshalJSON(data []byte) error {
	var in recordJSON
	if err := strict.Unmarshal(data, &in); err != nil {
		return err
	}
	*r = Record{Vocabulary: cmp.Or(in.Vocabulary, health), Original: []byte(in.Original), Credential: Attachment{in.Credential, in.Issuer}}
	return nil
}

// Issuer returns the handler for an issuer's POST /records, whose body is
// {"subject": <WebID>}. authenticate returns the WebID that the request is
// proved to come from, and only that owner's record is looked up and signed.
// lookup returns [store.ErrNotFound] for an owner who has none.
func (s Specialist) Issuer(authenticate func(*http.Request) (webID string, err error), lookup func(ctx context.Context, webID string) (Record, error)) http.Handler {
	issue := func(r *http.Request) (int, any) {
		problem := func(why string) any { return map[string]string{"error": why} }
		if r.Method != http.MethodPost {
			return http.StatusMethodNotAllowed, problem("use POST")
		}
		owner, err := authenticate(r)
		if err != nil || owner == "" {
			return http.StatusUnauthorized, problem("sign in as the record's owner")
		}
		var request struct {
			Subject string `json:"subject"`
		}
		body, err := guard.Read(r.Body, r.ContentLength, 4096)
		if err == nil {
			err = strict.Unmarshal(body, &request)
		}
		if err != nil {
			return http.StatusBadRequest, problem(err.Error())
		}
		if request.Subject != owner {
			return http.StatusForbidden, problem("subject is not the WebID that signed in")
		}
		record, err := lookup(r.Context(), owner)
		if errors.Is(err, store.ErrNotFound) {
			return http.StatusNotFound, problem("there is no record for this owner")
		}
		if err == nil {
			record, err = s.SignRecord(r.Context(), owner, record)
		}
		if err != nil {
			return http.StatusServiceUnavailable, problem("the record cannot be issued now")
		}
		return http.StatusOK, record
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, reply := issue(r)
		body, err := strict.Marshal(reply)
		if err != nil {
			status, body = http.StatusInternalServerError, []byte(`{"error":"the record is not UTF-8 text"}`)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		_, _ = w.Write(body)
	})
}

// ReferenceRecord reads the health record from a pod that the Lake's reference
// implementation laid out. Its claims are left behind: a house converts the
// signed original again.
func ReferenceRecord(ctx context.Context, pod store.PodStore) (Record, error) {
	var files [3][]byte
	for i, name := range []string{"bundle.json", "bundle.vc.jwt", "issuer.json"} {
		var err error
		if files[i], _, err = pod.Get(ctx, "health/original/"+name); err != nil {
			return Record{}, fmt.Errorf("health/original/%s: %w", name, err)
		}
	}
	r := Record{Vocabulary: health, Original: files[0]}
	if err := strict.Unmarshal(files[2], &r.Credential); err != nil {
		return Record{}, fmt.Errorf("health/original/issuer.json: %w", err)
	}
	r.Credential.Credential = string(files[1])
	return r, nil
}
