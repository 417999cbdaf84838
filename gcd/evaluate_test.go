package gcd_test

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/gcd"
	"github.com/lake-go/lake/gcd/keri"
)

type request = gcd.Request

func each(set func(*request, string), values ...string) (requests []request) {
	for _, value := range values {
		var r request
		set(&r, value)
		requests = append(requests, r)
	}
	return requests
}

func goals(r *request, s string)    { r.Goals = strings.Split(s, "+") }
func acts(r *request, s string)     { r.Acts = strings.Split(s, "+") }
func domain(r *request, s string)   { r.Domain = s }
func recourse(r *request, s string) { r.Jurisdictions = strings.Split(s, "+") }
func inPerson(r *request, s string) { r.PhysGeo = s }
func remotely(r *request, s string) { r.VirtGeo = s }
func amount(r *request, s string)   { r.Amount = s }
func protocol(r *request, s string) { r.Protocol, r.Role, _ = strings.Cut(s, "|") }
func location(r *request, s string) { r.Location = s }
func only(id keri.SAID) func(keri.SAID) bool {
	return func(other keri.SAID) bool { return other == id }
}

func TestEachConstraint(t *testing.T) {
	const shift = `DTSTART:20260105T090000Z\nDTEND:20260105T170000Z\nRRULE:FREQ=WEEKLY`
	const endless = `DTSTART:00010101T090000Z\nDTEND:00010101T170000Z\nRRULE:FREQ=DAILY;COUNT=2000000000`
	unstated := request{}
	org := newParty(t)
	for _, c := range []struct {
		name, field, value string
		allowed, denied    []request
	}{
		{
			"a goal covers itself and what lies under it", "goals", `["sell","buy.books"]`,
			each(goals, "sell", "SELL.Consumer", "sell.a.b", "sell.2026.x", "buy.books+sell"),
			append(each(goals, "", "seller", "sell-x", "sell/x", "sell-v1", "buy", "sell.", "sell..x", ".sell", "sell.*", "*", "sell+buy", "ſell", "buy.boo\u212as"), unstated),
		},
		{
			"every point must be in the union", "acts", `["observe {info,  record}","{create modify} record","create commitment"]`,
			each(acts, "observe info", "modify record", "create commitment+observe record", "{observe, create} record", "create {record commitment}"),
			append(each(acts, "create info", "observe commitment", "destroy record", "observe info+modify info", "{observe, create} info", "observe", "", "observe {}", "Observe info"), unstated),
		},
		{
			"domains are compared exactly", "domains", `["deploy",""]`,
			each(domain, "deploy"), each(domain, "", "Deploy", "deploy.prod", "deploy "),
		},
		{
			"jurisdictions contain nothing", "jurisdictions", `["US-CA","FR"]`,
			append(each(recourse, "FR", "US+US-CA"), request{NeedsNoRecourse: true}), append(each(recourse, "US", "FR-IDF", "fr"), unstated),
		},
		{
			"presence needs strong evidence", "physGeos", `["US","CA-BC","FR-idf"]`,
			each(inPerson, "US", "US-CA", "CA-BC"), append(each(inPerson, "", "CA", "us", "USA", "US-", "FR-IDF", "ZZ"), request{VirtGeo: "US"}),
		},
		{
			"a connection may rest on weak evidence", "virtGeos", `["US","CA-BC"]`,
			append(each(remotely, "US-CA", "CA-BC"), request{PhysGeo: "US"}), append(each(remotely, "", "CA", "us"), request{PhysGeo: "US", VirtGeo: "FR"}),
		},
		{
			"a malformed or endless calendar spares its siblings", "icals", `["","` + endless + `","` + shift + `","LOCATION:https://a.example/room"]`,
			[]request{{Time: now}, {Time: now.AddDate(0, 0, 1), Location: "https://A.example/room"}},
			[]request{{Time: now.AddDate(0, 0, 1)}, {Time: now.Add(8 * time.Hour), Location: "https://a.example"}},
		},
		{
			"the budget for calendars can be raised", "icals", `["DTSTART:18000101T090000Z\nDTEND:18000101T170000Z\nRRULE:FREQ=DAILY;COUNT=100000"]`,
			[]request{{CalendarSteps: 200_000}}, []request{unstated},
		},
		{
			"an all-day date needs a zone", "icals", `["DTSTART;VALUE=DATE:20260803"]`,
			[]request{{Zone: time.UTC}}, []request{unstated, {Zone: time.FixedZone("", -10*3600)}},
		},
		{"a calendar of URL alone never matches", "icals", `["URL:https://a.example"]`, nil, each(location, "", "https://a.example")},
		{
			"money is strictly below, in the same unit", "monetaryLimit", `"025.50  CHF"`,
			each(amount, "0 CHF", "9 CHF", "25.49999999999999999999 CHF", "0025.05 CHF"),
			each(amount, "", "25.5 CHF", "25.500 CHF", "25.50000000000000000001 CHF", "100 CHF", "1 chf", "1 EUR", "-1 CHF", "1/3 CHF", "0x1 CHF", "1e0 CHF", "1. CHF", ".5 CHF", "1", "1CHF"),
		},
		{"a limit of zero allows nothing", "monetaryLimit", `"0 USD"`, nil, each(amount, "0 USD", "0.00 USD")},
		{
			"protocols fold case and punctuation", "protos", `["RFC 7540: Client, gate-way","emv3.0:merchant","https://didcomm.org/ping/1.0:sender","x:,","https://didcomm.org/roleless/1.0","é:a","y:é,b"]`,
			each(protocol, "rfc7540|client", "R.F.C.-7540|GATEWAY", "EMV 3.0|merchant", "https://didcomm.org/ping/1.0|sender", "y|b"),
			each(protocol, "", "rfc7540|", "rfc7540|server", "rfc7540|merchant", "emv30|merchant", "emv3.1|merchant", "emv3|merchant", "x|,", "https|//didcomm.org/roleless/1.0", "é|a", "y|é", "rfc7540é|client"),
		},
		{
			"one checked proof is enough", "proofs", fmt.Sprintf(`["junk",%q,%q]`, named("a"), named("b")),
			[]request{{Proved: only(named("b"))}}, []request{unstated, {Proved: only(named("c"))}, {Proved: only("junk")}},
		},
		{
			"the first instant is outside", "validFrom", `"2026-08-03T11:30:00+02:00"`,
			[]request{{Time: now.Add(1)}}, []request{{Time: now}, {Time: now.Add(-1)}},
		},
		{
			"the last instant is outside", "validUntil", `"2026-08-03T09:30:00Z"`,
			[]request{{Time: now.Add(-1)}}, []request{{Time: now}, {Time: now.Add(1)}},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := org.raw(t, keri.Draft{Attributes: attributes(fmt.Sprintf(`"dt":"2000-01-01T00:00:00Z","constraints":{%q:%s}`, c.field, c.value))}).verify(t)
			for _, r := range c.allowed {
				require.NoError(t, d.Evaluate(trusting(org), signed(r)).Err(), "%+v", r)
			}
			for _, r := range c.denied {
				decision := d.Evaluate(trusting(org), signed(r))
				require.Equal(t, []string{c.field}, denied(decision), "%+v", r)
				require.ErrorIs(t, decision.Err(), gcd.ErrDenied)
				require.NotErrorIs(t, decision.Err(), gcd.ErrUntrusted)
			}
		})
	}
}

