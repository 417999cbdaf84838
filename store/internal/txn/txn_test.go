package txn_test

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/internal/txn"
)

// empty is a snapshot with no keys, or one that is down.
type empty struct{ outage error }

func (e empty) Get(string) ([]byte, error) {
	if e.outage != nil {
		return nil, e.outage
	}
	return nil, store.ErrNotFound
}

func (e empty) Range(string, string, func(store.Item) bool) error { return e.outage }

func TestStackedWritesReadLikeOneMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(n int) (s string) {
		for range n {
			s += string(rune('a' + random.IntN(3)))
		}
		return s
	}
	model, base := map[string]string{}, txn.Snapshot(empty{})
	for range 20 {
		writes, err := txn.Update(base, func(tx store.Tx) error {
			for range 40 {
				key, value := word(1+random.IntN(3)), word(random.IntN(3))
				if random.IntN(3) == 0 {
					delete(model, key)
					require.NoError(t, tx.Delete(key))
				} else {
					model[key] = value
					require.NoError(t, tx.Put(key, []byte(value), 0))
				}
				prefix, after, limit := word(random.IntN(2)), word(random.IntN(3)), 1+random.IntN(20)
				var want, got []string
				for _, key := range slices.Sorted(maps.Keys(model)) {
					if strings.HasPrefix(key, prefix) && key > after && len(want) < limit {
						want = append(want, key+"="+model[key])
					}
				}
				for item, err := range tx.Scan(prefix, after) {
					require.NoError(t, err)
					if got = append(got, item.Key+"="+string(item.Value)); len(got) == limit {
						break
					}
				}
				require.Equal(t, want, got)
			}
			return nil
		})
		require.NoError(t, err)
		base = txn.Overlay{Base: base, Writes: writes}
	}
}

func TestAnIgnoredOutageCommitsNothing(t *testing.T) {
	down := empty{errors.New("down")}
	for name, read := range map[string]func(store.Reader){
		"Get":  func(r store.Reader) { _, _ = r.Get("a") },
		"Scan": func(r store.Reader) { r.Scan("", "")(func(store.Item, error) bool { return true }) },
	} {
		writes, err := txn.Update(down, func(tx store.Tx) error {
			require.NoError(t, tx.Put("b", nil, 0))
			read(tx)
			return nil
		})
		require.ErrorIs(t, err, down.outage, name)
		require.Nil(t, writes)
		require.ErrorIs(t, txn.View(down, func(r store.Reader) error { read(r); return nil }), down.outage, name)
	}
}

func TestATransactionIsUselessOnceItEnds(t *testing.T) {
	var kept store.Tx
	_, err := txn.Update(empty{}, func(tx store.Tx) error { kept = tx; return nil })
	require.NoError(t, err)
	_, err = kept.Get("a")
	errs := []error{err, kept.Put("a", nil, 0), kept.Delete("a")}
	for _, err := range kept.Scan("", "") {
		errs = append(errs, err)
	}
	require.Len(t, errs, 4)
	for _, err := range errs {
		require.ErrorContains(t, err, "has ended")
	}
}

func TestAWaiterCanGiveUpWithoutLosingTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks txn.Locks
		require.NoError(t, locks.Lock(t.Context(), "a"))
		impatient, cancel := context.WithCancel(t.Context())
		results := make(chan error, 2)
		for _, ctx := range []context.Context{impatient, t.Context()} {
			go func() { results <- locks.Lock(ctx, "a") }()
		}
		synctest.Wait()
		cancel()
		require.ErrorIs(t, <-results, context.Canceled)
		synctest.Wait()
		require.Empty(t, results)
		locks.Unlock("a")
		require.NoError(t, <-results)
		locks.Unlock("a")
		require.NoError(t, locks.Lock(t.Context(), "a"))
	})
}
