package grant_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/grant"
	"github.com/lake-go/lake/study"
)

// A machine drives two Gates on one pod beside a model of what the owner has
// consented to. The model predicts each outcome exactly.
type machine struct {
	w        *world
	gates    [2]*grant.Gate
	visitors []*card.Identity
	studies  []*study.Study

	policy    policy
	offers    []*modelled
	noes      map[string]time.Time // by domain, and by domain and study
	fragments map[study.ID]study.Fragment
	charges   []grant.Release
	released  []string       // by uid, in order
	seen      map[string]int // what the runs have exercised
}

type policy struct {
	outcome decide.Outcome
	hours   int
	budget  float64
}

type modelled struct {
	*visit
	at, until                      time.Time
	waiting, live, ended, override bool
	answered                       bool
}

func (m *machine) open(o *modelled) bool { return !o.ended && m.w.now().Before(o.until) }

func (m *machine) saidNo(o *visit, topic study.ID) bool {
	return m.w.now().Before(m.noes[string(o.Requester)+string(topic)])
}

func (m *machine) sayNo(o *visit, topic study.ID) {
	m.noes[string(o.Requester)+string(topic)] = m.w.now().Add(7 * day)
}

func (m *machine) spent() (sum float64) {
	for _, c := range m.charges {
		if m.w.now().Sub(c.At) < 365*day {
			sum += c.Epsilon
		}
	}
	return sum
}

func (m *machine) passesBudget(s *study.Study) bool {
	return m.fragments[s.ID()] == nil && m.spent()+s.Epsilon() > m.policy.budget
}

// pick draws one of the latest few offers that fit.
func (m *machine) pick(t *rapid.T, waiting bool) *modelled {
	var fit []*modelled
	for i := len(m.offers) - 1; i >= 0 && len(fit) < 3; i-- {
		if m.offers[i].waiting == waiting {
			fit = append(fit, m.offers[i])
		}
	}
	if fit == nil {
		t.Skip("there is no such offer")
	}
	return fit[rapid.IntRange(0, len(fit)-1).Draw(t, "offer")]
}

func (m *machine) setRules(t *rapid.T) {
	m.policy = policy{
		rapid.SampledFrom([]decide.Outcome{decide.Join, decide.Ask, decide.Join, decide.Decline}).Draw(t, "outcome"),
		rapid.SampledFrom([]int{48, 1}).Draw(t, "hours"), rapid.SampledFrom([]float64{3, 1, 6}).Draw(t, "budget"),
	}
	rules := map[decide.Outcome]string{decide.Join: willing + fmt.Sprintf("    grant_hours: %d\n", m.policy.hours), decide.Ask: asking, decide.Decline: declining}
	m.w.setRules(rules[m.policy.outcome] + budget(m.policy.budget))
}

func (m *machine) offer(t *rapid.T) {
	v := m.w.offerOf(m.visitors[rapid.IntRange(0, 1).Draw(t, "visitor")], m.studies[rapid.IntRange(0, len(m.studies)-1).Draw(t, "study")])
	want, merged, waiting := m.policy.outcome, "", 0
	for _, o := range m.offers {
		if o.waiting && m.open(o) && o.from == v.from {
			if waiting++; o.Study == v.Study {
				merged = o.ID
			}
		}
	}
	if want == decide.Join && (m.passesBudget(v.study) || m.saidNo(v, "")) {
		want = decide.Ask
	}
	if m.saidNo(v, v.Study) || want == decide.Ask && merged == "" && waiting == 3 {
		want = decide.Decline
	}
	m.seen[string(want)]++
	switch now := m.w.now(); v.gets(want).decision.Outcome {
	case decide.Join:
		m.offers = append(m.offers, &modelled{visit: v, at: now, until: now.Add(time.Duration(m.policy.hours) * time.Hour)})
	case decide.Ask:
		if require.Equal(t, merged, v.decision.MergedWith); merged == "" {
			m.offers = append(m.offers, &modelled{visit: v, until: now.Add(2 * day), waiting: true})
		}
	}
}

func (m *machine) allow(t *rapid.T) {
	o := m.pick(t, true)
	if !m.open(o) {
		_, _, err := m.w.Allow(ctx, o.uid(), "")
		requireError(t, err, grant.ErrRefused, "request")
		return
	}
	o.allowWith(o.sign(grant.Allowance{Life: day}))
	o.waiting, o.live, o.until, o.override = false, true, m.w.now().Add(day), m.passesBudget(o.study)
}

