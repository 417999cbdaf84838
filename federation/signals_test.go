package federation_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/federation"
)

const week = 7 * 24 * time.Hour

// skip stops the node while a long time passes.
func (n *node) skip(d time.Duration, follow ...string) {
	n.stop()
	pass(d)
	n.restart(follow...)
}

// publishes makes the node's address serve these signals, under its key.
func (n *node) publishes(body object) {
	n.w.serve(n.host, routing("/signals", answering(http.StatusOK, n.w.sign(n.config.Identity, envelope.Header{}, "signals", body)), n.Node))
}

func TestThreeIndependentDomainsQuarantineAKeyAndTenKeysOfOneDoNot(t *testing.T) {
	inWorld(t, production, func(t *testing.T, w *world) {
		n, attack := w.node("n", federation.NodeConfig{}), caught(someKey)
		attack.Attack.Claimed = "clinic.example"
		for i := range 10 {
			n.report(n.join(card.Profile{Domain: card.Domain(fmt.Sprintf("h%d.pods.example", i))}), attack, attack)
		}
		n.report(n.join(card.Profile{}), attack)
		require.Empty(t, n.signals().Blocklist)

		third := n.join(card.Profile{})
		events := n.events()
		n.report(third, attack, attack)
		got := events()
		require.Equal(t, []federation.Kind{federation.AttackBlocked, federation.AgentQuarantined, federation.AttackBlocked}, kinds(got))
		require.Equal(t, attack.Attack, got[0].Attack)
		require.Equal(t, 3, got[1].Count)
		require.Equal(t, []string{someKey}, n.signals().Blocklist)
		require.Empty(t, n.signals().Reputation, "the domain was only claimed")

		all, err := n.Quarantines(t.Context())
		require.NoError(t, err)
		require.Equal(t, []federation.Quarantine{{Key: someKey, Claimed: "clinic.example", Path: []card.Thumbprint{}, Until: time.Now().Add(week).UTC()}}, all)
	})
}

func TestForgeriesInAVictimsNameNeverCountAgainstIt(t *testing.T) {
	inWorld(t, production, func(t *testing.T, w *world) {
		n, victim := w.node("n", federation.NodeConfig{}), w.identity(card.Profile{Role: card.Visitor, Domain: "uni.example"})
		for range 5 {
			var events []federation.Event
			for i := range 100 {
				code := []envelope.Code{envelope.BadSignature, envelope.Replayed, envelope.Misaddressed}[i%3]
				events = append(events, federation.Event{Kind: federation.AttackBlocked, Attack: envelope.Attack{
					Code: code, Key: keyOf(victim), Claimed: "uni.example", Verified: true,
				}})
			}
			// A short name may be many keys', and a domain is no key.
			n.report(n.join(card.Profile{}), append(events, caught("a1b2c3d4e5f6"), caught("uni.example"))...)
		}
		require.EqualValues(t, 510, n.counters().AttacksBlocked)
		require.Empty(t, n.signals().Blocklist)
		require.Empty(t, n.signals().Reputation)
	})
}

func TestReportsAndQuarantinesExpire(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		accuse := func() { n.report(n.join(card.Profile{}), caught(someKey)) }
		accuse()
		n.skip(week - time.Hour)
		accuse()
		n.skip(2 * time.Hour)
		accuse()
		require.Empty(t, n.signals().Blocklist, "the first report is too old")
		accuse()
		n.skip(week - time.Second)
		require.Len(t, n.signals().Blocklist, 1)
		pass(time.Second)
		require.Empty(t, n.signals().Blocklist)
	})
}

func TestTheOperatorLiftsAQuarantineAndItTakesANewQuorum(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		n.quarantine(someKey)
		require.Len(t, n.signals().Blocklist, 1)
		require.NoError(t, n.Lift(t.Context(), someKey))
		require.ErrorIs(t, n.Lift(t.Context(), someKey), federation.ErrNotQuarantined)
		for range 3 {
			require.Empty(t, n.signals().Blocklist)
			n.report(n.join(card.Profile{}), caught(someKey))
		}
		require.Len(t, n.signals().Blocklist, 1)
	})
}

func TestReputationCountsEachDomainOnceAndNeverTheSubjectsOwn(t *testing.T) {
	inWorld(t, production, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		agreed := federation.Event{Kind: federation.AgreementSigned, Visitor: "lab.uni.example"}
		n.report(n.join(card.Profile{Domain: "pods.uni.example"}), agreed)
		require.Empty(t, n.signals().Reputation)
		for i := range 10 {
			house := n.join(card.Profile{Domain: card.Domain(fmt.Sprintf("h%d.pods.example", i))})
			for range 10 {
				n.report(house, agreed)
			}
		}
		score := func() float64 { return n.signals().Reputation["lab.uni.example"] }
		require.Equal(t, 0.55, score())

		attack := caught(someKey)
		attack.Attack.Claimed, attack.Attack.Verified = "lab.uni.example", true
		for _, want := range []float64{0.4, 0.25, 0.1, 0} {
			n.report(n.join(card.Profile{}), attack, attack)
			require.Equal(t, want, score())
		}
		n.skip(366 * 24 * time.Hour)
		require.Empty(t, n.signals().Reputation)
	})
}

