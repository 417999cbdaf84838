package federation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/internal/strict"
)

// published is the signed /signals.
type published struct {
	serial int64
	renew  time.Time
	signed []byte
	etag   string
}

// publish returns the signals. It signs anew when they have changed, and well
// before the last envelope expires.
func (n *Node) publish(ctx context.Context) (published, error) {
	n.published.Lock()
	defer n.published.Unlock()
	p := n.published.value
	var w *wireSignals
	var now time.Time
	err := n.view(ctx, func(t *txn) {
		if now = t.now; p.serial != t.state.Signals || !now.Before(p.renew) {
			p = published{serial: t.state.Signals, renew: now.Add(10 * time.Second)}
			w = t.compose(&p.renew)
			p.etag = `"` + strict.Name(string(t.key), string(t.encode(w))) + `"`
		}
	})
	if err != nil || w == nil {
		return p, err
	}
	me := n.config.Identity
	header := envelope.Header{Issuer: me.Card().Profile().WebID, At: now, Life: time.Minute}
	if p.signed, err = envelope.Sign(ctx, me, header, envelope.Payload{Kind: "signals", Body: w}); err == nil {
		n.published.value = p
	}
	return p, err
}

// compose gathers the signals, and brings renew forward to the first expiry.
// Followers refuse a list that is past their limits, so it leaves out the
// farthest blocks and the best reputations first.
func (t *txn) compose(renew *time.Time) *wireSignals {
	w := &wireSignals{Reputation: map[string]float64{}, Trust: t.config.Trust, Serial: t.state.Signals}
	room, omitted := t.config.MaxSignalsBytes-len(t.encode(w))-4096, 0 // less the envelope's own

	var blocklist []string
	paths := map[string]int{}
	for _, q := range t.quarantines() {
		route := path(q.Path).then(t.key)
		name, size := fmt.Sprint(route), len(q.Key)+32
		index, known := paths[name]
		if !known {
			index, size = len(w.Paths), size+len(name)+2*len(route)
		}
		if len(blocklist) == t.config.MaxEntries || size > room {
			omitted++
			continue
		}
		if room -= size; !known {
			paths[name], w.Paths = index, append(w.Paths, route)
		}
		blocklist, w.Origins = append(blocklist, q.Key), append(w.Origins, [2]int64{int64(index), q.Until.Unix()})
		if q.Until.Before(*renew) {
			*renew = q.Until
		}
	}
	w.Blocklist = t.encode(blocklist)

	type rated struct {
		domain string
		score  int
	}
	var all []rated
	for domain, r := range records[rating](t, ratingPrefix) {
		if r.Until > t.now.Unix() {
			all = append(all, rated{domain, r.score()})
		}
	}
	slices.SortStableFunc(all, func(a, b rated) int { return a.score - b.score })
	for _, r := range all {
		if room -= len(r.domain) + 8; len(w.Reputation) == t.config.MaxEntries || room < 0 {
			omitted++
			continue
		}
		w.Reputation[r.domain] = float64(r.score) / 100
	}
	if omitted > 0 {
		t.config.Logger.Warn("the signals are at their limit", "omitted", omitted, "entries", t.config.MaxEntries, "bytes", t.config.MaxSignalsBytes)
	}
	return w
}
