package visitor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/federation"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
)

// bargain answers the counters to the opening offer: the bloc's as one (§5.3),
// and each of the others on its own terms.
func (r *run) bargain(ctx context.Context) {
	due, offers := r.settleWithBloc(ctx)
	for _, m := range r.where(func(m *member) bool {
		return m.Stage == countered && m.First == r.first.ID && m.Counter != nil && !m.Bloc
	}) {
		offer, err := r.accept(*m.Counter, 1)
		r.change(ctx, m, func() {
			if err != nil {
				m.Why = "its counter was not accepted: " + reason(err)
			} else if m.Offer != offer.ID {
				due, offers, r.head.Offers[offer.ID] = append(due, m), append(offers, offer), offer
			}
		})
	}
	r.step(ctx, "bargain", len(due), func(i int) { r.propose(ctx, due[i], offers[i]) })
}

// settleWithBloc returns who is to be offered the bloc's terms: nobody if they
// are unacceptable, and then the joins that there are stand.
func (r *run) settleWithBloc(ctx context.Context) (due []*member, offers []odrl.Offer) {
	var counters []decide.Proposal
	var open []*member
	for _, m := range r.members {
		if m.First != r.first.ID {
			continue
		}
		if m.Bloc {
			counters = append(counters, *m.Counter)
		}
		if m.Stage == joined && m.Counter == nil || m.Bloc && (m.Stage == countered || m.Stage == joined) {
			open = append(open, m)
		}
	}
	if len(counters) == 0 {
		return nil, nil
	}
	terms, agreed := decide.Merge(counters)
	offer, err := r.accept(terms, len(open))
	if !agreed {
		err = errors.New("its members accept no field in common")
	}
	r.change(ctx, nil, func() {
		if agreed {
			r.head.Blocs[r.first.ID] = bloc{terms, err == nil}
		} else {
			delete(r.head.Blocs, r.first.ID)
		}
		for _, m := range open {
			if err == nil && m.Offer != offer.ID {
				due, offers, r.head.Offers[offer.ID] = append(due, m), append(offers, offer), offer
			} else if err != nil && m.Stage == countered {
				m.Why = "the bloc's terms were not accepted: " + reason(err)
				r.put("house/", m, m)
			}
		}
	})
	if len(due) > 0 {
		r.reporter.Report(federation.Event{Kind: federation.Counter, Count: len(counters), Cents: int64(terms.Price), WasCents: int64(r.first.Price)})
	}
	return due, offers
}

// accept returns an offer on a counter's terms, if the mission can bear them
// for so many houses.
func (r *run) accept(p decide.Proposal, houses int) (odrl.Offer, error) {
	terms := narrow(r.first.Terms, p)
	if terms.Price > r.mission.Ceiling {
		return odrl.Offer{}, fmt.Errorf("%s is over the ceiling of %s", terms.Price, r.mission.Ceiling)
	}
	if terms.Price > r.first.Price && r.affordable(terms.Price) < houses {
		return odrl.Offer{}, fmt.Errorf("the Intent Mandates do not cover %s for each of %d houses", terms.Price, houses)
	}
	return r.offer(&r.mission, terms)
}

// narrow applies a counter, which can neither add a field nor lower what other
// houses are paid.
func narrow(t odrl.Terms, p decide.Proposal) odrl.Terms {
	t.Price = max(t.Price, p.Price)
	t.Fields = slices.DeleteFunc(slices.Clone(t.Fields), func(f model.Field) bool { return !slices.Contains(p.Fields, f) })
	return t
}
