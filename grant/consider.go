package grant

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/odrl"
)

// All that a visitor is told, whatever the reason.
var reasons = map[decide.Outcome]string{
	decide.Join:    "the owner consents to this",
	decide.Decline: "this house does not take part",
	decide.Ask:     "the owner has been asked",
	decide.Counter: "the owner would join on other terms",
}

func say(offerID string, outcome decide.Outcome, why string) Decision {
	return Decision{OfferID: offerID, Outcome: outcome, Reason: reasons[outcome], Why: why}
}

func joined(e *entry) Decision {
	d := say(e.Offer.Offer.ID, decide.Join, e.Grant.By)
	d.Grant, d.Agreement = e.Grant.Token, e.Grant.Agreement
	d.GrantHours = math.Round(d.Agreement.Until().Sub(e.At.Time).Hours()*100) / 100
	return d
}

func (g *Gate) uid(offerID string, visitor *card.Verified) string {
	return odrl.AgreementUID(offerID, g.key.Thumbprint(), visitor.Key().Thumbprint())
}

// Consider decides an offer by the owner's signed rules. On a join it signs and
// files the agreement and the grant, and on an ask it files the request. The
// same offer again gets the same grant. An error is an [envelope.Refusal], or
// an outage.
func (g *Gate) Consider(ctx context.Context, k *Knock) (d Decision, err error) {
	if k == nil || k.from == nil {
		return d, errors.New("considering needs a knock from ReadKnock")
	}
	err = g.again(ctx, func(c *consent) (err error) {
		d, err = g.consider(ctx, c, k)
		return err
	})
	if err != nil {
		return Decision{}, err
	}
	d.Purpose = k.offer.Purpose
	return d, nil
}

func (g *Gate) consider(ctx context.Context, c *consent, k *Knock) (Decision, error) {
	id, uid := k.offer.ID, g.uid(k.offer.ID, k.from)
	if known, _ := g.find(uid); known != nil && known.Terms != terms(k.offer) {
		return Decision{}, envelope.Refuse(envelope.Malformed, "this offer id has been used with other terms")
	} else if known != nil || g.wasGranted(uid) {
		return g.status(ctx, c, uid, id)
	}
	invalid := k.badStudy
	if k.study != nil {
		invalid = k.study.Check(g.config.Model)
	}
	if invalid != nil {
		d := say(id, decide.Decline, invalid.Error())
		d.Reason = "the study is not valid"
		return d, nil
	}
	lists := g.lists(c.rules)
	o, doubts, err := k.examine(ctx, g.config.Verifier, lists)
	if err != nil {
		return Decision{}, err
	}
	if g.config.Reputation != nil && k.from.SpeaksForDomain() {
		o.Findings.Reputation = g.config.Reputation(k.from.Domain())
	}
	o.Delegation = k.delegation
	var why string
	if o.Findings.Delegation, why, err = g.delegation(ctx, lists, &o); err != nil {
		return Decision{}, err
	}
	if o.Findings.Delegation == decide.NoDelegation {
		o.Delegation = ""
	} else {
		doubts = append(doubts, why)
	}

	var verdict decide.Decision
	g.view(func(s *state) { verdict = s.decide(c, &o, g.now()) })
	d := say(id, verdict.Outcome, strings.Join(append([]string{verdict.String()}, doubts...), "; "))
	if verdict.Outcome == decide.Decline {
		if o.Study != nil && o.Audit == nil {
			d.Reason = "the study has no certificate from an auditor that the owner trusts"
		}
		return d, nil
	}
	if o.Study != nil {
		if found, err := g.readRecords(ctx, lists, &o, nil); err != nil || found.missing != "" {
			return say(id, decide.Decline, found.missing), err
		}
	}
	if verdict.Outcome == decide.Counter {
		d.Counter, d.Bloc = &verdict.Counter, &verdict.Bloc
		return d, nil
	}
	if verdict.Outcome == decide.Ask {
		return g.ask(ctx, c, uid, &o, d)
	}
	return g.join(ctx, c, uid, &o, verdict)
}

