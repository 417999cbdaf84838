package grant

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/trust"
)

// Status tells a visitor what became of its offer (§6.1). An offer that is
// unknown, or another key's, is refused alike.
func (g *Gate) Status(ctx context.Context, from *card.Verified, offerID string) (Decision, error) {
	c, err := g.sync(ctx)
	if err != nil {
		return Decision{}, err
	}
	return g.status(ctx, c, g.uid(offerID, from), offerID)
}

func (g *Gate) status(ctx context.Context, c *consent, uid, offerID string) (Decision, error) {
	d, waiting := g.find(uid)
	switch {
	case d == nil && !g.wasGranted(uid):
		return Decision{}, envelope.Refuse(envelope.Malformed, "no offer of yours with that id is on file")
	case !d.open(g.now()):
		return say(offerID, decide.Decline, "it was denied or revoked, or has expired"), nil
	case waiting:
		return say(offerID, decide.Ask, "it is waiting for you"), nil
	}
	e, err := g.read(ctx, d.Entry, kindGrant)
	if err != nil {
		return Decision{}, err
	}
	g.view(func(s *state) { err = s.permits(e, g.now()) })
	if err := cmp.Or(err, g.stands(c, g.lists(c.rules), e)); err != nil {
		return say(offerID, decide.Decline, err.Error()), nil //nolint:nilerr // a lapsed grant is a decision
	}
	if err := g.writeDocuments(ctx); err != nil {
		return Decision{}, err
	}
	return joined(e), nil
}

// wasGranted remembers a uid long after its grant, since each is paid only once.
func (g *Gate) wasGranted(uid string) (granted bool) {
	g.view(func(s *state) { _, granted = s.progress(uid) })
	return granted
}

// find returns a copy of the deal with this uid, and whether it is an ask.
func (g *Gate) find(uid string) (found *deal, isAsk bool) {
	g.view(func(s *state) {
		if d := s.Deals[uid]; d != nil {
			found = new(*d)
		} else if d := s.Asks[uid]; d != nil {
			found, isAsk = new(*d), true
		}
	})
	return found, isAsk
}

// stands checks that the owner's consent of this moment bears out a filed
// grant: their key for a live one, and their rules for a standing one.
func (g *Gate) stands(c *consent, lists trust.Lists, e *entry) error {
	o, now, key := e.Offer, g.now(), g.key
	if e.Grant.live() {
		key = c.owner
	}
	t, err := signedBy[grantSubject](g.config.Verifier, key, e.Grant.Token, typeGrant)
	if err != nil {
		return fmt.Errorf("the grant is not signed by a key that counts: %w", err)
	}
	if err := match(t, e.Grant.Agreement, o.Offer, g.webID, o.Visitor.WebID); err != nil {
		return err
	}
	if o.Study != nil && !o.Audit.counts(lists.Auditors, now) {
		return errors.New("the study's certificate has expired, or its auditor is no longer trusted")
	}
	if e.Grant.live() {
		return nil
	}
	findings := o.Findings
	findings.EthicsApproved = o.Ethics.counts(lists.Ethics, now)
	findings.Repeat = true // the budget is checked when it is charged
	verdict := c.decide(o.Offer, findings)
	if verdict.Outcome != decide.Join {
		return fmt.Errorf("the rules no longer join: %s", verdict)
	}
	if !now.Before(e.At.Add(verdict.GrantLife)) {
		return errors.New("the grant is older than the rules now allow")
	}
	return nil
}
