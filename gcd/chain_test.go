package gcd_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/gcd"
	"github.com/lake-go/lake/gcd/internal/said"
	"github.com/lake-go/lake/gcd/keri"
)

func edge(to, schema keri.SAID) []byte {
	return fmt.Appendf(nil, `{"d":"","issuer":{"n":%q,"s":%q,"o":"I2I"}}`, to, schema)
}

// compact returns a block with its SAID filled in, and the JSON of that SAID.
func compact(t testing.TB, data []byte) (block, reference []byte) {
	o := object(t, data)
	if o.Get("d") == nil {
		o = append(said.New("d", ""), o...)
	}
	return stamp(o), said.Marshal(o.Text("d"))
}

func refused(t *testing.T, stream []byte, reason error, cause string, blocks ...[]byte) {
	t.Helper()
	_, err := gcd.Verify(stream, keri.Limits{}, blocks...)
	require.ErrorIs(t, err, reason)
	require.ErrorContains(t, err, cause)
}

func TestARequestMustPassTheWholeChain(t *testing.T) {
	org, manager := newParty(t), newParty(t)
	parent := org.delegate(t, authorising(manager, gcd.Constraints{MonetaryLimit: "25 CHF"}))
	child := manager.delegate(t, gcd.Terms{Constraints: gcd.Constraints{MonetaryLimit: "100 CHF"}}, parent)
	d := child.verify(t)
	require.Len(t, d.Chain(), 2)
	e, _ := d.Credential().Edge()
	require.Equal(t, parent.id, e.Node)

	for _, root := range []*party{org, manager} {
		nearest, _ := d.TrustedRoot(trusting(root))
		require.Equal(t, root.AID(), nearest)
		require.NoError(t, d.Evaluate(trusting(root), signed(request{Amount: "24 CHF"})).Err())
		decision := d.Evaluate(trusting(root), signed(request{Amount: "50 CHF"}))
		require.Contains(t, decision.Findings, gcd.Finding{Credential: parent.id, Field: "monetaryLimit", Outcome: gcd.Deny, Reason: `"50 CHF" is not below "25 CHF"`})
	}
	require.ErrorContains(t, d.Evaluate(gcd.Trust{}, signed(request{})).Err(), "starts at "+string(org.AID()))

	require.NoError(t, org.Revoke(t.Context(), parent.id, now))
	refused(t, slices.Concat(child.stream, org.ExportLog()), keri.ErrRevoked, string(parent.id))
}

func TestABrokenChainIsRefused(t *testing.T) {
	org, manager := newParty(t), newParty(t)
	actor := org.delegate(t, gcd.Terms{Delegate: manager.AID()})
	parent := org.delegate(t, authorising(manager, gcd.Constraints{}))
	another := org.delegate(t, authorising(org, gcd.Constraints{}))

	require.NoError(t, manager.Import(read(t, actor.stream)))
	refused(t, manager.raw(t, keri.Draft{Attributes: attributes(""), Edges: edge(actor.id, gcd.Schema)}).stream, keri.ErrInvalid, "does not allow delegating further")

	// With a compact edge block, package keri cannot see these faults.
	for cause, c := range map[string]struct {
		edges []byte
		with  grant
	}{
		"which the stream lacks":   {edge(parent.id, gcd.Schema), grant{}},
		"another schema":           {edge(parent.id, named("other")), parent},
		"not shown to have been":   {edge(another.id, gcd.Schema), another},
		"presents 2 credentials":   {edge(parent.id, gcd.Schema), actor},
		"does not allow delegatin": {edge(actor.id, gcd.Schema), actor},
	} {
		block, reference := compact(t, c.edges)
		g := manager.raw(t, keri.Draft{Attributes: attributes(""), Edges: reference})
		refused(t, slices.Concat(c.with.stream, g.stream), keri.ErrInvalid, cause, block)
	}
	refused(t, org.ExportLog(), keri.ErrInvalid, "presents 0 credentials")
	refused(t, org.raw(t, keri.Draft{Schema: named("other"), Attributes: attributes("")}).stream, errors.ErrUnsupported, "not GCD 2.0.1")
	refused(t, org.raw(t, keri.Draft{Attributes: attributes(`"constraints":{"targets":["x"]}`)}).stream, keri.ErrInvalid, "/a/constraints/targets")
}