func TestWhatLiesOutsideTheConstraints(t *testing.T) {
	org, office := newParty(t), keri.AID(named("office"))
	ends := `"constraints":{"validUntil":"2030-01-01T00:00:00Z"},"terminatingEvents":`
	always := func(keri.SAID) bool { return true }
	for _, c := range []struct {
		name, field, members string
		allowed, denied      []request
	}{
		{"no mode means act", "exerciseMode", ``, []request{{}, {Mode: gcd.Act}}, []request{{Mode: gcd.Authorize}, {Mode: gcd.Both}}},
		{"authorising is not acting", "exerciseMode", `"facet":{"exerciseMode":"authorize"}`, []request{{Mode: gcd.Authorize}}, []request{{}}},
		{"both modes", "exerciseMode", `"facet":{"exerciseMode":"both"}`, []request{{}, {Mode: gcd.Authorize}}, []request{{Mode: "other"}}},
		{"no other identity", "presentsAs", ``, []request{{PresentsAs: agent}}, []request{{PresentsAs: office}}},
		{
			"one other identity", "presentsAs", fmt.Sprintf(`"facet":{"presentsAs":%q}`, office),
			[]request{{}, {PresentsAs: agent}, {PresentsAs: office}}, []request{{PresentsAs: org.AID()}},
		},
		{"a role and other members limit nothing", "", `"note":"never","facet":{"role":"nobody","mood":"none"}`, []request{{}}, nil},
		{"an unknown framework", "gfw", fmt.Sprintf(`"gfw":%q`, named("other")), nil, []request{{}}},
		{
			"any event, or doubt, ends it", "terminatingEvents", fmt.Sprintf(`%s[%q,%q]`, ends, named("a"), named("b")),
			[]request{{NotOccurred: always}}, []request{{}, {NotOccurred: only(named("a"))}},
		},
		{"an event that nobody could know of", "terminatingEvents", ends + `["junk"]`, nil, []request{{NotOccurred: always}}},
		{
			"only listed schemas are revealed", "disclosables", fmt.Sprintf(`"disclosables":[%q]`, named("a")),
			[]request{{}, {Discloses: []keri.SAID{named("a")}}}, []request{{Discloses: []keri.SAID{named("a"), named("b")}}},
		},
		{
			"both kinds of place must pass", "virtGeos", `"constraints":{"physGeos":["US"],"virtGeos":["FR"]}`,
			[]request{{PhysGeo: "US", VirtGeo: "FR"}}, []request{{PhysGeo: "US"}},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := org.raw(t, keri.Draft{Attributes: attributes(c.members)}).verify(t)
			for _, r := range c.allowed {
				require.NoError(t, d.Evaluate(trusting(org), signed(r)).Err(), "%+v", r)
			}
			for _, r := range c.denied {
				require.Equal(t, []string{c.field}, denied(d.Evaluate(trusting(org), signed(r))), "%+v", r)
			}
		})
	}
}

