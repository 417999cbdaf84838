package visitor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/federation"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

type offerBody struct {
	Offer       odrl.Offer   `json:"offer"`
	Policy      strict.Raw   `json:"policy"`
	Study       *study.Study `json:"study"`
	Delegation  string       `json:"delegation,omitzero"`
	Attachments struct {
		Ethics trust.Attachment `json:"ethics,omitzero"`
		Audit  trust.Attachment `json:"audit"`
	} `json:"attachments"`
}

// invite makes the opening offer to every house that has not had it.
func (r *run) invite(ctx context.Context) {
	r.recruit(ctx)
	// In key order, the writes of houses that are dealt with together are neighbours.
	r.change(ctx, nil, func() { slices.SortFunc(r.members, func(a, b *member) int { return cmp.Compare(a.key, b.key) }) })
	// A grant that has ended gives no answer, so its money is free and its house is asked anew.
	for _, m := range r.where(func(m *member) bool { return (m.Stage == joined || m.Stage == committed) && !r.now().Before(m.Until) }) {
		r.change(ctx, m, func() {
			r.charge(m, "")
			m.Stage, m.Lapses = invited, m.Lapses+1
		})
	}
	due := r.where(func(m *member) bool {
		turnedDown := m.Stage == declined || m.Stage == countered || m.Stage == excluded
		return m.Stage == invited || m.Stage == refused || turnedDown && m.First != r.first.ID
	})
	if len(due) == 0 {
		return
	}
	offer := federation.Event{Kind: federation.Offer, Purpose: r.first.Purpose, Cents: int64(r.first.Price)}
	for _, f := range r.first.Fields {
		offer.Fields = append(offer.Fields, string(f))
	}
	r.reporter.Report(offer)
	r.reporter.Report(federation.Event{Kind: federation.Knock, Purpose: r.first.Purpose, Count: len(due)})
	r.step(ctx, "offer", len(due), func(i int) {
		m := due[i]
		r.change(ctx, m, func() {
			// A counter to this same offer is in the evidence, so it still counts.
			if m.Stage = invited; m.First != r.first.ID {
				m.First, m.Counter, m.Bloc = r.first.ID, nil, false
			}
		})
		r.propose(ctx, m, r.first)
	})
}

// recruit adds the houses that are given or discovered.
func (r *run) recruit(ctx context.Context) {
	urls := slices.Compact(slices.Sorted(slices.Values(r.mission.Houses)))
	if len(urls) == 0 {
		found, err := r.Discover(ctx, r.mission.Find)
		if err != nil && len(r.members) == 0 {
			r.stop(err)
		}
		for _, house := range found {
			r.enrol(ctx, house)
		}
	}
	r.each(ctx, len(urls), func(i int) {
		house, err := r.fetch(ctx, urls[i])
		if err == nil && house.Card().Profile().Role != card.House {
			err = errors.New("it is not a house")
		}
		if err == nil {
			r.enrol(ctx, house)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lost = append(r.lost, Outcome{Endpoint: urls[i], Status: Unreachable, Why: reason(err)})
	})
	r.save(ctx)
}

// enrol counts each key once, however many addresses it has.
func (r *run) enrol(ctx context.Context, house *card.Verified) {
	key, profile := house.Key().Thumbprint(), house.Card().Profile()
	r.change(ctx, nil, func() {
		m := r.byKey[key]
		if m == nil && r.hasMoved(house) {
			r.lost = append(r.lost, Outcome{Endpoint: profile.Endpoint, Key: key, Status: Excluded, Why: "its WebID has already answered, under another key"})
			return
		}
		if m == nil {
			m = &member{key: key, Stage: invited}
			r.byKey[key], r.members = m, append(r.members, m)
		}
		if m.house = house; m.Endpoint != profile.Endpoint || m.Domain != profile.Domain {
			m.Endpoint, m.Domain = profile.Endpoint, profile.Domain
			r.put("house/", m, m)
			r.put("card/", m, strict.Raw(house.Card().Bytes()))
		}
	})
}

// hasMoved reports whether a house answered in an earlier run, under the key that
// it had at another host. A WebID is self-declared, so it counts only if it was
// within the domain of the house that answered. Tenants who write their own cards
// could borrow each other's, and are not held to it.
func (r *run) hasMoved(house *card.Verified) bool {
	return r.counted[house.WebID()] && house.SpeaksForDomain()
}

// propose makes one offer to one house.
func (r *run) propose(ctx context.Context, m *member, offer odrl.Offer) {
	body := offerBody{Offer: offer, Study: r.mission.Study, Delegation: string(r.mission.Delegation)}
	body.Attachments.Ethics, body.Attachments.Audit = r.mission.Ethics, r.mission.Audit
	if m.Lapses > 0 {
		body.Offer.ID += "." + strconv.Itoa(m.Lapses)
	}
	policy, known := r.policies.Load(body.Offer.ID)
	if !known {
		var err error
		if policy, err = body.Offer.Policy(); err != nil {
			r.stop(err)
			return
		}
		r.policies.Store(body.Offer.ID, policy)
	}
	body.Policy = policy.([]byte)
	reply, err := r.call(ctx, m, envelope.Payload{Kind: "offer", Body: body})
	r.weigh(ctx, m, offer.ID, body.Offer, reply, err)
}

// poll asks after the offers that are waiting for their owners.
func (r *run) poll(ctx context.Context) {
	due := r.where(func(m *member) bool { return m.Stage == asked })
	r.each(ctx, len(due), func(i int) {
		m := due[i]
		r.mu.Lock()
		reply, offer := m.pushed, r.head.Offers[m.Offer]
		m.pushed, offer.ID = nil, m.OfferID
		r.mu.Unlock()
		var err error
		if reply == nil {
			reply, err = r.call(ctx, m, envelope.Payload{Kind: "status", Body: map[string]string{"offerId": offer.ID}})
		}
		r.weigh(ctx, m, m.Offer, offer, reply, err)
	})
	r.save(ctx)
}
