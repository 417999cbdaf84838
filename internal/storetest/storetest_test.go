package storetest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
)

// careless commits a transaction that failed.
type careless struct{ store.DB }

func (c careless) Update(ctx context.Context, partition string, fn func(store.Tx) error) (err error) {
	failed := c.DB.Update(ctx, partition, func(tx store.Tx) error {
		err = fn(tx)
		return nil
	})
	return errors.Join(err, failed)
}

// racy checks and then writes, with a round trip in between.
type racy struct{ store.PodStore }

func (r racy) Create(ctx context.Context, path string, data []byte) error {
	if _, err := r.Stat(ctx, path); err == nil {
		return store.ErrConflict
	}
	<-time.After(5 * time.Millisecond)
	if err := r.PodStore.Create(ctx, path, data); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// The suites must fail, so they run in a process of their own.
func TestTheSuitesCatchABrokenBackEnd(t *testing.T) {
	if os.Getenv("LAKE_BROKEN_STORE") != "" {
		DB(t, func(*testing.T) store.DB { return careless{memory.New()} })
		PodStore(t, func(*testing.T) store.PodStore { return racy{store.Pod(memory.New(), "stan")} })
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "LAKE_BROKEN_STORE=1")
	out, err := cmd.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "FAIL: "+t.Name()+"/a_failed_transaction_writes_nothing")
	require.Contains(t, string(out), "FAIL: "+t.Name()+"/one_racer_creates")
}