func TestEveryFieldHasAFindingAndAnUnstatedFactDenies(t *testing.T) {
	org := newParty(t)
	d := org.delegate(t, everything()).verify(t)
	var fields []string
	for _, f := range d.Evaluate(trusting(org), fitting()).Findings {
		require.NotEmpty(t, f.Reason)
		require.Equal(t, d.Credential().SAID(), f.Credential)
		fields = append(fields, f.Field)
	}
	gated := strings.Fields("goals acts domains jurisdictions physGeos virtGeos icals monetaryLimit protos proofs validFrom validUntil root delegate gfw terminatingEvents")
	require.ElementsMatch(t, append(gated, "exerciseMode", "disclosables", "humanReview"), fields)
	require.ElementsMatch(t, gated, denied(d.Evaluate(gcd.Trust{}, request{})))
}

func TestAFrameworkCanOnlyNarrow(t *testing.T) {
	org := newParty(t)
	d := org.delegate(t, gcd.Terms{Framework: named("framework"), Facet: gcd.Facet{Role: "clerk"}, Constraints: gcd.Constraints{MonetaryLimit: "25 CHF"}}).verify(t)
	trust := trusting(org)
	trust.Frameworks[named("framework")] = func(c *gcd.Credential, r request) error {
		if c.Terms().Facet.Role == "clerk" && r.Domain != "" {
			return errors.New("clerks\nhave no domain")
		}
		return nil
	}
	require.Equal(t, "allow", d.Evaluate(trust, signed(request{Amount: "1 CHF"})).String())
	require.Equal(t, `deny: gfw: clerks\nhave no domain`, d.Evaluate(trust, signed(request{Amount: "1 CHF", Domain: "x"})).String())
	require.Equal(t, []string{"monetaryLimit"}, denied(d.Evaluate(trust, signed(request{Amount: "99 CHF"}))))
}

