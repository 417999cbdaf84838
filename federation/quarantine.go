package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
)

// A Quarantine is a key on a node's blocklist.
type Quarantine struct {
	Key     string            `json:"key"`              // see [Signals].Blocklist
	Claimed card.Domain       `json:"claimed,omitzero"` // the domain in its card, which may be false
	Path    []card.Thumbprint `json:"path"`             // the nodes that it came through; empty for this node's own
	Until   time.Time         `json:"until"`
}

// ErrNotQuarantined is the error for lifting a key that is not blocked.
var ErrNotQuarantined = errors.New("not quarantined")

// own stands in the place of a peer, for the node's own blocks.
const own = "own"

type block struct {
	origin  `json:",inline"`
	Claimed card.Domain `json:"claimed,omitzero"`
	Lifted  bool        `json:"lifted,omitzero"` // a peer's block that our operator overruled
}

func (t *txn) inForce(b block) bool { return !b.Lifted && b.Until > t.now.Unix() }

func (t *txn) putBlock(source, key string, b block) {
	t.put(blockPrefix+source+"/"+key, b, max(time.Unix(b.Until, 0).Sub(t.now), time.Second))
	t.advance(&t.state.Signals)
}

// charge counts a report against a key, once for each party, and quarantines
// the key at the quorum.
func (t *txn) charge(from *entry, a envelope.Attack) {
	key := string(a.Key)
	var b block
	if !isThumbprint(key) || a.Key == from.name || t.get(blockPrefix+own+"/"+key, &b) && t.inForce(b) {
		return
	}
	reports := map[string]int64{} // when each party's expires
	t.get(chargePrefix+key, &reports)
	maps.DeleteFunc(reports, func(_ string, until int64) bool { return until <= t.now.Unix() })
	if _, counted := reports[from.Party]; counted || !t.spend(from.Party) {
		return
	}
	until := t.now.Add(t.config.QuarantineLife).Unix()
	if reports[from.Party] = until; len(reports) < t.config.Quorum {
		t.put(chargePrefix+key, reports, t.config.QuarantineLife)
		return
	}
	t.delete(chargePrefix + key)
	t.putBlock(own, key, block{origin: origin{Until: until}, Claimed: a.Claimed})
	t.emit(Event{Kind: AgentQuarantined, Actor: t.actor, Attack: a, Count: len(reports)}, nil)
}

// dailyOpinions is how many keys and domains one party may judge in a day.
const dailyOpinions = 1000

func (t *txn) spend(party string) bool {
	key, spent := fmt.Sprintf("%s%s/%d", quotaPrefix, party, t.now.Unix()/int64(day.Seconds())), 0
	if t.get(key, &spent); spent >= dailyOpinions {
		return false
	}
	t.put(key, spent+1, day)
	return true
}

// A rating counts the parties that have spoken of a domain. It starts afresh a
// year after the first.
type rating struct {
	Agreements int   `json:"agreements"`
	Blocks     int   `json:"blocks"`
	Until      int64 `json:"until"`
}

// score returns the reputation in hundredths.
func (r rating) score() int { return min(max(50+5*r.Agreements-15*r.Blocks, 0), 100) }

// rate moves a domain's reputation, once for each party and kind, and never on
// the domain's own word.
func (t *txn) rate(from *entry, domain card.Domain, kind Kind) {
	if domain == "" || domain == from.Domain || string(domain.Registrable()) == from.Party {
		return
	}
	var r rating
	if t.get(ratingPrefix+string(domain), &r); r.Until <= t.now.Unix() {
		r = rating{Until: t.now.Add(365 * day).Unix()}
	}
	vote := votePrefix + strict.Name(string(domain), fmt.Sprint(r.Until), string(kind), from.Party)
	if t.bytes(vote) != nil || !t.spend(from.Party) {
		return
	}
	before, life := r.score(), time.Unix(r.Until, 0).Sub(t.now)
	if kind == AgreementSigned {
		r.Agreements++
	} else {
		r.Blocks++
	}
	t.put(vote, 1, life)
	t.put(ratingPrefix+string(domain), r, life)
	if r.score() != before {
		t.advance(&t.state.Signals)
	}
}

// quarantines returns each blocked key once, by its shortest path. The nearest
// come first, so the node's own lead.
func (t *txn) quarantines() []Quarantine {
	nearest := map[string]Quarantine{}
	for name, b := range records[block](t, blockPrefix) {
		_, key, _ := strings.Cut(name, "/")
		if q, ok := nearest[key]; t.inForce(b) && (!ok || len(b.Path) < len(q.Path)) {
			nearest[key] = Quarantine{key, b.Claimed, append(path{}, b.Path...), time.Unix(b.Until, 0).UTC()}
		}
	}
	all := slices.AppendSeq([]Quarantine{}, maps.Values(nearest))
	slices.SortFunc(all, func(a, b Quarantine) int { return cmp.Or(len(a.Path)-len(b.Path), cmp.Compare(a.Key, b.Key)) })
	return all
}

// Quarantines returns the node's blocklist: its own blocks, and then its peers'.
func (n *Node) Quarantines(ctx context.Context) (all []Quarantine, err error) {
	err = n.view(ctx, func(t *txn) { all = t.quarantines() })
	return all, err
}

// Lift takes a key off the blocklist, here and so at every node that had it
// from here. It takes a new quorum to block the key again. A peer's block stays
// lifted for as long as that peer goes on listing it.
func (n *Node) Lift(ctx context.Context, key string) error {
	return n.update(ctx, func(t *txn) error {
		found := map[string]block{}
		for name, b := range records[block](t, blockPrefix) {
			if source, blocked, _ := strings.Cut(name, "/"); blocked == key && t.inForce(b) {
				found[source] = b
			}
		}
		if len(found) == 0 {
			return fmt.Errorf("key %s is %w", text.Quote(key), ErrNotQuarantined)
		}
		for source, b := range found {
			b.Lifted = true
			t.putBlock(source, key, b)
		}
		return nil
	})
}