func TestACompactBlockDeniesUntilItIsSupplied(t *testing.T) {
	org, manager := newParty(t), newParty(t)
	a, reference := compact(t, attributes(`"constraints":{"monetaryLimit":"25 CHF"}`))
	g := org.raw(t, keri.Draft{Attributes: reference})
	r := signed(request{Amount: "1 CHF"})
	other, _ := compact(t, attributes(""))
	hidden := g.verify(t, other)
	require.Contains(t, denied(hidden.Evaluate(trusting(org), r)), "a")
	require.ErrorContains(t, hidden.Credential().ValidAt(now), "not disclosed")
	require.Contains(t, hidden.Describe(), "terms that are not disclosed")
	require.NoError(t, g.verify(t, a).Evaluate(trusting(org), r).Err())
	require.Equal(t, []string{"monetaryLimit"}, denied(g.verify(t, a).Evaluate(trusting(org), signed(request{Amount: "26 CHF"}))))
	forged := object(t, other)
	forged.Set("d", object(t, a).Text("d"))
	refused(t, g.stream, keri.ErrInvalid, "does not match the content", said.Marshal(forged))

	unknownRules := org.raw(t, keri.Draft{Attributes: attributes(""), Rules: said.Marshal(string(named("rules")))}).verify(t)
	require.Equal(t, []string{"r"}, denied(unknownRules.Evaluate(trusting(org), r)))
	require.Equal(t, []string{"r"}, unknownRules.Credential().Undisclosed())

	parent := org.delegate(t, authorising(manager, gcd.Constraints{}))
	e, reference := compact(t, edge(parent.id, gcd.Schema))
	g = manager.raw(t, keri.Draft{Attributes: attributes(""), Edges: reference})
	refused(t, g.stream, errors.ErrUnsupported, "edges that are undisclosed")
	g.stream = slices.Concat(parent.stream, g.stream)
	require.NoError(t, g.verify(t, e).Evaluate(trusting(org), r).Err())
}

func TestTrustDescendsOnlyThroughKindsThatAreNamed(t *testing.T) {
	org, holder := newParty(t), newParty(t)
	pass := org.raw(t, keri.Draft{Schema: named("staff pass"), Attributes: fmt.Appendf(nil, `{"i":%q}`, holder.AID())})
	d := holder.delegate(t, gcd.Terms{}, pass).verify(t)
	trust := trusting(org)
	err := d.Evaluate(trust, signed(request{})).Err()
	require.ErrorIs(t, err, gcd.ErrUntrusted)
	require.ErrorContains(t, err, "not in Trust.Schemas")
	require.NoError(t, d.Evaluate(trusting(holder), signed(request{})).Err())
	trust.Schemas = []keri.SAID{named("staff pass")}
	require.NoError(t, d.Evaluate(trust, signed(request{})).Err())
	require.Contains(t, d.Describe(), "issued a credential of schema "+string(named("staff pass")))

	// A stranger may point at anyone's credential, and gains nothing by it.
	stranger := newParty(t)
	require.NoError(t, stranger.Import(read(t, pass.stream)))
	own := stranger.raw(t, keri.Draft{
		Schema: named("staff pass"), Attributes: fmt.Appendf(nil, `{"i":%q}`, stranger.AID()),
		Edges: fmt.Appendf(nil, `{"see":{"n":%q,"o":"NI2I"}}`, pass.id),
	})
	require.ErrorIs(t, stranger.delegate(t, gcd.Terms{}, own).verify(t).Evaluate(trust, signed(request{})).Err(), gcd.ErrUntrusted)
}

func TestAChainOfDisclosedEdgesHasTheDepthLimit(t *testing.T) {
	org := newParty(t)
	own := fmt.Appendf(nil, `{"i":%q,"facet":{"exerciseMode":"both"}}`, org.AID())
	last := org.raw(t, keri.Draft{Attributes: own})
	var blocks [][]byte
	for length := 2; length <= 9; length++ {
		block, reference := compact(t, edge(last.id, gcd.Schema))
		last, blocks = org.raw(t, keri.Draft{Attributes: own, Edges: reference}), append(blocks, block)
		if length == 8 {
			grant{stream: org.Export()}.verify(t, blocks...)
		}
	}
	refused(t, org.Export(), keri.ErrLimit, "Limits.Depth, 8", blocks...)
	_, err := gcd.Verify(org.Export(), keri.Limits{Depth: 9}, blocks...)
	require.NoError(t, err)
}

