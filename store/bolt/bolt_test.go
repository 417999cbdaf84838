package bolt

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"github.com/lake-go/lake/internal/storetest"
	"github.com/lake-go/lake/store"
)

func openAt(t testing.TB, path string) *DB {
	t.Helper()
	db, err := Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func fresh(t testing.TB) *DB { return openAt(t, filepath.Join(t.TempDir(), "lake.db")) }

func TestContract(t *testing.T) {
	storetest.DB(t, func(t *testing.T) store.DB { return fresh(t) })
}

func TestPodContract(t *testing.T) {
	storetest.PodStore(t, func(t *testing.T) store.PodStore { return store.Pod(fresh(t), "stan") })
}

func put(t testing.TB, db *DB, partition, key string, value []byte, ttl time.Duration) error {
	return db.Update(t.Context(), partition, func(tx store.Tx) error { return tx.Put(key, value, ttl) })
}

func get(t testing.TB, db *DB, partition, key string) (value []byte, err error) {
	err = db.View(t.Context(), partition, func(r store.Reader) (err error) {
		value, err = r.Get(key)
		return err
	})
	return value, err
}

// save writes data to a new file, and returns its path.
func save(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "copy.db")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

var update = flag.Bool("update", false, "write the fixture of the current layout")

func TestAFileOfThisReleaseOpensWhole(t *testing.T) {
	const fixture = "testdata/layout-1.db"
	if *update {
		db := fresh(t)
		storetest.WriteSample(t, db)
		require.NoError(t, os.WriteFile(fixture, backUp(t, db), 0o644))
	}
	data, err := os.ReadFile(fixture)
	require.NoError(t, err)
	storetest.CheckSample(t, openAt(t, save(t, data)))
}

func TestAnUpdateThatWritesNothingCommitsNothing(t *testing.T) {
	db := fresh(t)
	before := commits(t, db)
	require.NoError(t, db.Update(t.Context(), "p", func(store.Tx) error { return nil }))
	require.ErrorIs(t, db.Update(t.Context(), "p", func(tx store.Tx) error { return errors.Join(tx.Put("k", nil, 0), io.EOF) }), io.EOF)
	require.NoError(t, db.Sweep(t.Context()))
	require.Equal(t, before, commits(t, db))
}

func TestExpiredKeysAreRemovedByWritesAndBySweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := fresh(t)
		stored := func() (sizes [3]int) {
			require.NoError(t, db.file.View(func(tx *bbolt.Tx) error {
				for i, name := range []string{keysBucket, expiryBucket, largeBucket} {
					require.NoError(t, tx.Bucket([]byte(name)).ForEach(func(_, _ []byte) error { sizes[i]++; return nil }))
				}
				return nil
			}))
			return sizes
		}
		require.NoError(t, db.Update(t.Context(), "nonces", func(tx store.Tx) (err error) {
			for i := range 5000 {
				err = errors.Join(err, tx.Put(fmt.Sprint(i), nil, time.Minute))
			}
			return err
		}))
		require.NoError(t, put(t, db, "nonces", "0", make([]byte, 2*maxInline), time.Hour))
		time.Sleep(time.Minute)

		require.NoError(t, put(t, db, "other", "kept", nil, 0))
		require.Equal(t, [3]int{5001 - sweepPerWrite, 5000 - sweepPerWrite, 1}, stored())
		require.NoError(t, db.Sweep(t.Context()))
		require.Equal(t, [3]int{2, 1, 1}, stored())
		time.Sleep(time.Hour)
		require.NoError(t, db.Sweep(t.Context()))
		require.Equal(t, [3]int{1, 0, 0}, stored())
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func backUp(t testing.TB, db *DB) (data []byte) {
	require.NoError(t, db.Backup(t.Context(), writerFunc(func(p []byte) (int, error) {
		data = append(data, p...)
		return len(p), nil
	})))
	return data
}

func TestABackupIsOneMomentAndHoldsUpNoWriter(t *testing.T) {
	db := fresh(t)
	storetest.WriteSample(t, db)
	var data []byte
	erase := sync.OnceFunc(func() {
		require.NoError(t, store.Erase(t.Context(), store.Pod(db, "stan")))
		for range 4 {
			require.NoError(t, put(t, db, "p", "k", make([]byte, 10_000), 0))
		}
	})
	require.NoError(t, db.Backup(t.Context(), writerFunc(func(p []byte) (int, error) {
		erase()
		data = append(data, p...)
		return len(p), nil
	})))
	storetest.CheckSample(t, openAt(t, save(t, data)))
}

func TestABackupStopsWithItsContextOrItsWriter(t *testing.T) {
	db := fresh(t)
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, db.Backup(ctx, writerFunc(func([]byte) (int, error) { return 0, io.ErrShortWrite })), io.ErrShortWrite)
	require.ErrorIs(t, db.Backup(ctx, writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })), context.Canceled)
}

func TestCloseKeepsEveryAcknowledgedWrite(t *testing.T) {
	db := fresh(t)
	path, acknowledged := db.file.Path(), make(chan string, 100)
	var g errgroup.Group
	for writer := range 8 {
		g.Go(func() error {
			for i := 0; ; i++ {
				key := fmt.Sprint(writer, "/", i)
				if err := put(t, db, "p", key, nil, 0); err != nil {
					return err
				}
				acknowledged <- key
			}
		})
	}
	go func() {
		defer close(acknowledged)
		_ = g.Wait()
	}()
	var keys []string
	for key := range acknowledged {
		if keys = append(keys, key); len(keys) == 50 {
			require.NoError(t, db.Close())
		}
	}
	require.ErrorIs(t, g.Wait(), errClosed)
	_, err := get(t, db, "p", keys[0])
	require.ErrorIs(t, err, errClosed)
	require.ErrorIs(t, db.Sweep(t.Context()), errClosed)
	require.ErrorIs(t, db.Backup(t.Context(), io.Discard), errClosed)

	db = openAt(t, path)
	for _, key := range keys {
		_, err := get(t, db, "p", key)
		require.NoError(t, err)
	}
}
