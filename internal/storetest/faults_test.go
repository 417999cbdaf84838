package storetest

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
)

func TestWrappedDBsKeepTheContracts(t *testing.T) {
	var f Faults
	DB(t, func(*testing.T) store.DB { return f.Wrap(memory.New()) })
	PodStore(t, func(*testing.T) store.PodStore { return store.Pod(f.Wrap(memory.New()), "stan") })
	require.False(t, f.Fired())
}

func TestAFaultHitsTheNthWriteOfAllItsDBs(t *testing.T) {
	for _, fault := range []Fault{{}, {After: true}, {Crash: true}, {After: true, Crash: true}} {
		var f Faults
		a, b := dbTest{t, f.Wrap(memory.New())}, dbTest{t, f.Wrap(memory.New())}
		a.put(0, "before")
		f.Inject(2, fault)

		// Neither of these is a write.
		require.NoError(t, a.update(func(store.Tx) error { return nil }))
		require.ErrorIs(t, a.update(func(tx store.Tx) error { return errors.Join(tx.Put("k", nil, 0), errTaken) }), errTaken)

		require.NoError(t, a.update(func(tx store.Tx) error { return tx.Delete("before") }))
		require.False(t, f.Fired())
		require.ErrorIs(t, b.update(claim("k", "")), ErrFault)
		require.True(t, f.Fired())
		require.Equal(t, 3, f.Writes())

		if fault.Crash {
			_, err := a.get("k")
			require.ErrorIs(t, err, ErrFault)
			require.ErrorIs(t, a.update(claim("k", "")), ErrFault)
			f.Recover()
		}
		require.NoError(t, a.update(claim("k", "")))
		require.Equal(t, fault.After, len(b.keys("", "")) == 1)
	}
}

func TestACallThatBeganBeforeACrashWritesNothingAfterIt(t *testing.T) {
	var f Faults
	a, b := dbTest{t, f.Wrap(memory.New())}, dbTest{t, f.Wrap(memory.New())}
	f.Inject(1, Fault{Crash: true})
	require.ErrorIs(t, a.update(func(tx store.Tx) error {
		require.ErrorIs(t, b.update(claim("k", "")), ErrFault)
		f.Recover()
		return tx.Put("k", nil, 0)
	}), ErrFault)
	require.Empty(t, a.keys("", ""))
}

func TestAFullDiskRefusesWritesAlone(t *testing.T) {
	var f Faults
	d := dbTest{t, f.Wrap(memory.New())}
	f.RefuseWrites()
	for range 2 {
		require.ErrorIs(t, d.update(claim("k", "")), ErrFault)
	}
	require.Empty(t, d.keys("", ""))
	f.Recover()
	require.NoError(t, d.update(claim("k", "")))
}

// retrying runs each function twice, and discards the first run.
type retrying struct{ store.DB }

func (r retrying) Update(ctx context.Context, partition string, fn func(store.Tx) error) error {
	_ = r.DB.Update(ctx, partition, func(tx store.Tx) error { return errors.Join(fn(tx), errTaken) })
	return r.DB.Update(ctx, partition, fn)
}

func TestARetriedWriteCountsOnce(t *testing.T) {
	var f Faults
	DB(t, func(*testing.T) store.DB { return retrying{memory.New()} })
	dbTest{t, f.Wrap(retrying{memory.New()})}.put(0, "k")
	require.Equal(t, 1, f.Writes())
}
