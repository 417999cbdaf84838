package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/rrr"
)

// Decide answers an offer. Whatever the rules say, it declines malformed terms, a
// study without a trusted certificate (§5.2), an ε that §7 forbids, and an offer
// that its delegation denies. Otherwise the first rule that matches settles it,
// except that the owner is asked before anything passes a privacy limit.
func (r *Rules) Decide(o odrl.Offer, f Findings) Decision {
	d := Decision{File: r.file, GrantLife: defaultGrantLife}
	if err := o.Terms.Validate(); err != nil {
		return d.settle(Decline, 0, "the offer is invalid: "+err.Error())
	}
	if (o.Study != "" || f.Epsilon != 0) && !f.AuditCertified {
		d = d.settle(Decline, 0, uncertified)
		d.Public = uncertified
		return d
	}
	if f.Epsilon != 0 {
		if _, err := rrr.New(f.Epsilon); err != nil {
			return d.settle(Decline, 0, "the study is invalid: "+err.Error())
		}
	}
	if f.Delegation < NoDelegation || f.Delegation >= DelegationDenies {
		return d.settle(Decline, 0, "the visitor's delegation does not cover this offer")
	}

	requester, _ := card.ParseDomain(string(o.Requester)) // if there is none, no rule that names one matches
	i := slices.IndexFunc(r.rules, func(u rule) bool { return u.matches(o.Purpose, requester, f) })
	if i < 0 {
		return r.restrain(d.settle(cmp.Or(r.fallback.value, Ask), r.fallback.line, "no rule matches"), f)
	}
	d.Rule, d.GrantLife = i+1, r.rules[i].grantLife
	return r.restrain(r.apply(&r.rules[i], o.Terms, d), f)
}

func (u *rule) matches(purpose string, requester card.Domain, f Findings) bool {
	m := &u.match
	// Refusing a purpose refuses the narrower ones. Consent stretches no further
	// than the word that the owner wrote.
	covered := m.purpose == "" || m.purpose == purpose || u.outcome.value != Join && m.purpose == broader(purpose)
	return covered &&
		(m.requester == "" || m.requester == requester) &&
		(!m.reputation.given() || f.Reputation >= m.reputation.value) &&
		agrees(m.sponsor, f.SponsorVerified) &&
		agrees(m.ethics, f.EthicsApproved) &&
		agrees(m.audit, f.AuditCertified) &&
		agrees(m.delegated, f.Delegation != NoDelegation)
}

func agrees(want setting[bool], found bool) bool { return !want.given() || want.value == found }

// broader returns the purpose that purpose lies in, if any.
func broader(purpose string) string {
	switch purpose {
	case "advertising", "direct-marketing", "personalised-advertising":
		return "marketing"
	case "academic-research", "commercial-research":
		return "research"
	}
	return ""
}

// apply holds the offer's terms against the rule that matched it.
func (r *Rules) apply(u *rule, t odrl.Terms, d Decision) Decision {
	matched := fmt.Sprintf("matches rule %d", d.Rule)
	if u.outcome.value != Join {
		return d.settle(u.outcome.value, u.line, matched)
	}
	if u.retention.given() && !t.Retention.Within(u.retention.value) {
		return d.settle(Decline, u.retention.line, fmt.Sprintf("retention %s can be longer than %s", t.Retention, u.retention.value))
	}
	var allowed, denied, unlisted []model.Field
	for _, field := range t.Fields {
		switch {
		case slices.Contains(u.deny.value, field):
			denied = append(denied, field)
		case slices.Contains(u.allow.value, field):
			allowed = append(allowed, field)
		default:
			unlisted = append(unlisted, field)
		}
	}
	if len(unlisted) > 0 {
		return d.settle(Ask, u.allow.line, "allow_fields does not list "+names(unlisted))
	}

	var objections []string
	line := 0
	if len(denied) > 0 {
		objections, line = append(objections, "deny_fields lists "+names(denied)), u.deny.line
	}
	if t.Price < u.minPrice.value {
		objections, line = append(objections, "price is below "+u.minPrice.value.String()), cmp.Or(line, u.minPrice.line)
	}
	switch reason := strings.Join(objections, ", and "); {
	case reason == "":
		return d.settle(Join, u.line, matched)
	case len(allowed) == 0 || !r.collective && !r.alone:
		return d.settle(Ask, line, reason)
	default:
		d.Counter, d.Bloc = Proposal{allowed, max(t.Price, u.minPrice.value)}, r.collective
		return d.settle(Counter, line, reason)
	}
}

// restrain turns consent into a question where no standing rule can give it. An
// owner who is asked anyway hears of the limit too, since an Allow overrides it.
func (r *Rules) restrain(d Decision, f Findings) Decision {
	ask := func(line int, reason string) {
		switch d.Outcome {
		case Join, Counter:
			d = d.settle(Ask, line, reason)
		case Ask:
			d.Reason += "; also, " + reason
		}
	}
	p := r.Privacy()
	if f.Epsilon > p.MaxEpsilon {
		ask(r.maxEpsilon.line, fmt.Sprintf("epsilon %g is above max_epsilon %g", f.Epsilon, p.MaxEpsilon))
	}
	if f.Epsilon > 0 && !f.Repeat && !p.Covers(f.Spent, f.Epsilon) {
		ask(r.budget.line, fmt.Sprintf("epsilon %g would pass the privacy budget of %g, of which %.6g is spent", f.Epsilon, p.Budget, f.Spent))
	}
	if f.Delegation == DelegationNeedsHuman {
		ask(0, "the visitor's delegation calls for a human's review")
	}
	return d
}

func names(fields []model.Field) string {
	words := make([]string, len(fields))
	for i, f := range fields {
		words[i] = string(f)
	}
	return strings.Join(words, ", ")
}
