package gcd

import (
	"slices"
	"time"

	"github.com/lake-go/lake/gcd/keri"
)

const (
	// Schema is the SAID of version 2.0.1 of the GCD schema, the only one read.
	Schema keri.SAID = "EAqOeo_YMHDEMZ-dIJTYd72nsoUS-C1RdXtOdfAj7ZxR"
	// BaselineRules is the SAID of the rules published with the schema.
	BaselineRules keri.SAID = "ENiUyBCG2MjCHa9djlgHiogd6uZHECc09ZELmQ3fEMzR"
)

// Terms are what a credential says about a delegate.
type Terms struct {
	Delegate    keri.AID
	Facet       Facet
	Constraints Constraints
	// Framework (gfw) names further rules, which a verifier must know to allow anything.
	Framework keri.SAID
	// TerminatingEvents name events, any of which ends the authority. They need
	// a ValidUntil beside them.
	TerminatingEvents []keri.SAID
	// Disclosables are the schemas of the only credentials about its principal
	// that the delegate may reveal. Nil means any.
	Disclosables []keri.SAID
	// Duties are reported, and never decide a request.
	Duties []Duty
}

// A Facet describes the relationship. Only ExerciseMode and PresentsAs are enforced.
type Facet struct {
	Role         string
	RelationType string // delegation, guardianship, controllership or stewardship
	LiableParty  string
	PresentsAs   keri.AID // an identity that the delegate may show in place of its own
	ExerciseMode Mode     // empty means Act
}

// A Mode is a kind of authority.
type Mode string

// The modes.
const (
	Act       Mode = "act"       // to act
	Authorize Mode = "authorize" // to sanction others' acts, as by delegating further
	Both      Mode = "both"
)

// Constraints bound the authority. A request must satisfy every field that is
// set, by matching any one of its entries. A nil list imposes nothing, and an
// empty one is an error.
type Constraints struct {
	// Goals are codes such as "sell", which also covers "sell.consumer".
	Goals []string
	// Acts pair an effect (observe, create, modify, preserve, destroy) with a
	// kind of state (info, record, commitment, authority, resource,
	// relationship). Braces list several of one: "observe {info, record}".
	Acts []string
	// Domains are the issuer's own labels, compared exactly.
	Domains []string
	// Jurisdictions, PhysGeos and VirtGeos are ISO 3166 codes such as "FR" or
	// "US-CA": where there is legal recourse, where the delegate is physically
	// present, and where it connects from.
	Jurisdictions, PhysGeos, VirtGeos []string
	// ICals are iCalendar fragments that give times and meeting places.
	ICals []string
	// MonetaryLimit, such as "25 CHF", is what one act's stake must stay below.
	MonetaryLimit string
	// Protos are protocols with roles in them, such as "rfc7540:client,gateway".
	Protos []string
	// Proofs name proof requests, one of which the delegate must satisfy.
	Proofs []keri.SAID
	// ValidFrom and ValidUntil are both outside the period of validity.
	ValidFrom, ValidUntil time.Time
	// HumanReview holds instructions for a person who must approve each act.
	HumanReview *string
}

// A Duty is something that one party undertakes to do.
type Duty struct {
	Bearer string // "delegate" or "issuer"
	// A delegate's duty is to bring about an Effect towards a Goal, perhaps at some Cadence.
	Effect, Goal, Cadence string
	// An issuer's duty names a Rule, perhaps with its legal Text.
	Rule, Text string
	Priority   int // the higher outranks the lower
}

// A list is a constraint whose entries are strings.
type list struct {
	name    string
	entries *[]string
	fits    func(string) bool // the schema's pattern, if it has one
}

// lists returns the constraints that are lists of strings, in the schema's order.
func (c *Constraints) lists() []list {
	return []list{
		{"goals", &c.Goals, validGoal},
		{"acts", &c.Acts, func(s string) bool { return parseAct(s) != 0 }},
		{"domains", &c.Domains, nil},
		{"jurisdictions", &c.Jurisdictions, validRegion},
		{"physGeos", &c.PhysGeos, validRegion},
		{"virtGeos", &c.VirtGeos, validRegion},
		{"icals", &c.ICals, nil},
		{"protos", &c.Protos, protoPattern.MatchString},
	}
}

func (t Terms) clone() Terms {
	c := &t.Constraints
	for _, l := range c.lists() {
		*l.entries = slices.Clone(*l.entries)
	}
	if c.HumanReview != nil {
		c.HumanReview = new(*c.HumanReview)
	}
	c.Proofs, t.Duties = slices.Clone(c.Proofs), slices.Clone(t.Duties)
	t.TerminatingEvents, t.Disclosables = slices.Clone(t.TerminatingEvents), slices.Clone(t.Disclosables)
	return t
}
