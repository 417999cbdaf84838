package grant_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/gcd"
	"github.com/lake-go/lake/gcd/keri"
	"github.com/lake-go/lake/grant"
	"github.com/lake-go/lake/laketest"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/store/memory"
)

var delegatesOnly = strings.Replace(willing, "ethics_approved: true", "delegated: true", 1)

// An organisation delegates, and publishes its log on loopback.
type organisation struct {
	*keri.Controller
	w         *world
	key, next *card.PrivateKey
	source    string
	fetches   atomic.Int64
	instead   atomic.Pointer[http.HandlerFunc]
}

func (w *world) organisation(t *testing.T) *organisation {
	o := &organisation{w: w, key: card.GenerateKey(), next: card.GenerateKey()}
	o.Controller = must(keri.Incept(ctx, keri.Single(o.key, o.next.Public())))
	must(o.OpenRegistry(ctx))
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if o.fetches.Add(1); o.instead.Load() != nil {
			(*o.instead.Load())(rw, r)
			return
		}
		_, _ = rw.Write(o.ExportLog())
	}))
	t.Cleanup(server.Close)
	o.source = server.URL
	return o
}

func (o *organisation) answers(h http.HandlerFunc) { o.instead.Store(&h) }

func (o *organisation) listed() string {
	return fmt.Sprintf("trust:\n  delegators: [{aid: %s, source: %q, max_age: 1h}]\n", o.AID(), o.source)
}

// delegate authorises an agent for research at under 10 dollars.
func (o *organisation) delegate(agent card.Signer, change ...func(*gcd.Constraints)) (keri.SAID, string) {
	terms := gcd.Terms{Delegate: must(keri.KeyAID(agent.Public())), Constraints: gcd.Constraints{Goals: []string{"research"}, MonetaryLimit: "10 USD"}}
	for _, c := range change {
		c(&terms.Constraints)
	}
	id := must(gcd.Issue(ctx, o.Controller, gcd.Draft{Terms: terms}, o.w.now()))
	return id, string(must(o.Present(id)))
}

func (w *world) under(stream string) *visit {
	return w.offer().with(func(v *visit) { v.extra = object{"delegation": stream} })
}

func delegating(t *testing.T, rules string) (*world, *organisation) {
	w := unopened(t)
	o := w.organisation(t)
	return w.furnish(rules + o.listed()), o
}

func TestARuleCanRequireADelegation(t *testing.T) {
	w, org := delegating(t, delegatesOnly)
	_, stream := org.delegate(w.uni)
	w.offer().declined("no rule matches")
	require.Zero(t, org.fetches.Load())
	v := w.under(stream).joins()
	w.restart()
	v.answered()
	require.EqualValues(t, 1, org.fetches.Load(), "a fresh log is not fetched again")
}

func TestADelegationOnlyNarrows(t *testing.T) {
	w, org := delegating(t, willing)
	_, stream := org.delegate(w.uni)
	_, anothers := org.delegate(card.GenerateKey())
	w.offer().joins()
	w.under(stream).with(func(v *visit) { v.Price = 10_00 }).declined("monetaryLimit")
	w.under(anothers).declined("does not cover")
	w.under(strings.Replace(stream, "10 USD", "99 USD", 1)).declined("does not cover")
	for _, narrower := range []func(*gcd.Constraints){
		func(c *gcd.Constraints) { c.Goals = []string{"care"} },
		func(c *gcd.Constraints) { c.Acts = []string{"observe info"} },
		func(c *gcd.Constraints) { c.Protos = []string{"lake0.1:house"} },
	} {
		_, other := org.delegate(w.uni, narrower)
		w.under(other).declined("does not cover")
	}
	w.under(stream).with(func(v *visit) { v.Fields = append(v.Fields, model.Postcode) }).approve().asks()
	w.setRules(declining + org.listed())
	w.under(stream).declined("no rule matches")
}

func TestADelegationThatNeedsAHumanIsAnAskAtBest(t *testing.T) {
	w, org := delegating(t, delegatesOnly)
	id, stream := org.delegate(w.uni, func(c *gcd.Constraints) { c.HumanReview = new("Ask the dean.") })
	v := w.under(stream).asks()
	require.Contains(t, v.request().Reason, "human's review")
	v.allow().answered()
	require.NoError(t, org.Revoke(ctx, id, w.now()))
	w.wait(time.Minute)
	v.excluded("revoked")
}

func TestADelegationIsCheckedAgainBeforeCompute(t *testing.T) {
	w, org := delegating(t, willing)
	_, stream := org.delegate(w.uni, func(c *gcd.Constraints) { c.ValidUntil = start.Add(time.Hour) })
	v := w.under(stream).joins()
	w.setRules(willing)
	v.excluded("nobody whom the rules list")
	w.setRules(willing + org.listed())
	w.wait(time.Hour)
	v.excluded("validUntil")
}

func TestAnOldStreamOutlivesARotationButNotARevocation(t *testing.T) {
	w, org := delegating(t, delegatesOnly)
	id, stream := org.delegate(w.uni)
	earlier := org.ExportLog()
	require.NoError(t, org.Rotate(ctx, keri.Single(org.next, card.GenerateKey().Public())))
	v := w.under(stream).joins()
	require.NoError(t, org.Revoke(ctx, id, w.now()))
	w.wait(time.Minute)
	v.excluded("revoked")

	org.answers(func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(earlier) })
	w.wait(time.Minute)
	w.restart()
	w.under(stream).declined("revoked")
}

