// Package txn is the half of a transaction that every back end shares: it
// checks keys, holds writes back until the commit, and shows them to reads.
package txn

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/internal/names"
	"github.com/lake-go/lake/store/internal/tree"
)

var errEnded = errors.New("the transaction has ended")

// A Snapshot is a back end's view of one partition. It hides expired keys, and
// returns values that belong to the caller.
type Snapshot interface {
	// Get returns the value of key, or store.ErrNotFound.
	Get(key string) ([]byte, error)
	// Range calls yield, until it returns false, on each key that has the
	// prefix and is not less than from. From is never less than prefix.
	Range(prefix, from string, yield func(store.Item) bool) error
}

// A Write sets a key, or deletes it when Value is nil.
type Write struct {
	Value []byte
	TTL   time.Duration
}

// Writes are the writes of one transaction, by key; nil when there are none.
type Writes = *tree.Map[Write]

// Expiry returns when the key expires, in Unix nanoseconds, or 0 for never.
func (w Write) Expiry(now int64) int64 {
	if w.TTL == 0 {
		return 0
	}
	return now + min(int64(w.TTL), math.MaxInt64-now)
}

// Begin returns the reason, if any, that a transaction cannot start.
func Begin(ctx context.Context, partition string) error {
	if err := names.Key("partition", partition); err != nil {
		return err
	}
	return ctx.Err()
}

// View runs fn on s.
func View(s Snapshot, fn func(store.Reader) error) error {
	r := &reader{Overlay: Overlay{Base: s}}
	defer r.end()
	if err := fn(r); err != nil {
		return err
	}
	return r.failed
}

// Update runs fn on s, and returns the writes to commit.
func Update(s Snapshot, fn func(store.Tx) error) (Writes, error) {
	t := &tx{reader{Overlay: Overlay{Base: s}}}
	defer t.end()
	if err := fn(t); err != nil {
		return nil, err
	}
	if t.failed != nil {
		return nil, t.failed
	}
	return t.Writes, nil
}

type reader struct {
	Overlay
	// failed outlasts the read that set it, so that a function which mistook
	// an outage for an absent key commits nothing.
	failed error
}

func (r *reader) end() { r.failed = errEnded }

func (r *reader) check(key string) error {
	if r.failed != nil {
		return r.failed
	}
	return names.Key("key", key)
}

func (r *reader) Get(key string) ([]byte, error) {
	if err := r.check(key); err != nil {
		return nil, err
	}
	value, err := r.Overlay.Get(key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		r.failed = err
	}
	return value, err
}

func (r *reader) Scan(prefix, after string) iter.Seq2[store.Item, error] {
	return func(yield func(store.Item, error) bool) {
		if r.failed != nil {
			yield(store.Item{}, r.failed)
			return
		}
		from := prefix
		if after >= prefix {
			from = after + "\x00"
		}
		open := true
		err := r.Range(prefix, from, func(item store.Item) bool {
			open = yield(item, nil)
			return open
		})
		if err != nil {
			r.failed = err
			if open {
				yield(store.Item{}, err)
			}
		}
	}
}

type tx struct{ reader }

func (t *tx) Put(key string, value []byte, ttl time.Duration) error {
	if err := t.check(key); err != nil {
		return err
	}
	if ttl < 0 {
		return fmt.Errorf("invalid ttl %v: it is negative", ttl)
	}
	t.Writes = t.Writes.With(key, Write{Value: Clone(value), TTL: ttl})
	return nil
}

func (t *tx) Delete(key string) error {
	if err := t.check(key); err != nil {
		return err
	}
	t.Writes = t.Writes.With(key, Write{})
	return nil
}

// Clone copies a value. The copy is never nil.
func Clone(value []byte) []byte { return append([]byte{}, value...) }