// decide applies the rules, and then the owner's recent Noes, which outrank them.
// It fills in the findings that come from the state.
func (s *state) decide(c *consent, o *filedOffer, now time.Time) decide.Decision {
	o.Findings.Spent, o.Findings.Repeat = s.spent(now), s.fragment(o.Offer.Study) != nil
	d, domain := c.decide(o.Offer, o.Findings), o.Visitor.Domain.Registrable()
	switch {
	case d.Outcome != decide.Decline && s.saidNo(domain, topic(o.Offer), now):
		return decide.Decision{Outcome: decide.Decline, Reason: "you denied this in the last 7 days"}
	case (d.Outcome == decide.Join || d.Outcome == decide.Counter) && s.saidNo(domain, "", now):
		return decide.Decision{Outcome: decide.Ask, Reason: "you denied or revoked this visitor in the last 7 days"}
	}
	return d
}

// decide applies the rules. A visitor who is only a tenant of a domain is bound
// by a rule against that domain, and gains nothing by one in its favour.
func (c *consent) decide(o odrl.Offer, f decide.Findings) decide.Decision {
	d := c.rules.Decide(o, f)
	if !f.SponsorVerified && (d.Outcome == decide.Join || d.Outcome == decide.Counter) {
		o.Requester = ""
		return c.rules.Decide(o, f)
	}
	return d
}

// join mints a standing grant.
func (g *Gate) join(ctx context.Context, c *consent, uid string, o *filedOffer, verdict decide.Decision) (Decision, error) {
	now := g.now()
	agreement, err := g.agree(ctx, uid, o.Visitor.WebID, o.Offer.Terms, grantEnd(now, verdict.GrantLife, o.Offer.Retention))
	if err != nil {
		return Decision{}, err
	}
	filed := &filedGrant{Agreement: agreement, By: fmt.Sprintf("standing rule %d", verdict.Rule)}
	unsigned, subject := draft(agreement, o.Offer.ID, o.Offer.Study, filed.By, now)
	subject.Rules = c.rules.Digest()
	if filed.Token, err = unsigned.Sign(ctx, g.config.Identity); err != nil {
		return Decision{}, err
	}
	e := &entry{Kind: kindGrant, ID: uid, Offer: o, Grant: filed}
	err = g.commit(ctx, c, func(s *state, now time.Time) (*entry, error) {
		if s.used(uid) || s.decide(c, o, now).Outcome != decide.Join {
			return nil, errStale
		}
		return e, nil
	})
	if err != nil {
		return Decision{}, err
	}
	d := joined(e)
	d.Why, d.Filed = verdict.String(), true
	return d, nil
}

// agree returns an agreement that bears the house's signature.
func (g *Gate) agree(ctx context.Context, uid, visitor string, t odrl.Terms, until time.Time) (*odrl.Agreement, error) {
	agreement, err := odrl.NewAgreement(uid, g.webID, visitor, t, until)
	if err != nil {
		return nil, err
	}
	signature, err := agreement.Sign(ctx, g.config.Identity)
	if err != nil {
		return nil, err
	}
	return agreement.With(g.webID, signature), nil
}

// ask files a request for the owner, unless that would flood them.
func (g *Gate) ask(ctx context.Context, c *consent, uid string, o *filedOffer, asked Decision) (d Decision, err error) {
	mine, overBudget := o.deal(0, time.Time{}), passesBudget(o.Study, o.Findings, c.rules.Privacy().Budget)
	err = g.commit(ctx, c, func(s *state, now time.Time) (*entry, error) {
		if s.used(uid) || s.decide(c, o, now).Outcome != decide.Ask {
			return nil, errStale
		}
		d = asked
		var all, same int
		for _, other := range s.Asks {
			if !other.open(now) {
				continue
			}
			if other.Key == mine.Key && other.Terms == mine.Terms {
				d.MergedWith = other.OfferID
				return nil, nil
			}
			if all++; other.Domain == mine.Domain {
				same++
			}
		}
		if limits := g.config.Limits; same >= limits.AsksPerDomain || all >= limits.Asks {
			d = say(o.Offer.ID, decide.Decline, "too many asks are waiting")
			d.Reason = "too many requests are waiting for the owner"
			return nil, nil
		}
		d.Filed = true
		until := strict.Time{Time: now.Add(g.config.Limits.AskLife).UTC().Truncate(time.Millisecond)}
		return &entry{Kind: kindAsk, ID: uid, Offer: o, Ask: &ask{until, asked.Why, overBudget}}, nil
	})
	return d, err
}
