package store_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/storetest"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
)

func set(t *testing.T, db store.DB, partition, key, value string) {
	t.Helper()
	require.NoError(t, db.Update(t.Context(), partition, func(tx store.Tx) error { return tx.Put(key, []byte(value), 0) }))
}

// contents returns all that a partition holds.
func contents(t *testing.T, db store.DB, partition string) map[string]string {
	t.Helper()
	all := map[string]string{}
	require.NoError(t, db.View(t.Context(), partition, func(r store.Reader) error {
		for item, err := range r.Scan("", "") {
			require.NoError(t, err)
			all[item.Key] = string(item.Value)
		}
		return nil
	}))
	return all
}

func TestCheckWritesOnce(t *testing.T) {
	var faults storetest.Faults
	db := faults.Wrap(memory.New())
	for range 3 {
		require.NoError(t, store.Check(t.Context(), db, false))
	}
	require.Equal(t, 1, faults.Writes())
}

func TestCheckRefusesAnotherFormatOrModeUntouched(t *testing.T) {
	for _, c := range []struct {
		mark    string
		sandbox bool
		want    error
		cause   string
	}{
		{"1 sandbox", false, store.ErrMismatch, "a sandbox store, opened in production mode"},
		{"1 production", true, store.ErrMismatch, "a production store, opened in sandbox mode"},
		{"2 anything at all", true, store.ErrMismatch, "format 2"},
		{"1", true, store.ErrDamaged, "format mark"},
		{"", true, store.ErrDamaged, "format mark"},
	} {
		db := memory.New()
		set(t, db, "store", "format", c.mark)
		err := store.Check(t.Context(), db, c.sandbox)
		require.ErrorIs(t, err, c.want)
		require.ErrorContains(t, err, c.cause)
		require.Equal(t, map[string]string{"format": c.mark}, contents(t, db, "store"))
	}
}

// lateUpdates holds each Update back until all the racers have reached theirs.
type lateUpdates struct {
	store.DB
	racers *sync.WaitGroup
}

func (l lateUpdates) Update(ctx context.Context, partition string, fn func(store.Tx) error) error {
	l.racers.Done()
	l.racers.Wait()
	return l.DB.Update(ctx, partition, fn)
}

func TestOfTwoModesRacingForANewStoreOneWins(t *testing.T) {
	db, errs := lateUpdates{memory.New(), new(sync.WaitGroup)}, make(chan error)
	db.racers.Add(2)
	for _, sandbox := range []bool{true, false} {
		go func() { errs <- store.Check(t.Context(), db, sandbox) }()
	}
	won, lost := <-errs, <-errs
	if won != nil {
		won, lost = lost, won
	}
	require.NoError(t, won)
	require.ErrorIs(t, lost, store.ErrMismatch)
}

func TestALargeResourceIsOneWriteAndLeavesNothingBehind(t *testing.T) {
	var faults storetest.Faults
	ctx, db := t.Context(), faults.Wrap(memory.New())
	pod, large := store.Pod(db, "stan"), make([]byte, 1<<20)

	require.NoError(t, pod.Create(ctx, "a", large))
	require.NoError(t, pod.Create(ctx, "b", large))
	require.Equal(t, 2, faults.Writes())
	require.Less(t, len(contents(t, db, "pod/stan")["r/a"]), 100, "what Stat and List read")

	version, err := pod.Stat(ctx, "a")
	require.NoError(t, err)
	require.NoError(t, pod.Replace(ctx, "a", nil, version))
	require.NoError(t, pod.Delete(ctx, "b"))
	require.Len(t, contents(t, db, "pod/stan"), 1)
}

func TestADamagedResourceIsNotAMissingOne(t *testing.T) {
	db := memory.New()
	pod := store.Pod(db, "stan")
	for _, head := range []string{"", "i", "x0123456789abcdef", "s0123456789abcdef"} {
		set(t, db, "pod/stan", "r/a", head)
		_, _, err := pod.Get(t.Context(), "a")
		require.ErrorIs(t, err, store.ErrDamaged)
		require.NotErrorIs(t, err, store.ErrNotFound)
		require.Error(t, pod.Create(t.Context(), "a", nil))
	}
}

func TestPathLimit(t *testing.T) {
	pod := store.Pod(memory.New(), "stan")
	require.NoError(t, pod.Create(t.Context(), strings.Repeat("a", 1000), make([]byte, 10_000)))
	for _, n := range []int{1001, 10_000} {
		require.ErrorContains(t, pod.Create(t.Context(), strings.Repeat("a", n), nil), "the limit is 1000")
	}
}

func TestCheckPathKeepsAPathInItsPod(t *testing.T) {
	require.NoError(t, store.CheckPath("audit/7.json"))
	require.ErrorContains(t, store.CheckPath("audit/../../x"), "starts with '.'")
}
