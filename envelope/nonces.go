package envelope

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/store"
)

// Nonces is one receiver's durable memory of the envelopes that it has taken
// (§3). Replicas that share DB share it.
type Nonces struct {
	DB       store.DB
	Receiver card.Thumbprint
	Quota    int // envelopes in date from one party; default 100,000
}

// grace keeps a nonce past its expiry, for replicas whose clocks differ.
const grace = time.Minute

// Claim records e's nonce, once. A repeat is refused as [Replayed]. A party
// (see [card.Verified.Party]) that has used up its quota gets [Busy], because
// forgetting a live nonce would let its envelope be replayed.
func (n Nonces) Claim(ctx context.Context, party string, e *Envelope, now time.Time) error {
	if e == nil || e.key == "" || n.Receiver == "" || n.DB == nil {
		return errors.New("claiming a nonce needs a DB, a receiver and an opened envelope")
	}
	key, quota := strict.Name(string(e.key), e.members.Nonce), cmp.Or(n.Quota, 100_000)
	expires := time.Unix(e.members.Expires, 0)
	if !now.Before(expires) {
		return Refuse(Expired, "exp has passed") // and its nonce may be forgotten
	}
	return n.DB.Update(ctx, "nonce/"+string(n.Receiver), func(tx store.Tx) error {
		if _, err := tx.Get(key); err == nil {
			return Refuse(Replayed, "this nonce has been used")
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
		// Counting by minute of expiry keeps the count's size fixed.
		counts, tally := map[int64]int{}, "count/"+party
		if data, err := tx.Get(tally); err == nil {
			if err := strict.Unmarshal(data, &counts); err != nil {
				return fmt.Errorf("%w: nonce count: %w", store.ErrDamaged, err)
			}
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
		maps.DeleteFunc(counts, func(minute int64, _ int) bool { return minute < now.Unix()/60 })
		counts[expires.Unix()/60]++
		var live int
		var last int64
		for minute, count := range counts {
			live, last = live+count, max(last, minute)
		}
		if live > quota {
			return &Busy{Why: fmt.Sprintf("over the limit of %d messages in date from one sender", quota), RetryAfter: time.Minute}
		}
		data, err := strict.Marshal(counts)
		if err != nil {
			return err
		}
		return errors.Join(
			tx.Put(tally, data, time.Unix(last*60, 0).Sub(now)+time.Minute+grace),
			tx.Put(key, []byte{1}, expires.Sub(now)+grace),
		)
	})
}