func TestOnePartyRatesOnlySoManyDomainsADay(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		house := n.join(card.Profile{})
		for batch := range 2 {
			var events []federation.Event
			for i := range 550 {
				events = append(events, federation.Event{Kind: federation.AgreementSigned, Visitor: card.Domain(fmt.Sprintf("v%d-%d.example", batch, i))})
			}
			n.report(house, events...)
		}
		require.Len(t, n.signals().Reputation, 1000)
	})
}

func TestSignalsAreTakenOnlyFromTheNodesProvedKey(t *testing.T) {
	inWorld(t, production, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		body, me := object{"blocklist": []string{someKey}, "reputation": object{}}, n.config.Identity
		fails := func(c *federation.Client, why string) {
			t.Helper()
			_, err := c.Signals(t.Context())
			require.ErrorContains(t, err, why)
		}
		for _, c := range []struct{ served, why string }{
			{w.sign(w.identity(card.Profile{Role: card.Node}), envelope.Header{}, "signals", body), "bad-signature"},
			{strings.Replace(w.sign(me, envelope.Header{}, "signals", body), "NzbL", "AzbL", 1), "bad-signature"},
			{w.sign(me, envelope.Header{At: time.Now().Add(-time.Hour)}, "signals", body), "expired"},
			{w.sign(me, envelope.Header{}, "events", body), `of kind "events"`},
			{w.sign(me, envelope.Header{}, "signals", object{"blocklist": "all"}), "blocklist: not a JSON array"},
			{w.sign(me, envelope.Header{}, "signals", object{"blocklist": []string{someKey}, "origins": [][]int{{3, 0}}}), "not among its paths"},
			{w.sign(me, envelope.Header{}, "signals", object{"blocklist": []string{}, "origins": [][]int{{0, 0}}}), "do not match"},
			{encode(t, body), "no payload"},
		} {
			w.serve(n.host, routing("/signals", answering(http.StatusOK, c.served), n.Node))
			fails(n.client, c.why)
		}

		n.restart()
		fails(w.client("n", federation.ClientConfig{Key: someKey}), "not the pinned "+someKey)
		w.serve("house.example", w.identity(card.Profile{}))
		fails(w.client("house", federation.ClientConfig{}), "its card is a house's")

		n.signals()
		w.disown("n.example")
		pass(6 * time.Minute)
		fails(n.client, "does not list the key")

		w.node("n", federation.NodeConfig{})
		w.vouch(me.Card())
		pass(time.Minute)
		fails(n.client, "bad-signature") // the first key stays pinned
	})
}

func TestOldSignalsCannotBeReplayedEvenWithinOneSecond(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		old := n.get("/signals").body
		n.quarantine(someKey)
		current := n.signals()
		require.Same(t, current, n.signals())

		w.serve(n.host, routing("/signals", answering(http.StatusOK, old), n.Node))
		_, err := n.client.Signals(t.Context())
		require.ErrorContains(t, err, "older than the last")
	})
}

func TestAnUnsignedNotModifiedIsBelievedOnlyForAnHour(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		n.stop()
		last := n.signals()
		w.serve(n.host, answering(http.StatusNotModified, ""))
		pass(59 * time.Minute)
		require.Same(t, last, n.signals())
		pass(time.Minute)
		_, err := n.client.Signals(t.Context())
		require.ErrorContains(t, err, "HTTP 304")
	})
}

func TestSignalsAreRenewedBeforeTheyExpire(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		w.node("n", federation.NodeConfig{})
		for range 10 {
			_, err := w.client("n", federation.ClientConfig{}).Signals(t.Context())
			require.NoError(t, err)
			pass(25 * time.Second)
		}
	})
}

func TestANodeKeepsItsSignalsWithinTheirLimits(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{MaxEntries: 30})
		var keys []card.Thumbprint
		house := n.join(card.Profile{})
		for i := range 40 {
			keys = append(keys, newKey())
			n.report(house, federation.Event{Kind: federation.AgreementSigned, Visitor: card.Domain(fmt.Sprintf("good%d.example", i))})
		}
		n.quarantine(keys...)
		attack := caught(someKey)
		attack.Attack.Claimed, attack.Attack.Verified = "worst.example", true
		n.report(house, attack)

		require.Len(t, n.signals().Blocklist, 30)
		require.Len(t, n.signals().Reputation, 30)
		require.Contains(t, n.signals().Reputation, card.Domain("worst.example"))
		require.Contains(t, n.log.String(), "omitted=21")

		n.config.MaxSignalsBytes = 5000
		n.restart()
		s, err := w.client("n", federation.ClientConfig{MaxSignalsBytes: 5000}).Signals(t.Context())
		require.NoError(t, err)
		require.NotEmpty(t, s.Blocklist)
		require.Less(t, len(s.Blocklist), 30)
	})
}

