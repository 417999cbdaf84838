package grant_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/grant"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
)

func TestAnAskSurvivesARestartAndAnAllowAnswersIt(t *testing.T) {
	w := newWorld(t, asking)
	v := w.offer().asks()
	require.True(t, v.decision.Filed)
	require.False(t, v.asks().decision.Filed)
	w.restart()
	require.Equal(t, decide.Ask, v.status())

	token := v.sign(grant.Allowance{})
	w.excludes(w.uni, grant.Computation{Grant: token, Study: v.study}, "no such grant")
	d, to, err := w.Allow(ctx, v.uid(), token)
	require.NoError(t, err)
	require.True(t, d.Filed)
	require.Equal(t, w.uni.Card().Key(), to.Key)
	require.Empty(t, must(w.Requests(ctx)))
	w.restart()
	require.False(t, v.allowWith(token).decision.Filed, "a repeat changes nothing")
	require.Equal(t, token, must(w.Status(ctx, w.verified(w.uni), v.ID)).Grant)
	require.Equal(t, "owner, live", must(w.Grants(ctx))[0].AuthorizedBy)

	w.setRules(declining)
	v.answered()
}

func TestANarrowedGrantGetsANarrowedAgreement(t *testing.T) {
	w := newWorld(t, asking)
	v := w.offer()
	needed := v.Fields
	v.Fields = append(v.study.Fields(), model.Conditions)
	v.asks().allowWith(v.sign(grant.Allowance{Fields: needed, Life: time.Hour}))
	require.Equal(t, needed, v.decision.Agreement.Terms().Fields)
	require.Equal(t, start.Add(time.Hour), v.decision.Agreement.Until())
	v.answered()

	tooFew := w.offer().asks()
	tooFew.allowWith(tooFew.sign(grant.Allowance{Fields: needed[:1]})).excluded("not granted")
}

func TestALiveGrantMustBeTheOwnersAndNoWiderThanTheRequest(t *testing.T) {
	w := newWorld(t, asking)
	v := w.offer().asks()
	w.wait(time.Hour)
	token := v.sign(grant.Allowance{})
	refuses := func(token, cause string) {
		t.Helper()
		d, _, err := w.Allow(ctx, v.uid(), token)
		requireError(t, err, grant.ErrRefused, cause)
		require.Zero(t, d)
	}
	refuses(resign(w.house, token, unchanged), "not signed by the owner's key")
	refuses(w.signRules(w.owner, 2, willing), "not a LakeAccessGrant")
	for term, change := range drifts {
		if term != "end" {
			refuses(resign(w.owner, token, change), "differ in their "+term)
		}
	}
	for _, c := range []struct {
		cause  string
		change func(doc, subject object)
	}{
		{"live approval", func(_, s object) { s["authorizedBy"] = "standing rule 1" }},
		{"must end in the future", func(doc, _ object) { doc["validUntil"] = w.now() }},
		{"must end in the future", func(doc, _ object) { delete(doc, "validUntil") }},
		{"within 48 hours", func(doc, _ object) { doc["validUntil"] = w.now().Add(2*day + time.Second) }},
		{"while the request was waiting", func(doc, _ object) { doc["validFrom"] = start.Add(-time.Hour) }},
		{"while the request was waiting", func(doc, _ object) { doc["validFrom"] = w.now().Add(time.Hour) }},
		{"field", func(_, s object) { s["fields"] = []string{} }},
	} {
		refuses(resign(w.owner, token, func(doc, s object) { asReference(doc, s); c.change(doc, s) }), c.cause)
	}
	v.allowWith(resign(w.owner, token, asReference)).answered()
}

func TestALiveGrantKeepsWithinTheRetention(t *testing.T) {
	w := newWorld(t, asking)
	v := w.offer().with(func(v *visit) { v.Retention = must(odrl.ParseRetention("PT1H")) }).asks()
	token := v.sign(grant.Allowance{Life: day})
	_, _, err := w.Allow(ctx, v.uid(), resign(w.owner, token, func(doc, s object) { asReference(doc, s); doc["validUntil"] = start.Add(61 * time.Minute) }))
	requireError(t, err, grant.ErrRefused, "within the retention")
	require.Equal(t, start.Add(59*time.Minute), v.allowWith(token).decision.Agreement.Until())
}

func TestAnAllowIsBoundToThePriceThatTheOwnerWasShown(t *testing.T) {
	w := newWorld(t, asking)
	v := w.offer().asks()
	shown := v.request()
	shown.Price = 100_00
	_, _, err := w.Allow(ctx, v.uid(), must(shown.Sign(ctx, w.owner, w.house.Card(), grant.Allowance{}, w.now())))
	requireError(t, err, grant.ErrRefused, "agreement digest")
}

func TestAnAllowForOneKeyCannotServeItsDouble(t *testing.T) {
	w := newWorld(t, asking)
	v := w.offer().asks()
	double := w.offerOf(visitor("uni.example"), v.study).with(func(d *visit) { d.ID = v.ID }).asks()
	require.Empty(t, double.decision.MergedWith)
	token := v.sign(grant.Allowance{})
	for range 2 {
		_, _, err := w.Allow(ctx, double.uid(), token)
		requireError(t, err, grant.ErrRefused, "agreement uid")
		_, _, err = w.Allow(ctx, double.uid(), resign(w.owner, token, asReference))
		requireError(t, err, grant.ErrRefused, "must name its agreement")
		v.allowWith(token)
	}
	require.Equal(t, decide.Ask, double.status())
}

