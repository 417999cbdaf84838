package memory

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/storetest"
	"github.com/lake-go/lake/store"
)

func TestContract(t *testing.T) {
	storetest.DB(t, func(*testing.T) store.DB { return New() })
}

func TestPodContract(t *testing.T) {
	storetest.PodStore(t, func(*testing.T) store.PodStore { return store.Pod(New(), "stan") })
}

func TestExpiredKeysAreFreedByWritesAndBySweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := New()
		put := func(partition string, ttl time.Duration) {
			require.NoError(t, db.Update(t.Context(), partition, func(tx store.Tx) error { return tx.Put("k", nil, ttl) }))
		}
		for i := range 2000 {
			put(strconv.Itoa(i), time.Minute)
		}
		put("0", time.Hour)
		time.Sleep(time.Minute)

		put("kept", 0)
		require.Len(t, db.partitions, 2001-sweepPerWrite)

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, db.Sweep(ctx), context.Canceled)
		require.NoError(t, db.Sweep(t.Context()))
		require.Len(t, db.partitions, 2)

		time.Sleep(time.Hour)
		require.NoError(t, db.Sweep(t.Context()))
		require.Len(t, db.partitions, 1)
		require.Nil(t, db.expiring)
	})
}
