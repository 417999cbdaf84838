package solid

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/turtle"
)

const (
	aclNamespace = "http://www.w3.org/ns/auth/acl#"
	acpNamespace = "http://www.w3.org/ns/solid/acp#"
)

// parties are two WebIDs.
type parties struct{ owner, housekeeper string }

// An accessList is a folder's WAC document, or its ACP access control resource.
type accessList struct {
	url, folder *url.URL
	acp         bool
	parties
}

// entry names the nodes about one agent, so that they can be found again after
// another program has rewritten the document.
func (a accessList) entry(webID string) string {
	return a.url.String() + "#lake-" + strict.Name(webID)
}

// withoutHousekeeper writes g as Turtle, less the housekeeper's entry. Under WAC
// it also takes the housekeeper out of other entries; under ACP those may be
// what denies it.
func (a accessList) withoutHousekeeper(g *turtle.Graph) (document []byte) {
	entry := a.entry(a.housekeeper)
	ours := func(id turtle.ID) bool { return strings.HasPrefix(g.Term(id).Value, entry) }
	agent, housekeeper := g.Find(turtle.IRI(aclNamespace+"agent")), g.Find(turtle.IRI(a.housekeeper))
	for _, t := range g.Triples() {
		if ours(t.Subject) || ours(t.Object) || t.Predicate == agent && t.Object == housekeeper {
			continue
		}
		for _, id := range []turtle.ID{t.Subject, t.Predicate, t.Object} {
			if term := g.Term(id); term.Kind == turtle.KindBlank {
				document = fmt.Appendf(document, "_:b%d ", id)
			} else {
				document = append(document, term.String()+" "...)
			}
		}
		document = append(document, ".\n"...)
	}
	return document
}

const (
	prefixes = "@prefix acl: <" + aclNamespace + "> .\n@prefix acp: <" + acpNamespace + "> .\n"

	wacEntry = `{entry} a acl:Authorization ; acl:agent {agent} ; acl:mode {modes} ;
	acl:accessTo {folder} ; acl:default {folder} .
`
	acpEntry = `<> a acp:AccessControlResource ; acp:resource {folder} ;
	acp:accessControl {entry} ; acp:memberAccessControl {entry} .
{entry} a acp:AccessControl ; acp:apply {policy} .
{policy} a acp:Policy ; acp:allow {modes} ; acp:allOf {matcher} .
{matcher} a acp:Matcher ; acp:agent {agent} .
`
)

// appendEntries adds the housekeeper's entry. A WAC list replaces what the folder
// inherits, so it must name the owner too; an ACP list adds to it.
func (a accessList) appendEntries(document []byte, modes string) []byte {
	fill := func(template, webID, modes string) string {
		iri := func(s string) string { return string(turtle.AppendIRI(nil, s)) }
		entry := a.entry(webID)
		return strings.NewReplacer(
			"{entry}", iri(entry), "{policy}", iri(entry+"-policy"), "{matcher}", iri(entry+"-matcher"),
			"{agent}", iri(webID), "{folder}", iri(a.folder.String()), "{modes}", modes,
		).Replace(template)
	}
	document = append(document, prefixes...)
	if a.acp {
		return append(document, fill(acpEntry, a.housekeeper, modes)...)
	}
	document = append(document, fill(wacEntry, a.owner, "acl:Read, acl:Write, acl:Control")...)
	return append(document, fill(wacEntry, a.housekeeper, modes)...)
}
