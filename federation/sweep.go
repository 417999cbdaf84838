package federation

import (
	"bytes"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/lake-go/lake/card"
)

// dormantLife is how long an unreachable card is still tried. The fault may be
// ours, and an idle participant would never learn that it had been dropped.
const dormantLife = 7 * day

// A sweep fetches the cards of silent participants, slowly.
type sweep struct {
	*Node
	pace  *rate.Limiter
	quiet time.Time // nothing is due before this
}

func (n *Node) newSweep() *sweep {
	return &sweep{Node: n, pace: rate.NewLimiter(rate.Limit(n.config.RecheckRate), n.config.RecheckRate)}
}

// run makes one pass over the registry, unless it is too soon.
func (s *sweep) run(ctx context.Context) error {
	now := s.config.Verifier.Now()
	if now.Before(s.quiet) {
		return nil
	}
	var work errgroup.Group
	work.SetLimit(32)
	quiet := now.Add(s.config.Silence)
	for after, more := "", true; more; {
		var silent []*entry
		err := s.view(ctx, func(t *txn) {
			more = false
			read := 0
			for name, data := range t.scan(cardPrefix, after) {
				if more = read == 200; more {
					break
				}
				e := t.decodeEntry(name, data)
				if after, read = name, read+1; e == nil {
					return
				}
				if due := time.UnixMilli(e.Seen).Add(s.config.Silence); !due.After(t.now) {
					silent = append(silent, e)
				} else if due.Before(quiet) {
					quiet = due
				}
			}
		})
		for _, e := range silent {
			if err == nil {
				err = s.pace.Wait(ctx)
			}
			if err == nil {
				work.Go(func() error { return s.recheck(ctx, e) })
			}
		}
		if err != nil {
			return errors.Join(err, work.Wait())
		}
	}
	s.quiet = quiet
	return work.Wait()
}

// recheck unlists an entry whose card cannot be fetched and proved, and lists
// it again once it can. One that is as it was costs no write.
func (n *Node) recheck(ctx context.Context, e *entry) error {
	served, err := n.config.Verifier.Fetch(ctx, e.URL)
	if errors.Is(err, card.ErrUnavailable) && e.Dormant == 0 {
		served, err = n.config.Verifier.Fetch(ctx, e.URL)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var fresh *entry
	if err == nil {
		fresh = newEntry(served)
		if fresh.name != e.name || fresh.URL != e.URL || len(fresh.Skills)+len(fresh.Tags) > n.config.MaxTerms {
			fresh, err = nil, errors.New("its endpoint serves another card")
		}
	}
	expired := e.Dormant != 0 && n.config.Verifier.Now().Sub(time.UnixMilli(e.Dormant)) > dormantLife
	switch {
	case fresh != nil && e.Dormant == 0 && bytes.Equal(fresh.card, e.card), fresh == nil && e.Dormant != 0 && !expired:
		return nil
	case fresh == nil && e.Dormant == 0:
		n.config.Logger.Info("unlisted a silent participant", "id", e.id(), cause(err))
	}
	return n.update(ctx, func(t *txn) error {
		current := t.entry(string(e.name))
		switch {
		case current == nil || current.Seen != e.Seen: // it has spoken meanwhile
		case fresh != nil:
			return t.admit(fresh, func(*standing) {})
		case expired:
			t.save(current, nil, Event{Silent: true})
		default:
			t.amend(string(e.name), Event{Silent: true}, func(s *standing) { s.Dormant = t.now.UnixMilli() })
		}
		return nil
	})
}
