package kv_test

import (
	"errors"
	"iter"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/kv"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
)

func TestValuesAreKeptAsJSONAndDamageIsNamed(t *testing.T) {
	require.NoError(t, memory.New().Update(t.Context(), "p", func(tx store.Tx) error {
		for key, n := range map[string]int{"n/a": 1, "n/b": 2, "other": 3} {
			require.NoError(t, kv.Put(tx, key, n, 0))
		}
		require.ErrorContains(t, kv.Put(tx, "n/c", math.NaN(), 0), "NaN")
		var n int
		for key, want := range map[string]bool{"n/b": true, "n/c": false} {
			found, err := kv.Get(tx, key, &n)
			require.NoError(t, err)
			require.Equal(t, want, found)
		}
		require.Equal(t, 2, n)
		all := map[string]int{}
		require.NoError(t, kv.Each(tx, "n/", func(name string, n int) { all[name] = n }))
		require.Equal(t, map[string]int{"a": 1, "b": 2}, all)

		require.NoError(t, tx.Put("n/b", []byte("{"), 0))
		_, err := kv.Get(tx, "n/b", &n)
		require.ErrorIs(t, err, store.ErrDamaged)
		require.ErrorContains(t, err, "n/b")
		require.ErrorIs(t, kv.Each(tx, "n/", func(string, int) {}), store.ErrDamaged)
		return nil
	}))
}

var errDown = errors.New("the disk is down")

type down struct{ store.Reader }

func (down) Get(string) ([]byte, error) { return nil, errDown }

func (down) Scan(string, string) iter.Seq2[store.Item, error] {
	return func(yield func(store.Item, error) bool) { yield(store.Item{}, errDown) }
}

func TestAFailedReadIsNotAMissingValue(t *testing.T) {
	_, err := kv.Get(down{}, "k", new(int))
	require.ErrorIs(t, err, errDown)
	require.ErrorIs(t, kv.Each(down{}, "k", func(string, int) {}), errDown)
}
