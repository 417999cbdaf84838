package federation

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/strict"
)

// An entry is what the registry holds for one key. It is stored as a line of
// JSON, and then the card as its endpoint served it.
type entry struct {
	Key    []byte      `json:"key"`
	KeyID  string      `json:"kid"`
	Role   card.Role   `json:"role"`
	WebID  string      `json:"webId"`
	URL    string      `json:"url"` // of the card
	Domain card.Domain `json:"domain"`
	Proof  card.Proof  `json:"proof"`
	Party  string      `json:"party"`
	Label  string      `json:"label"`
	Skills []string    `json:"skills,omitempty"`
	Tags   []string    `json:"tags,omitempty"`

	standing `json:",inline"`

	name card.Thumbprint
	card []byte
}

// standing is why an entry is kept.
type standing struct {
	Number   int64             `json:"number"` // its place in the order of arrival
	Direct   bool              `json:"direct,omitzero"`
	Supplies map[string]supply `json:"supplies,omitempty"` // by peer
	Seen     int64             `json:"seen"`               // its last sign of life, in Unix milliseconds
	Dormant  int64             `json:"dormant,omitzero"`   // since when its card cannot be fetched
}

// A supply is a peer's listing of a card.
type supply struct {
	Digest string `json:"digest"` // of the card as the peer lists it
	Path   path   `json:"path"`
	Muted  bool   `json:"muted,omitzero"` // see [txn.leave]
}

func newEntry(v *card.Verified) *entry {
	c := v.Card()
	p := c.Profile()
	e := &entry{
		Key: c.Key().Ed25519(), KeyID: c.KeyID(), Role: p.Role, WebID: p.WebID, URL: card.URL(p.Endpoint),
		Domain: p.Domain, Proof: v.Proof(), Party: v.Party(), Label: cleanLabel(p.Name),
		Tags: slices.Compact(slices.Sorted(slices.Values(p.Tags))), name: c.Key().Thumbprint(), card: c.Bytes(),
	}
	for _, s := range p.Skills {
		e.Skills = append(e.Skills, s.ID)
	}
	return e
}

// with returns a copy of e that has a copy of s as its standing.
func (e *entry) with(s standing) *entry {
	changed := *e
	changed.standing, changed.Supplies = s, map[string]supply{}
	maps.Copy(changed.Supplies, s.Supplies)
	return &changed
}

func (e *entry) id() string { return string(e.Role) + ":" + shorten(string(e.name), shortID) }

// route returns the shortest path by which e came here, which is empty if it
// registered directly, and whether it is to be listed at all.
func (e *entry) route() (shortest path, listed bool) {
	if e == nil || e.Dormant != 0 {
		return nil, false
	}
	if e.Direct {
		return nil, true
	}
	for _, source := range slices.Sorted(maps.Keys(e.Supplies)) {
		if s := e.Supplies[source]; !s.Muted && (!listed || len(s.Path) < len(shortest)) {
			shortest, listed = s.Path, true
		}
	}
	return shortest, listed
}

func (e *entry) listed() bool {
	_, listed := e.route()
	return listed
}

func (e *entry) reports() bool { return e.listed() && e.Direct }

// issuers returns the prefixes under which a report from e is looked up. One
// whose kid is its thumbprint needs none, but /registered asks by WebID.
func (e *entry) issuers() []string {
	prefixes := []string{issuerKey(e.WebID, e.KeyID)}
	if e.KeyID != string(e.name) {
		prefixes = append(prefixes, issuerKey(e.URL, e.KeyID))
	}
	return prefixes
}

func issuerKey(issuer, kid string) string {
	return issuerPrefix + strict.Name(issuer) + "/" + strict.Name(kid) + "/"
}

// indexKey is the prefix of the cards that have a skill and a tag, either of
// which may be empty. Every pair has its own, so no search filters. Cards
// are in order of arrival, so that a crowd of them dirties few pages of a store.
func indexKey(skill, tag string) string { return indexPrefix + strict.Name(skill, tag) + "/" }

// derived returns the keys that point at e, with their values.
func (t *txn) derived(e *entry) map[string]string {
	if e == nil {
		return nil
	}
	name := string(e.name)
	keys := map[string]string{urlPrefix + strict.Name(e.URL): name}
	for source, s := range e.Supplies {
		keys[supplyPrefix+source+"/"+name] = string(t.encode(s))
	}
	if e.reports() {
		for _, prefix := range e.issuers() {
			keys[prefix+name] = "1"
		}
	}
	if e.listed() {
		for _, skill := range append([]string{""}, e.Skills...) {
			for _, tag := range append([]string{""}, e.Tags...) {
				keys[indexKey(skill, tag)+string(e.Role)+"/"+ordinal(e.Number)] = name + " " + strconv.Itoa(len(e.card))
			}
		}
	}
	return keys
}

// entry returns the entry of a key, or nil.
func (t *txn) entry(name string) *entry { return t.decodeEntry(name, t.bytes(cardPrefix+name)) }

func (t *txn) decodeEntry(name string, data []byte) *entry {
	if data == nil {
		return nil
	}
	head, signed, _ := bytes.Cut(data, []byte("\n"))
	e := &entry{name: card.Thumbprint(name), card: signed}
	if !t.decode(cardPrefix+name, head, e) {
		return nil
	}
	return e
}

// A participant is an entry as the stream and /state show it.
type participant struct {
	ID      string      `json:"id"`
	Role    card.Role   `json:"role"`
	Label   string      `json:"label"`
	Tags    []string    `json:"tags"`
	Domain  card.Domain `json:"domain"`
	Sandbox bool        `json:"sandbox"`
}

func (e *entry) participant() *participant {
	p := &participant{ID: e.id(), Role: e.Role, Label: e.Label, Domain: e.Domain, Sandbox: e.Proof == card.Sandboxed}
	for _, tag := range e.Tags {
		p.Tags = append(p.Tags, cleanLabel(tag))
	}
	return p
}