// narrowings each set one constraint, to one of several values.
func narrowings(r *rand.Rand) []func(*gcd.Constraints) {
	some := func(values ...string) []string { return values[r.IntN(len(values)):] }
	return []func(*gcd.Constraints){
		func(c *gcd.Constraints) { c.Goals = some("buy", "buy.books", "sell") },
		func(c *gcd.Constraints) {
			c.Acts = some("observe info", "create {info commitment}", "{observe,create} info")
		},
		func(c *gcd.Constraints) { c.Domains = some("payments", "hr") },
		func(c *gcd.Constraints) { c.Jurisdictions = some("CH", "FR") },
		func(c *gcd.Constraints) { c.PhysGeos = some("CH", "CH-GE", "FR") },
		func(c *gcd.Constraints) { c.VirtGeos = some("CH", "FR") },
		func(c *gcd.Constraints) { c.ICals = some(everything().Constraints.ICals[0], "LOCATION:here") },
		func(c *gcd.Constraints) { c.MonetaryLimit = some("25 CHF", "4.5 CHF", "9 EUR")[0] },
		func(c *gcd.Constraints) { c.Protos = some("lake0.1:visitor", "rfc7540:client") },
		func(c *gcd.Constraints) { c.Proofs = []keri.SAID{named("proof")} },
		func(c *gcd.Constraints) { c.ValidFrom = now.Add(time.Duration(r.IntN(3)-2) * time.Hour) },
		func(c *gcd.Constraints) { c.ValidUntil = now.Add(time.Duration(r.IntN(3)+1) * time.Hour) },
		func(c *gcd.Constraints) { c.HumanReview = new("look") },
	}
}

func randomRequest(r *rand.Rand) request {
	q := fitting()
	for _, change := range []func(){
		func() { q.Goals = []string{"sell"} }, func() { q.Goals = nil }, func() { q.Acts = []string{"observe info"} },
		func() { q.Domain = "hr" }, func() { q.Jurisdictions = []string{"FR"} }, func() { q.PhysGeo = "FR" },
		func() { q.Location = "here" }, func() { q.Amount = "1 EUR" }, func() { q.Amount = "" }, func() { q.Role = "house" },
		func() { q.Proved = nil }, func() { q.Time = now.Add(2 * time.Hour) },
	} {
		if r.IntN(5) == 0 {
			change()
		}
	}
	return q
}

func TestAddingAConstraintNeverImprovesAnOutcome(t *testing.T) {
	r, outcomes := rand.New(rand.NewPCG(3, 4)), map[gcd.Outcome]int{}
	for range 12 {
		org, steps := newParty(t), narrowings(r)
		r.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
		var terms gcd.Terms
		before := org.delegate(t, terms).verify(t)
		for _, narrow := range steps {
			narrow(&terms.Constraints)
			after := org.delegate(t, terms).verify(t)
			for range 30 {
				q := randomRequest(r)
				outcome := after.Evaluate(trusting(org), q).Outcome
				require.LessOrEqual(t, outcome, before.Evaluate(trusting(org), q).Outcome, after.Describe())
				outcomes[outcome]++
			}
			before = after
		}
	}
	require.Greater(t, min(outcomes[gcd.Allow], outcomes[gcd.NeedsHuman], outcomes[gcd.Deny]), 50)
}

func TestAChainAllowsExactlyWhatEachLinkAllows(t *testing.T) {
	r, outcomes := rand.New(rand.NewPCG(5, 6)), map[gcd.Outcome]int{}
	for range 40 {
		root := newParty(t)
		issuer, length := root, 2+r.IntN(3)
		var parent []grant
		var alone []*gcd.Delegation // each link's constraints, given straight to the agent
		for i := range length {
			var c gcd.Constraints
			steps := narrowings(r)
			for range r.IntN(3) {
				steps[r.IntN(len(steps))](&c)
			}
			alone = append(alone, root.delegate(t, gcd.Terms{Constraints: c}).verify(t))
			next := newParty(t)
			terms := authorising(next, c)
			if i == length-1 {
				terms = gcd.Terms{Constraints: c}
			}
			parent, issuer = []grant{issuer.delegate(t, terms, parent...)}, next
		}
		chain := parent[0].verify(t)
		for range 40 {
			q, want := randomRequest(r), gcd.Allow
			for _, d := range alone {
				want = min(want, d.Evaluate(trusting(root), q).Outcome)
			}
			require.Equal(t, want, chain.Evaluate(trusting(root), q).Outcome, chain.Describe())
			outcomes[want]++
		}
	}
	require.Greater(t, min(outcomes[gcd.Allow], outcomes[gcd.NeedsHuman], outcomes[gcd.Deny]), 20)
}
