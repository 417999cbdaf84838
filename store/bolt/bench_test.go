package bolt

import (
	"crypto/rand"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"github.com/lake-go/lake/store"
)

// BenchmarkStudy makes the writes of a study, 64 houses at a time. One
// operation is one house: 25 writes in five passes over all the houses.
func BenchmarkStudy(b *testing.B) {
	db, ctx := fresh(b), b.Context()
	small, document, record := make([]byte, 200), make([]byte, 1500), make([]byte, 6000)
	nonce := func(partition string) error {
		key := rand.Text()
		return db.Update(ctx, partition, func(tx store.Tx) error {
			_, _ = tx.Get(key)
			return tx.Put(key, nil, 10*time.Minute)
		})
	}
	for pass := range 5 {
		var g errgroup.Group
		g.SetLimit(64)
		for house := range b.N {
			pod := store.Pod(db, fmt.Sprint("house-", house))
			g.Go(func() error {
				g := []error{
					nonce(fmt.Sprintf("nonces/%043d", house*7919%100003)),
					pod.Create(ctx, fmt.Sprintf("journal/%012d.json", pass), document),
					pod.Create(ctx, fmt.Sprintf("folder%d/%s.json", pass, rand.Text()), [][]byte{record, document, small}[min(pass, 1+pass%2)]),
					nonce("nonces/visitor"),
					db.Update(ctx, "mission", func(tx store.Tx) error { return tx.Put(fmt.Sprint("house/", house), small, 0) }),
				}
				for _, err := range g {
					if err != nil {
						return err
					}
				}
				return nil
			})
		}
		require.NoError(b, g.Wait())
	}
	info, err := os.Stat(db.file.Path())
	require.NoError(b, err)
	writes := float64(25 * b.N)
	b.ReportMetric(writes/b.Elapsed().Seconds(), "writes/s")
	b.ReportMetric(writes/float64(commits(b, db)), "writes/commit")
	b.ReportMetric(float64(info.Size())/float64(b.N), "file-B/op")
}

// BenchmarkWrite compares group commit with one bbolt transaction for each write.
func BenchmarkWrite(b *testing.B) {
	value := make([]byte, 1024)
	for _, writers := range []int{1, 64} {
		run := func(name string, write func(*DB, string) error) {
			b.Run(fmt.Sprintf("%s/writers=%d", name, writers), func(b *testing.B) {
				db := fresh(b)
				var g errgroup.Group
				g.SetLimit(writers)
				for b.Loop() {
					g.Go(func() error { return write(db, rand.Text()) })
				}
				require.NoError(b, g.Wait())
			})
		}
		run("bbolt", func(db *DB, name string) error {
			return db.file.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte(keysBucket)).Put([]byte(name), value) })
		})
		run("grouped", func(db *DB, name string) error {
			return db.Update(b.Context(), name, func(tx store.Tx) error { return tx.Put("key", value, 0) })
		})
	}
}

// commits returns the number of bbolt's last transaction.
func commits(t testing.TB, db *DB) (id int) {
	require.NoError(t, db.file.View(func(tx *bbolt.Tx) error {
		id = tx.ID()
		return nil
	}))
	return id
}