func TestAnApprovalClearsOneActUnderOneCredential(t *testing.T) {
	org := newParty(t)
	terms := gcd.Terms{Constraints: gcd.Constraints{MonetaryLimit: "25 CHF", HumanReview: new("")}}
	d, twin := org.delegate(t, terms).verify(t), org.delegate(t, terms).verify(t)
	r := signed(request{ID: "order 1", Amount: "5 CHF"})
	first := d.Evaluate(trusting(org), r)
	require.ErrorIs(t, first.Err(), gcd.ErrNeedsHuman)
	require.Equal(t, `needs-human: humanReview: the issuer's instructions are ""`, first.String())

	r.Approval, r.Time = first.Review, now.Add(time.Hour)
	require.NoError(t, d.Evaluate(trusting(org), r).Err())
	require.Equal(t, gcd.NeedsHuman, twin.Evaluate(trusting(org), r).Outcome)
	for name, change := range map[string]func(*request){
		"another act":    func(r *request) { r.ID = "order 2" },
		"another amount": func(r *request) { r.Amount = "6 CHF" },
		"no ID":          func(r *request) { r.ID, r.Approval = "", "" },
	} {
		other := r
		change(&other)
		require.Equal(t, gcd.NeedsHuman, d.Evaluate(trusting(org), other).Outcome, name)
	}
	r.Time = now.AddDate(2, 0, 0)
	require.Equal(t, gcd.Deny, d.Evaluate(trusting(org), r).Outcome, "an approval lifts no constraint")
	r.Approval = ""
	late := d.Evaluate(trusting(org), r)
	require.Equal(t, gcd.Deny, late.Outcome, "a denial outranks a review")
	require.Empty(t, late.Review)
}

func TestOnlyTheDelegateUnderATrustedRootIsAllowed(t *testing.T) {
	org := newParty(t)
	d := org.delegate(t, gcd.Terms{}).verify(t)
	require.NoError(t, d.Evaluate(gcd.Roots(agent, org.AID()), signed(request{})).Err())
	require.ErrorIs(t, d.Evaluate(gcd.Roots(agent), signed(request{})).Err(), gcd.ErrUntrusted)
	thief := request{Time: now, Signers: []ed25519.PublicKey{card.GenerateKey().Public(), org.key.Public()}}
	require.Equal(t, []string{"delegate"}, denied(d.Evaluate(trusting(org), thief)))

	for _, zero := range []*gcd.Delegation{nil, {}} {
		require.ErrorIs(t, zero.Evaluate(trusting(org), signed(request{})).Err(), gcd.ErrDenied)
	}
	require.ErrorIs(t, gcd.Decision{}.Err(), gcd.ErrDenied)
}

func TestTermsAreACopy(t *testing.T) {
	org := newParty(t)
	d := org.delegate(t, everything()).verify(t)
	terms := d.Credential().Terms()
	terms.Constraints.Goals[0], terms.Disclosables[0], *terms.Constraints.HumanReview = "steal", "", ""
	want := everything()
	want.Duties = []gcd.Duty{{Bearer: "issuer", Rule: "timelyReviewAndRevoke", Priority: 1}}
	got := d.Credential().Terms()
	got.Constraints.ValidFrom, got.Constraints.ValidUntil = got.Constraints.ValidFrom.UTC(), got.Constraints.ValidUntil.UTC()
	require.Equal(t, want, got)
}

func BenchmarkEvaluate(b *testing.B) {
	b.Run("floor", func(b *testing.B) {
		key, message := card.GenerateKey(), []byte("an act")
		signature, err := key.Sign(b.Context(), message)
		require.NoError(b, err)
		for public := key.Public(); b.Loop(); {
			if !ed25519.Verify(public, message, signature) {
				b.Fatal("a bad signature")
			}
		}
	})
	org, terms := newParty(b), everything()
	terms.Constraints.HumanReview = nil
	for _, name := range []string{"with-icals", "without-icals"} {
		d, trust, r := org.delegate(b, terms).verify(b), trusting(org), fitting()
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if decision := d.Evaluate(trust, r); decision.Outcome != gcd.Allow {
					b.Fatal(decision)
				}
			}
		})
		terms.Constraints.ICals = nil
	}
}
