package bolt

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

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