func TestAClientTakesSignalsUpToItsLimitsAndNamesThemBeyond(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		blocklist, reputation := make([]string, 100_001), object{}
		for i := range blocklist {
			blocklist[i] = fmt.Sprintf("k%011d", i)
		}
		for i := range 2001 {
			reputation[fmt.Sprintf("d%d.example", i)] = 0.25
		}
		n.publishes(object{"blocklist": blocklist[1:], "reputation": reputation})
		s := n.signals()
		require.Equal(t, []int{100_000, 2001}, []int{len(s.Blocklist), len(s.Reputation)})

		n.publishes(object{"blocklist": blocklist})
		_, err := n.client.Signals(t.Context())
		require.ErrorContains(t, err, "limit of 100000 entries")

		n.publishes(object{"blocklist": []string{}, "reputation": reputation})
		_, err = w.client("n", federation.ClientConfig{MaxEntries: 2000}).Signals(t.Context())
		require.ErrorContains(t, err, "2000")

		w.serve(n.host, declaring(16<<20+1))
		_, err = n.client.Signals(t.Context())
		require.ErrorContains(t, err, "limit of 16777216 bytes")
	})
}

// declaring announces a body of that size, and sends none of it.
func declaring(size int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", fmt.Sprint(size)) }
}

func TestAFollowerUnitesBlocklistsAndAveragesReputation(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		ours := w.node("ours", federation.NodeConfig{Trust: federation.TrustLists{Ethics: []card.Domain{"Ethics.Example"}}})
		theirs := w.node("theirs", federation.NodeConfig{})
		w.serve("stalled.example", stalling)
		bad, good := w.identity(card.Profile{}), w.identity(card.Profile{})
		labelled, err := w.verifier.Parse([]byte(w.plainAgent("a.example", "a1b2-c3d4-e5f6-0000", "https://a.example/#me").card))
		require.NoError(t, err)
		ours.report(ours.join(card.Profile{}), federation.Event{Kind: federation.AgreementSigned, Visitor: "uni.example"})
		theirs.publishes(object{
			"blocklist":  []any{"a1b2c3d4e5f6", good.Card().Profile().Domain, "", 7},
			"reputation": object{"UNI.example": 0.25, "ads.example": 0, "high.example": 7},
		})

		log := new(journal)
		f := federation.NewFollower(federation.FollowerConfig{Logger: log.logger(), MaxAge: 5 * time.Minute, Nodes: []federation.NodeClient{
			w.client("stalled", federation.ClientConfig{}), federation.Combine(0, ours.client, theirs.client),
		}})
		require.False(t, f.Blocked(labelled))
		background(t, f.Run)
		pass(0)
		ours.quarantine(keyOf(bad))
		pass(2 * time.Second)
		require.Equal(t, []bool{true, true, false}, []bool{f.Blocked(bad.Card()), f.Blocked(labelled), f.Blocked(good.Card())})
		require.Equal(t, []float64{0.4, 0, 0.5}, []float64{f.Reputation("uni.example"), f.Reputation("ads.example"), f.Reputation("high.example")})
		require.Equal(t, []card.Domain{"ethics.example"}, f.Suggested(keyOf(ours.config.Identity)).Ethics)
		require.Empty(t, f.Suggested(keyOf(theirs.config.Identity)).Ethics)

		w.serve(ours.host, answering(http.StatusBadGateway, ""))
		require.NoError(t, f.Refresh(t.Context()), "one node answers")
		pass(4 * time.Minute)
		require.True(t, f.Blocked(bad.Card()), "an outage lifts nothing")
		require.Equal(t, 1, strings.Count(log.String(), "HTTP 502"))
		pass(2 * time.Minute)
		require.False(t, f.Blocked(bad.Card()), "a dead node's signals fade")
	})
}

func TestANilFollowerOrReporterHasNoNodes(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		var f *federation.Follower
		var r *federation.Reporter
		background(t, f.Run)
		background(t, r.Run)
		r.Report(moved)
		require.False(t, f.Blocked(w.identity(card.Profile{}).Card()))
		require.Equal(t, 0.5, f.Reputation("uni.example"))
		require.Zero(t, r.Dropped())
		for _, err := range []error{f.Refresh(t.Context()), r.WaitRegistered(t.Context()), r.Flush(t.Context()), r.Leave(t.Context())} {
			require.NoError(t, err)
		}
	})
}
