package grant

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/study"
)

// ErrExcluded means that nothing is released. The rest of the error's text is
// for the owner: tell the visitor only that it is excluded.
var ErrExcluded = errors.New("excluded")

func excluded(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrExcluded, fmt.Errorf(format, args...))
}

// A Computation is the body of a "compute" message (§7).
type Computation struct {
	Grant string       `json:"grant"`
	Study *study.Study `json:"study"`
	// Countersignature is the visitor's detached JWS over the agreement. It may
	// be left out once the house has it.
	Countersignature string `json:"countersignature,omitzero"`
}

// An Answer is the body of a "fragment" message.
type Answer struct {
	Study    study.ID       `json:"study"`
	Fragment study.Fragment `json:"fragment"`

	// Release is the audit entry that this call made, or nil if it repeated an
	// answer under the same grant.
	Release *Release `json:"-"`
	// Countersigned reports that this call filed the countersignature.
	Countersigned bool `json:"-"`
}

// Answer runs a study under a grant, and returns one randomised fragment (§7).
// The noise is drawn once for each study and stored before it leaves, since
// fresh draws would average away. A refusal is [ErrExcluded]; any other error
// is an outage, and nothing has left.
func (g *Gate) Answer(ctx context.Context, from *card.Verified, request Computation) (a Answer, err error) {
	// A release cannot be taken back, so it looks at the wallet too.
	err = retry(ctx, g.freshConsent, func(c *consent) error { return g.answer(ctx, c, from, request, &a) })
	if err != nil {
		return Answer{}, err
	}
	return a, nil
}

func (g *Gate) answer(ctx context.Context, c *consent, from *card.Verified, request Computation, a *Answer) error {
	presented, err := peek[grantSubject](request.Grant)
	if err != nil {
		return excluded("the grant: %w", err)
	}
	uid, lists := g.uid(presented.Subject.Offer, from), g.lists(c.rules)
	e, countersignature, err := g.granted(ctx, from, uid, request.Countersignature)
	if err != nil {
		return err
	}
	o := e.Offer
	switch {
	case request.Grant != e.Grant.Token:
		return excluded("it is not the grant that is on file")
	case o.Study == nil || request.Study == nil || request.Study.ID() != o.Study.ID():
		return excluded("the grant is not for this study")
	case !subset(o.Study.Fields(), presented.Subject.Fields):
		return excluded("the study reads a field that is not granted")
	}
	if err := g.stands(c, lists, e); err != nil {
		return excluded("%w", err)
	}
	if o.Findings.Delegation != decide.NoDelegation {
		verdict, why, err := g.delegation(ctx, lists, o)
		if err != nil {
			return err
		}
		if verdict != decide.DelegationAllows && (verdict != decide.DelegationNeedsHuman || !e.Grant.live()) {
			return excluded("%s", why)
		}
	}
	found, err := g.readRecords(ctx, lists, o, o.Study.Fields())
	if err != nil {
		return err
	}
	if found.missing != "" {
		return excluded("%s", found.missing)
	}
	drawn, err := o.Study.Answer(found.claims)
	if err != nil {
		return err
	}

	var filed *entry
	err = g.commit(ctx, c, func(s *state, now time.Time) (_ *entry, err error) {
		p, _ := s.progress(uid)
		if filed, err = nil, s.permits(e, now); err != nil || p.Answered {
			return nil, err
		}
		r := &release{Fragment: s.fragment(o.Study.ID()), ClaimsRead: len(found.claims), Release: Release{
			At: now.UTC().Truncate(time.Millisecond), Agreement: uid, Requester: o.Visitor.Domain, Study: o.Study.ID(), Question: o.Study.Question(),
			Purpose: o.Offer.Purpose, Fields: o.Study.Fields(), Epsilon: o.Study.Epsilon(), Price: o.Offer.Price, Problems: found.problems,
		}}
		if r.Charged = r.Fragment == nil; r.Charged {
			if r.Fragment = drawn; !e.Grant.OverBudget && !c.rules.Privacy().Covers(s.spent(now), r.Epsilon) {
				return nil, excluded("it would pass the privacy budget")
			}
		}
		filed = &entry{Kind: kindRelease, ID: uid, Release: r, Countersignature: countersignature}
		return filed, nil
	})
	if err != nil {
		return err
	}
	if filed != nil {
		a.Release, a.Countersigned = new(filed.Release.Release), countersignature != ""
	}
	// The writes may have stalled, so look once more before anything leaves.
	if err := g.catchUp(ctx); err != nil {
		return err
	}
	g.view(func(s *state) {
		if err = s.permits(e, g.now()); s.Epoch != c.epoch {
			err = errStale
		}
		a.Study, a.Fragment = o.Study.ID(), s.fragment(o.Study.ID())
	})
	return err
}

// permits checks what can change about a grant from one moment to the next.
func (s *state) permits(e *entry, now time.Time) error {
	d := s.Deals[e.ID]
	if !d.open(now) {
		return excluded("the grant is revoked or has expired")
	}
	if !e.Grant.live() && s.saidNo(d.Domain, d.Topic, now) {
		return excluded("you have since denied this visitor this study")
	}
	return nil
}

// granted returns the entry of a grant that is open and is from's. The agreement
// must be countersigned (§4): if it is only by the signature offered, that is
// returned to be filed.
func (g *Gate) granted(ctx context.Context, from *card.Verified, uid, offered string) (e *entry, countersignature string, err error) {
	d, isAsk := g.find(uid)
	if d == nil || isAsk || d.Key != from.Key().Thumbprint() {
		return nil, "", excluded("no such grant is on file for this key")
	}
	if !d.open(g.now()) {
		return nil, "", excluded("the grant is revoked or has expired")
	}
	if e, err = g.read(ctx, d.Entry, kindGrant); err != nil {
		return nil, "", err
	}
	if v := e.Offer.Visitor; v.Domain != from.Domain() || v.WebID != from.WebID() {
		return nil, "", excluded("the grant is for another visitor")
	}
	if d.Countersigned && offered == "" {
		return e, "", nil
	}
	if err := e.Grant.Agreement.Verify(from.Key(), offered); err != nil {
		return nil, "", excluded("the agreement is not countersigned: %w", err)
	}
	if d.Countersigned {
		return e, "", nil
	}
	return e, offered, nil
}

// Countersign files the visitor's signature on an agreement, as an "agreement"
// message brings it, and reports whether it was new. A refusal is [ErrExcluded].
func (g *Gate) Countersign(ctx context.Context, from *card.Verified, uid, signature string) (filed bool, err error) {
	err = g.again(ctx, func(c *consent) error {
		_, countersignature, err := g.granted(ctx, from, uid, signature)
		if err != nil {
			return err
		}
		return g.commit(ctx, c, func(s *state, _ time.Time) (*entry, error) {
			if filed = s.Deals[uid] != nil && !s.Deals[uid].Countersigned; !filed {
				return nil, nil
			}
			return &entry{Kind: kindCountersign, ID: uid, Countersignature: countersignature}, nil
		})
	})
	return filed && err == nil, err
}
