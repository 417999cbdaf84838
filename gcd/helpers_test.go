package gcd_test

import (
	"crypto/ed25519"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/gcd"
	"github.com/lake-go/lake/gcd/internal/said"
	"github.com/lake-go/lake/gcd/keri"
)

var now = time.Date(2026, 8, 3, 9, 30, 0, 0, time.UTC) // a Monday

func named(name string) keri.SAID { return keri.SAID(said.Digest([]byte(name))) }

// A party has an identifier with a registry.
type party struct {
	*keri.Controller
	key, next card.Signer
}

func newParty(t testing.TB) *party {
	t.Helper()
	p := &party{key: card.GenerateKey(), next: card.GenerateKey()}
	var err error
	p.Controller, err = keri.Incept(t.Context(), keri.Single(p.key, p.next.Public()))
	require.NoError(t, err)
	_, err = p.OpenRegistry(t.Context())
	require.NoError(t, err)
	return p
}

func (p *party) rotate(t testing.TB) {
	t.Helper()
	p.key, p.next = p.next, card.GenerateKey()
	require.NoError(t, p.Rotate(t.Context(), keri.Single(p.key, p.next.Public())))
}

// A grant is a credential, and its stream at the time of issue.
type grant struct {
	id     keri.SAID
	stream []byte
}

func (p *party) presented(t testing.TB, id keri.SAID, err error) grant {
	t.Helper()
	require.NoError(t, err)
	stream, err := p.Present(id)
	require.NoError(t, err)
	return grant{id, stream}
}

// delegate issues a GCD, by default to the agent.
func (p *party) delegate(t testing.TB, terms gcd.Terms, parent ...grant) grant {
	t.Helper()
	if terms.Delegate == "" {
		terms.Delegate = agent
	}
	if terms.Constraints.ValidUntil.IsZero() {
		terms.Constraints.ValidUntil = now.AddDate(1, 0, 0)
	}
	draft := gcd.Draft{Terms: terms}
	for _, g := range parent {
		draft.Parent = read(t, g.stream)
	}
	id, err := gcd.Issue(t.Context(), p.Controller, draft, now)
	return p.presented(t, id, err)
}

// raw issues what [gcd.Issue] would not.
func (p *party) raw(t testing.TB, draft keri.Draft) grant {
	t.Helper()
	if draft.Schema == "" {
		draft.Schema = gcd.Schema
	}
	if draft.Rules == nil {
		draft.Rules = said.Marshal(string(gcd.BaselineRules))
	}
	id, err := p.Issue(t.Context(), draft, now)
	return p.presented(t, id, err)
}

// attributes returns an attribute block for the agent, given its other members.
func attributes(members string) []byte {
	if members != "" {
		members = "," + members
	}
	return []byte(`{"i":"` + string(agent) + `"` + members + `}`)
}

func authorising(delegate *party, c gcd.Constraints) gcd.Terms {
	return gcd.Terms{Delegate: delegate.AID(), Facet: gcd.Facet{ExerciseMode: gcd.Authorize}, Constraints: c}
}

func read(t testing.TB, stream []byte) *keri.Stream {
	t.Helper()
	s, err := keri.Verify(stream, keri.Limits{Depth: 100})
	require.NoError(t, err)
	return s
}

func (g grant) verify(t testing.TB, blocks ...[]byte) *gcd.Delegation {
	t.Helper()
	d, err := gcd.Verify(g.stream, keri.Limits{}, blocks...)
	require.NoError(t, err)
	return d
}

var (
	agentKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
	agent, _ = keri.KeyAID(agentKey)
)

// signed completes a request as the agent's, made now.
func signed(r gcd.Request) gcd.Request {
	r.Signers = []ed25519.PublicKey{agentKey}
	if r.Time.IsZero() {
		r.Time = now
	}
	return r
}

// denied returns the fields that deny.
func denied(d gcd.Decision) (fields []string) {
	for _, f := range d.Findings {
		if f.Outcome == gcd.Deny {
			fields = append(fields, f.Field)
		}
	}
	return fields
}

// stamp fills in the SAIDs and size of a block or a credential.
func stamp(o said.Object) []byte {
	for _, name := range []string{"a", "e", "r"} {
		if block, ok := o.Get(name).(said.Object); ok {
			said.Stamp(block, "d")
		}
	}
	said.StampMessage(o, "ACDC", "d")
	return said.Marshal(o)
}

func object(t testing.TB, data []byte) said.Object {
	t.Helper()
	o, err := said.ParseObject(data, 0)
	require.NoError(t, err)
	return o
}

// everything uses each member of the attribute block, and fitting satisfies it.
func everything() gcd.Terms {
	return gcd.Terms{
		Delegate: agent,
		Facet:    gcd.Facet{Role: "buyer", RelationType: "delegation", LiableParty: "the club", PresentsAs: keri.AID(named("office")), ExerciseMode: gcd.Both},
		Constraints: gcd.Constraints{
			Goals: []string{"sell", "buy.books"}, Acts: []string{"create commitment", "observe {info, record}"},
			Domains: []string{"payments"}, Jurisdictions: []string{"CH"}, PhysGeos: []string{"CH-GE"}, VirtGeos: []string{"CH", "FR"},
			ICals:         []string{"DTSTART;TZID=Europe/Zurich:20260105T090000\nDTEND;TZID=Europe/Zurich:20260105T170000\nRRULE:FREQ=WEEKLY;BYDAY=MO,TU"},
			MonetaryLimit: "25 CHF", Protos: []string{"lake0.1:visitor"}, Proofs: []keri.SAID{named("proof")},
			ValidFrom: now.AddDate(0, -1, 0), ValidUntil: now.AddDate(0, 1, 0), HumanReview: new("Ask the treasurer."),
		},
		Framework: named("framework"), TerminatingEvents: []keri.SAID{named("end")}, Disclosables: []keri.SAID{named("licence")},
	}
}

func fitting() gcd.Request {
	yes := func(keri.SAID) bool { return true }
	return signed(gcd.Request{
		Goals: []string{"buy.books.used"}, Acts: []string{"create commitment", "observe info"}, Domain: "payments",
		Jurisdictions: []string{"CH"}, PhysGeo: "CH-GE", Amount: "4.50 CHF", Protocol: "lake0.1", Role: "visitor",
		Discloses: []keri.SAID{named("licence")}, Proved: yes, NotOccurred: yes, ID: "order 1",
	})
}

func trusting(p *party) gcd.Trust {
	return gcd.Trust{Roots: []keri.AID{p.AID()}, Frameworks: map[keri.SAID]func(*gcd.Credential, gcd.Request) error{
		named("framework"): func(*gcd.Credential, gcd.Request) error { return nil },
	}}
}