func TestASourceThatIsStaleDenies(t *testing.T) {
	for cause, source := range map[string]http.HandlerFunc{
		"HTTP 404":   http.NotFound,
		"older than": func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write([]byte("<html>")) },
		"EOF":        func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(cause, func(t *testing.T) {
			w, org := delegating(t, delegatesOnly)
			_, stream := org.delegate(w.uni)
			v := w.under(stream).joins()
			org.answers(source)
			w.wait(time.Hour)
			w.under(stream).joins()
			w.wait(time.Second)
			w.under(stream).declined(cause)
			v.excluded("is older than 1h")
			org.instead.Store(nil)
			v.answered()
		})
	}
}

func TestASourceThatForksDeniesAtOnce(t *testing.T) {
	w, org := delegating(t, delegatesOnly)
	twin := &organisation{w: w, Controller: must(keri.Restore(org.Export(), keri.Limits{}, org.AID(), org.key))}
	_, stream := org.delegate(w.uni)
	v := w.under(stream).joins()
	twin.delegate(card.GenerateKey())
	org.answers(func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(twin.ExportLog()) })
	w.wait(time.Minute)
	v.excluded("has forked")
}

func TestADelegationFromAnUnlistedIssuerIsIgnored(t *testing.T) {
	w, listed := delegating(t, willing)
	stranger := w.organisation(t)
	for _, goal := range []string{"care", "research"} {
		// Naming a listed issuer is not being one.
		for _, mention := range []string{"none", string(listed.AID())} {
			_, stream := stranger.delegate(w.uni, func(c *gcd.Constraints) { c.Goals, c.Domains = []string{goal}, []string{mention} })
			w.setRules(willing + listed.listed())
			w.under(stream).joins().answered()
			w.setRules(delegatesOnly + listed.listed())
			w.under(stream).declined("no rule matches")
		}
	}
	w.setRules(willing)
	w.under("not a stream at all").joins()
	require.Zero(t, stranger.fetches.Load())
	for _, path := range w.list("journal/") {
		require.NotContains(t, string(w.get(path)), stranger.AID())
	}
}

func TestAnOutageIsNoVerdictOnADelegation(t *testing.T) {
	w := unopened(t)
	var faults laketest.Faults
	org := w.organisation(t)
	w.config.DB = faults.Wrap(memory.New())
	w.furnish(delegatesOnly + org.listed())
	_, stream := org.delegate(w.uni)
	v := w.under(stream).joins()
	_, later := org.delegate(w.uni)
	faults.RefuseWrites()
	_, err := w.under(later).try() // its longer log must be remembered
	require.ErrorIs(t, err, keri.ErrUnavailable)
	w.wait(time.Minute)
	_, err = w.under(stream).try()
	require.ErrorIs(t, err, keri.ErrUnavailable)
	_, err = v.compute()
	require.ErrorIs(t, err, keri.ErrUnavailable)
	require.NotErrorIs(t, err, grant.ErrExcluded)
	faults.Recover()
	v.answered()

	w.wait(2 * time.Hour)
	cancelled, cancel := context.WithCancel(ctx)
	org.answers(func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	_, err = w.Consider(cancelled, w.under(stream).knock())
	require.ErrorIs(t, err, context.Canceled)
}

func TestADelegationIsDeniedWithoutADBOrPastTheLimit(t *testing.T) {
	w, org := delegating(t, willing)
	_, stream := org.delegate(w.uni)
	w.config.Limits.DelegationBytes = 1000
	w.restart()
	w.under(stream).declined("1000")
	w.config.DB = nil
	w.restart()
	w.under(stream).declined("no DB")
	w.offer().gets(decide.Join)
}

func TestAVisitorChecksItsOfferAgainstItsOwnDelegation(t *testing.T) {
	w := unopened(t)
	org, offer, key := w.organisation(t), w.offer().Offer, w.uni.Card().Key()
	_, stream := org.delegate(w.uni)
	_, reviewed := org.delegate(w.uni, func(c *gcd.Constraints) { c.HumanReview = new("Ask the dean.") })
	require.NoError(t, grant.CheckDelegation([]byte(stream), key, offer, w.now()))
	require.NoError(t, grant.CheckDelegation([]byte(reviewed), key, offer, w.now()))
	require.ErrorIs(t, grant.CheckDelegation([]byte(stream), public(w.owner), offer, w.now()), gcd.ErrDenied)
	require.ErrorContains(t, grant.CheckDelegation([]byte(stream[:99]), key, offer, w.now()), "the delegation: ")
	offer.Price = 25_00
	requireError(t, grant.CheckDelegation([]byte(stream), key, offer, w.now()), gcd.ErrDenied, "monetaryLimit")
}

func TestAStandingGrantCannotStandInForAHumansReview(t *testing.T) {
	w, org := delegating(t, delegatesOnly)
	_, stream := org.delegate(w.uni)
	_, reviewed := org.delegate(w.uni, func(c *gcd.Constraints) { c.HumanReview = new("Ask the dean.") })
	v, e := w.under(stream).joins(), w.entry(4)
	e["offer"].(object)["delegation"] = reviewed
	w.put(journalPath(4), sealed(e))
	w.restart()
	v.excluded("human")
}

func TestAClockThatGoesBackDoesNotKeepALogFresh(t *testing.T) {
	w, org := delegating(t, delegatesOnly)
	id, stream := org.delegate(w.uni)
	w.wait(day)
	w.under(stream).joins()
	w.wait(-day)
	require.NoError(t, org.Revoke(ctx, id, w.now()))
	w.under(stream).declined("revoked")
}