func (m *machine) deny(t *rapid.T) {
	o := m.pick(t, true)
	if !m.open(o) {
		t.Skip("it is over")
	}
	o.deny()
	o.ended = true
	m.sayNo(o.visit, "")
	m.sayNo(o.visit, o.Study)
}

func (m *machine) revoke(t *rapid.T) {
	o := m.pick(t, false)
	require.Equal(t, m.open(o), len(must(m.w.Revoke(ctx, o.uid()))) == 1)
	if m.open(o) {
		o.ended = true
		m.sayNo(o.visit, "")
	}
}

// forbids says why o may have no answer at this moment, if it may not.
func (m *machine) forbids(o *modelled) string {
	switch {
	case o.ended:
		return "revoked"
	case !m.open(o):
		return "expired"
	case !o.live && (m.policy.outcome != decide.Join || m.w.now().Sub(o.at) >= time.Duration(m.policy.hours)*time.Hour):
		return "the rules changed"
	case !o.live && m.saidNo(o.visit, o.Study):
		return "denied"
	case m.passesBudget(o.study) && !o.override:
		return "over budget"
	}
	return ""
}

func (m *machine) compute(t *rapid.T) {
	o := m.pick(t, false)
	a, err := o.compute()
	if why := m.forbids(o); why != "" {
		m.seen[why]++
		require.ErrorIs(t, err, grant.ErrExcluded, why)
		require.Zero(t, a)
		return
	}
	require.NoError(t, err)
	require.Equal(t, o.answered, a.Release == nil)
	if m.seen["answered"]++; m.passesBudget(o.study) {
		m.seen["overridden"]++
	}
	if m.fragments[o.Study] == nil {
		m.fragments[o.Study], m.charges = a.Fragment, append(m.charges, grant.Release{At: m.w.now(), Epsilon: o.study.Epsilon()})
	}
	require.Equal(t, m.fragments[o.Study], a.Fragment)
	if !o.answered {
		o.answered, m.released = true, append(m.released, o.uid())
	}
}

// check runs after each step, and chooses the Gate for the next.
func (m *machine) check(t *rapid.T) {
	require.Equal(t, m.spent(), must(m.w.Account(ctx, 1<<62)).Spent)
	require.Len(t, m.w.list("audit/"), len(m.released))
	m.w.Gate = m.gates[rapid.IntRange(0, 1).Draw(t, "gate")]
}

func TestNothingIsReleasedWithoutConsentThatIsValidAtThatMoment(t *testing.T) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "45", "rapid.steps": "35", "rapid.nofailfile": "true", "rapid.shrinktime": "2s"} {
		if !given[name] {
			require.NoError(t, flag.Set(name, value))
		}
	}
	t.Parallel()
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, willing+budget(3))
		m := &machine{
			w: w, gates: [2]*grant.Gate{w.Gate, w.replica()}, visitors: []*card.Identity{w.uni, visitor("other.example")},
			studies: []*study.Study{w.study(2), w.study(1), w.study(2), w.study(0.5), w.study(4)}, policy: policy{decide.Join, 48, 3},
			noes: map[string]time.Time{}, fragments: map[study.ID]study.Fragment{}, seen: seen,
		}
		for range 3 {
			m.offer(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"": m.check, "an offer": m.offer, "another offer": m.offer, "allow": m.allow, "compute": m.compute, "compute again": m.compute,
			"deny": m.deny, "revoke": m.revoke, "rules": m.setRules,
			"restart": func(t *rapid.T) { m.gates[rapid.IntRange(0, 1).Draw(t, "gate")] = w.replica() },
			"wait": func(t *rapid.T) {
				w.wait(rapid.SampledFrom([]time.Duration{time.Minute, time.Second, time.Hour, day, 7 * day, 364 * day}).Draw(t, "wait"))
			},
		})
		var audited []string
		for _, r := range w.account().Releases {
			audited = append(audited, r.Agreement)
		}
		require.Equal(t, m.released, audited)
	})
	t.Log(seen)
	for _, event := range []string{"join", "ask", "decline", "answered", "overridden", "revoked", "expired", "the rules changed", "over budget"} {
		require.Positive(t, seen[event], "no run came to: %s", event)
	}
}
