package decide

import (
	"fmt"
	"time"

	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
)

// An Outcome is one of the four answers to an offer, as the wire spells it.
type Outcome string

// The outcomes of §5.
const (
	Join    Outcome = "join"    // a standing rule covers the offer
	Decline Outcome = "decline" // no
	Ask     Outcome = "ask"     // the owner must decide
	Counter Outcome = "counter" // the owner would join on other terms
)

// A Decision is an outcome, and why.
type Decision struct {
	Outcome Outcome
	// Reason is for the owner alone, since it tells of the rules and the budget.
	Reason string
	// Public is for the visitor: a fixed sentence for each outcome, and one for a
	// study that lacks its certificate.
	Public string

	File string // the name given to Parse
	Line int    // the line that settled it, from 1, or 0 if none did
	Rule int    // the rule that matched, from 1, or 0 if none did

	Counter Proposal // with Counter, the terms that the owner would join on
	Bloc    bool     // with Counter, whether the owner bargains collectively

	// GrantLife is the longest that a grant may last, before the offer's retention
	// shortens it: the rule's grant_hours, or 48 hours. With Ask it is never more
	// than 48 hours (§6.1), and with Decline it is 0.
	GrantLife time.Duration
}

// A Proposal is the terms of a counter, or of a bloc.
type Proposal struct {
	Fields []model.Field `json:"fields"`
	Price  odrl.Money    `json:"priceUsd"`
}

// String returns the decision as the owner should read it, such as
// "counter: rules.yaml:12: price is below 4.00".
func (d Decision) String() string {
	if d.Line == 0 {
		return fmt.Sprintf("%s: %s", d.Outcome, d.Reason)
	}
	return fmt.Sprintf("%s: %s:%d: %s", d.Outcome, d.File, d.Line, d.Reason)
}

const uncertified = "the study has no certificate from a trusted auditor"

// settle returns d with the given outcome, less whatever does not go with it.
func (d Decision) settle(outcome Outcome, line int, reason string) Decision {
	d.Outcome, d.Line, d.Reason = outcome, line, reason
	if outcome != Counter {
		d.Counter, d.Bloc = Proposal{}, false
	}
	switch outcome {
	case Join:
		d.Public = "the owner's rules allow this offer"
	case Counter:
		d.Public = "the owner would join on other terms"
	case Ask:
		d.Public, d.GrantLife = "the owner must decide", min(d.GrantLife, defaultGrantLife)
	default:
		d.Public, d.GrantLife = "the offer is declined", 0
	}
	return d
}
