package gcd

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lake-go/lake/gcd/internal/said"
	"github.com/lake-go/lake/gcd/keri"
)

// A Request is an act that a delegate wants to perform, as the verifier has
// established it. A constraint whose fact is left out denies.
type Request struct {
	// Signers are the keys whose signatures on the act you have checked. They
	// must speak for the delegate.
	Signers []ed25519.PublicKey
	// Time is the verifier's own clock.
	Time time.Time
	// Mode is Authorize if the delegate sanctions another's act. Empty means Act.
	Mode Mode
	// PresentsAs is the identity that the delegate shows, if not its own.
	PresentsAs keri.AID

	// Goals and Acts are written as in [Constraints]. Every one must be allowed.
	Goals, Acts []string
	Domain      string
	// Amount is what is at stake, such as "4.50 USD". A free act states zero.
	Amount         string
	Protocol, Role string
	// Discloses lists the schemas of the credentials about its principal that
	// the delegate reveals.
	Discloses []keri.SAID

	// Jurisdictions are all those in which you have legal recourse. List both
	// "US" and "US-CA" if both apply. If you need none, set NeedsNoRecourse.
	Jurisdictions   []string
	NeedsNoRecourse bool
	// PhysGeo is where strong evidence puts the delegate in person. An IP
	// address is not that: it can give VirtGeo, which defaults to PhysGeo.
	PhysGeo, VirtGeo string

	// Location is the URL of the meeting in which the act takes place, and Zone
	// is where all-day dates are reckoned.
	Location string
	Zone     *time.Location
	// CalendarSteps limits the days and occurrences examined for one credential,
	// shared equally among its icals. The default is 100,000.
	CalendarSteps int

	// Proved reports whether you have checked that a proof request is satisfied.
	Proved func(request keri.SAID) bool
	// NotOccurred reports whether you know that a terminating event has not
	// happened. If you cannot tell, it returns false.
	NotOccurred func(event keri.SAID) bool

	// ID tells this act from any other with the same facts, as a digest of the
	// signed message would. Without one, an act cannot be approved.
	ID string
	// Approval is [Decision.Review], once a person has approved that decision.
	Approval string
}

// review names this act under one credential. It leaves out the time, since a
// person's approval always comes later.
func (r *Request) review(credential keri.SAID) string {
	if r.ID == "" {
		return ""
	}
	return said.Digest(fmt.Appendf(nil, "%q", []any{
		credential, r.ID, r.Signers, r.Mode, r.PresentsAs, r.Goals, r.Acts, r.Domain, r.Amount, r.Protocol, r.Role,
		r.Discloses, r.Jurisdictions, strconv.FormatBool(r.NeedsNoRecourse), r.PhysGeo, r.VirtGeo, r.Location, r.Zone.String(),
	}))
}

// An Outcome answers a request. The zero value is Deny.
type Outcome int

// The outcomes, from the worst.
const (
	Deny Outcome = iota
	NeedsHuman
	Allow
)

// String returns "deny", "needs-human" or "allow".
func (o Outcome) String() string {
	switch o {
	case Allow:
		return "allow"
	case NeedsHuman:
		return "needs-human"
	}
	return "deny"
}

// The errors of a [Decision]. An untrusted chain is both ErrDenied and ErrUntrusted.
var (
	ErrDenied     = errors.New("denied")
	ErrNeedsHuman = errors.New("a person must review this")
	ErrUntrusted  = errors.New("the delegation comes from no trusted root")
)

// A Finding is what one field of one credential says about a request.
type Finding struct {
	Credential keri.SAID
	// Field is the schema's name, such as "goals" or "exerciseMode", or else
	// "root" for trust in the chain, or "delegate" for the signers.
	Field   string
	Outcome Outcome
	Reason  string // one line, with other people's text quoted
}

// String returns the field and the reason.
func (f Finding) String() string { return f.Field + ": " + f.Reason }

// A Decision is the worst outcome among its findings.
type Decision struct {
	Outcome  Outcome
	Findings []Finding
	// Review is set with NeedsHuman, if the request has an ID. It names this act
	// under this credential, and is no secret: never take it from the delegate.
	Review string
}

// String returns the outcome and, unless that is Allow, the findings behind it.
func (d Decision) String() string {
	if d.Outcome == Allow {
		return d.Outcome.String()
	}
	return d.Outcome.String() + ": " + d.reasons()
}

// Err returns nil for Allow, and otherwise an error that gives the reasons.
func (d Decision) Err() error {
	switch d.Outcome {
	case Allow:
		return nil
	case NeedsHuman:
		return fmt.Errorf("%w: %s", ErrNeedsHuman, d.reasons())
	}
	for _, f := range d.Findings {
		if f.Field == "root" && f.Outcome == Deny {
			return fmt.Errorf("%w: %w: %s", ErrDenied, ErrUntrusted, f.Reason)
		}
	}
	return fmt.Errorf("%w: %s", ErrDenied, d.reasons())
}

func (d Decision) reasons() string {
	var reasons []string
	for _, f := range d.Findings {
		if f.Outcome == d.Outcome {
			reasons = append(reasons, f.String())
		}
	}
	return strings.Join(reasons, "; ")
}