func TestAnAnswerThatComesTooLateSaysWhatToDoNext(t *testing.T) {
	w := newWorld(t, asking)
	expired := w.offer().asks()
	w.wait(day)
	allowed, denied := w.offer().asks(), w.offer().asks()
	tokens := map[string]string{expired.uid(): expired.sign(grant.Allowance{}), allowed.uid(): allowed.sign(grant.Allowance{Life: 47 * time.Hour}), denied.uid(): denied.sign(grant.Allowance{})}
	allowed.allow()
	denied.deny().deny()
	w.wait(day)
	for id, cause := range map[string]string{"unknown": "list the waiting ones", expired.uid(): "must make a new offer", allowed.uid(): "revoke its grant", denied.uid(): "already been answered"} {
		_, _, err := w.Allow(ctx, id, tokens[id])
		requireError(t, err, grant.ErrRefused, cause)
		if id != denied.uid() {
			_, err = w.Deny(ctx, id)
			requireError(t, err, grant.ErrRefused, cause)
		}
	}
	require.Equal(t, decide.Decline, expired.status())
	require.Empty(t, must(w.Requests(ctx)))
}

func TestAnAllowCannotBeReplayedAfterARevocation(t *testing.T) {
	w := newWorld(t, asking)
	v := w.offer().asks().allow().revoke()
	_, _, err := w.Allow(ctx, v.uid(), v.decision.Grant)
	requireError(t, err, grant.ErrRefused, "already been answered")
	v.excluded("revoked")
}

func TestOfARacingAllowAndDenyTheFirstStands(t *testing.T) {
	w := newWorld(t, asking)
	v, other := w.offer().asks(), w.replica()
	token := v.sign(grant.Allowance{})
	w.pod.before("Create journal/", func() { must(other.Deny(ctx, v.uid())) })
	_, _, err := w.Allow(ctx, v.uid(), token)
	requireError(t, err, grant.ErrRefused, "already been answered")

	v = w.offer().asks()
	token = v.sign(grant.Allowance{})
	w.pod.before("Create journal/", func() { v.decision, _, _ = other.Allow(ctx, v.uid(), token) })
	_, err = w.Deny(ctx, v.uid())
	requireError(t, err, grant.ErrRefused, "revoke its grant")
	v.answered()
}

func TestFiftyAsksLeaveThree(t *testing.T) {
	w := newWorld(t, asking)
	gates, outcomes := []*grant.Gate{w.Gate, w.replica()}, make([]decide.Outcome, 50)
	together(50, func(i int) {
		v := w.offerOf(visitor(card.Domain(fmt.Sprintf("n%d.uni.example", i))), nil)
		outcomes[i] = must(gates[i%2].Consider(ctx, v.knock())).Outcome
	})
	counts := map[decide.Outcome]int{}
	for _, o := range outcomes {
		counts[o]++
	}
	require.Equal(t, map[decide.Outcome]int{decide.Ask: 3, decide.Decline: 47}, counts)
	require.Len(t, must(w.Requests(ctx)), 3)
	w.offerOf(visitor("other.example"), nil).asks()
	w.offer().declined("too many asks")
	w.wait(2 * day)
	w.offer().asks()
}

func TestDuplicateAsksAreMerged(t *testing.T) {
	w := newWorld(t, asking)
	first := w.offer().asks()
	again := w.offerOf(w.uni, first.study).with(func(v *visit) { v.Note = "Please" }).asks()
	require.Equal(t, first.ID, again.decision.MergedWith)
	require.False(t, again.decision.Filed)
	require.Len(t, must(w.Requests(ctx)), 1)
}

func TestTheLimitsOnAsksCanBeSet(t *testing.T) {
	w := unopened(t)
	w.config.Limits = grant.Limits{Asks: 2, AsksPerDomain: 1, AskLife: time.Hour}
	w.furnish(asking)
	require.Equal(t, start.Add(time.Hour), w.offer().asks().request().Expires)
	w.offer().declined("too many asks")
	w.offerOf(visitor("b.example"), nil).asks()
	w.offerOf(visitor("c.example"), nil).declined("too many asks")
}

func TestALiveNoOutranksStandingRulesForSevenDays(t *testing.T) {
	w := newWorld(t, willing)
	earlier := w.offer().joins()
	s := earlier.study
	unrelated := w.offer().joins()
	w.setRules(asking)
	v := w.offerOf(w.uni, s).asks()
	require.Equal(t, card.Domain("uni.example"), must(w.Deny(ctx, v.uid())).Domain)
	require.Equal(t, decide.Decline, v.status())
	w.offerOf(w.uni, s).declined("you denied this")

	w.setRules(willing)
	earlier.excluded("you have since denied")
	require.Equal(t, decide.Decline, earlier.status())
	unrelated.answered()
	w.wait(7*day - time.Millisecond)
	w.restart()
	w.offerOf(visitor("lab.uni.example"), s).declined("you denied this")
	w.offer().asks()
	w.offerOf(visitor("other.example"), s).joins()
	w.wait(time.Millisecond)
	w.offerOf(w.uni, s).joins().answered()
}

func TestAnAllowAfterANoStands(t *testing.T) {
	w := newWorld(t, asking)
	cheap := w.offer().asks()
	dear := w.offerOf(w.uni, cheap.study).with(func(v *visit) { v.Price *= 2 }).asks()
	cheap.deny()
	dear.allow().answered()
}
