package grant

import (
	"context"
	"slices"
	"time"
)

// Requests returns the asks that are waiting, oldest first.
func (g *Gate) Requests(ctx context.Context) ([]Request, error) {
	c, err := g.sync(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := g.openEntries(ctx, kindAsk, func(s *state) map[string]*deal { return s.Asks })
	if err != nil {
		return nil, err
	}
	requests := make([]Request, len(entries))
	g.view(func(s *state) {
		for i, e := range entries {
			requests[i] = s.request(c, e, g.now())
		}
	})
	return requests, nil
}

func (s *state) request(c *consent, e *entry, now time.Time) Request {
	o := e.Offer
	r := Request{
		ID: e.ID, OfferID: o.Offer.ID, Visitor: o.Visitor, Terms: o.Offer.Terms, Study: o.Study, Note: o.Offer.Note,
		Findings: o.Findings, Budget: c.rules.Privacy().Budget, Reason: e.Ask.Reason, At: e.At.UTC(), Expires: e.Ask.Until.UTC(),
	}
	r.Fields = slices.Clone(r.Fields)
	r.Findings.Spent, r.Findings.Repeat = s.spent(now), s.fragment(o.Offer.Study) != nil
	return r
}

// openEntries reads the entries of the open deals in one of the state's maps.
func (g *Gate) openEntries(ctx context.Context, k kind, of func(*state) map[string]*deal) ([]*entry, error) {
	var numbers []int64
	g.view(func(s *state) {
		now := g.now()
		for _, d := range of(s) {
			if d.open(now) {
				numbers = append(numbers, d.Entry)
			}
		}
	})
	slices.Sort(numbers)
	return g.readAll(ctx, k, numbers)
}

func (g *Gate) readAll(ctx context.Context, k kind, numbers []int64) (entries []*entry, err error) {
	entries = make([]*entry, len(numbers))
	for i, n := range numbers {
		if entries[i], err = g.read(ctx, n, k); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// waiting returns the entry of an ask that can still be answered.
func (g *Gate) waiting(ctx context.Context, id string) (*entry, error) {
	d, isAsk := g.find(id)
	switch {
	case d == nil:
		return nil, refused("no request has that id: list the waiting ones again")
	case !isAsk:
		return nil, refused("that request has already been answered: to take back an Allow, revoke its grant")
	case !d.open(g.now()):
		return nil, refused("that request expired at %s: the visitor must make a new offer", d.Until)
	}
	return g.read(ctx, d.Entry, kindAsk)
}

// Allow files a live grant, from [Request.Sign], if the owner's key signed it
// and it is no wider than the request (§6.1). It returns the join to deliver,
// and to whom. A refusal is [ErrRefused].
func (g *Gate) Allow(ctx context.Context, id, grant string) (d Decision, to Visitor, err error) {
	err = g.again(ctx, func(c *consent) error {
		if known, isAsk := g.find(id); known.open(g.now()) && !isAsk {
			// The device may be repeating a call whose reply was lost.
			e, err := g.read(ctx, known.Entry, kindGrant)
			if err != nil {
				return err
			}
			if e.Grant.Token == grant && g.stands(c, g.lists(c.rules), e) == nil {
				d, to = joined(e), e.Offer.Visitor
				return g.writeDocuments(ctx)
			}
		}
		asked, err := g.waiting(ctx, id)
		if err != nil {
			return err
		}
		filed, shownOver, err := g.checkAllow(ctx, c, asked, grant)
		if err != nil {
			return err
		}
		e := &entry{Kind: kindGrant, ID: id, Offer: asked.Offer, Grant: filed}
		err = g.commit(ctx, c, func(s *state, now time.Time) (*entry, error) {
			if !s.Asks[id].open(now) {
				return nil, errStale
			}
			// The budget gives way only if the owner was shown that it would.
			filed.OverBudget = s.request(c, asked, now).overBudget() && shownOver
			return e, nil
		})
		if err == nil {
			d, to = joined(e), e.Offer.Visitor
			d.Filed = true
		}
		return err
	})
	if err != nil {
		return Decision{}, Visitor{}, err
	}
	return d, to, nil
}

func (g *Gate) checkAllow(ctx context.Context, c *consent, asked *entry, grant string) (_ *filedGrant, shownOverBudget bool, _ error) {
	t, err := signedBy[grantSubject](g.config.Verifier, c.owner, grant, typeGrant)
	if err != nil {
		return nil, false, refused("the grant is not signed by the owner's key: %w", err)
	}
	o, now, terms := asked.Offer, g.now(), asked.Offer.Offer.Terms
	switch terms.Fields = t.Subject.Fields; {
	case t.Subject.By != byOwner:
		return nil, false, refused("the grant does not say that it is the owner's live approval")
	case !now.Before(t.Until.Time) || t.Until.After(grantEnd(now, maxLiveGrant, terms.Retention)):
		return nil, false, refused("the grant must end in the future, within 48 hours and within the retention: check the device's clock")
	case t.From.Before(asked.At.Add(-2*time.Minute)) || t.From.After(now.Add(time.Minute)):
		return nil, false, refused("the grant was not signed while the request was waiting: check the device's clock")
	case terms.Validate() != nil:
		return nil, false, refused("%w", terms.Validate())
	case t.Subject.Agreement == "" && g.sharesOfferID(asked):
		return nil, false, refused("two visitors have used this offer id, so the grant must name its agreement")
	}
	agreement, err := g.agree(ctx, asked.ID, o.Visitor.WebID, terms, t.Until.Time)
	if err != nil {
		return nil, false, err
	}
	if err := match(t, agreement, o.Offer, g.webID, o.Visitor.WebID); err != nil {
		return nil, false, refused("%w", err)
	}
	// A device that knows nothing of budgets showed only the ask's reason.
	shownOverBudget = asked.Ask.OverBudget
	if t.Subject.OverBudget != nil {
		shownOverBudget = *t.Subject.OverBudget
	}
	return &filedGrant{Token: grant, Agreement: agreement, By: byOwner}, shownOverBudget, nil
}

func (g *Gate) sharesOfferID(asked *entry) (shared bool) {
	g.view(func(s *state) {
		for _, deals := range []map[string]*deal{s.Asks, s.Deals} {
			for id, d := range deals {
				shared = shared || id != asked.ID && d.OfferID == asked.Offer.Offer.ID
			}
		}
	})
	return shared
}

// Deny answers a request with No, and returns who had asked. For 7 days that
// visitor's domain is declined the same study, and no standing rule joins its
// other offers: the owner is asked. A refusal is [ErrRefused].
func (g *Gate) Deny(ctx context.Context, id string) (to Visitor, err error) {
	err = g.again(ctx, func(c *consent) error {
		if known, _ := g.find(id); known != nil && known.Ended {
			return nil
		}
		asked, err := g.waiting(ctx, id)
		if err != nil {
			return err
		}
		to = asked.Offer.Visitor
		return g.commit(ctx, c, func(s *state, _ time.Time) (*entry, error) {
			if s.Asks[id] == nil {
				return nil, errStale
			}
			return &entry{Kind: kindDenial, ID: id}, nil
		})
	})
	return to, err
}
