//go:build linux || darwin

package bolt

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/store"
)

func TestANewStoreIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	path := openAt(t, filepath.Join(dir, "lake.db")).file.Path()
	for path, want := range map[string]fs.FileMode{path: 0o600, dir: 0o700, filepath.Dir(dir): 0o700} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, want, info.Mode().Perm(), path)
	}
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 1)
}

func TestAFileCutShortWhileOpenIsAnError(t *testing.T) {
	whole := sampleFile(t)
	for _, size := range []int{0, 2 * os.Getpagesize(), len(whole) / 2} {
		db := openAt(t, save(t, whole))
		require.NoError(t, os.Truncate(db.file.Path(), int64(size)))
		require.True(t, rightOrDamaged(t, db))
	}
}

// A limit on the size of this process's files stands in for a full disk.
func TestAFullDiskIsAnErrorAndThenRecovers(t *testing.T) {
	db := fresh(t)
	path := db.file.Path()
	var roomy syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	makeRoom := func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy)) }
	defer makeRoom()
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 << 20, Max: roomy.Max}))

	value, n := make([]byte, 200_000), 0
	for ; put(t, db, "p", fmt.Sprint(n), value, 0) == nil; n++ {
		require.Less(t, n, 20)
	}
	require.ErrorContains(t, put(t, db, "p", fmt.Sprint(n), value, 0), "file too large")
	_, err := get(t, db, "p", fmt.Sprint(n))
	require.ErrorIs(t, err, store.ErrNotFound)

	makeRoom()
	require.NoError(t, put(t, db, "p", fmt.Sprint(n), value, 0))
	require.NoError(t, db.Close())
	db = openAt(t, path)
	for i := range n + 1 {
		_, err := get(t, db, "p", fmt.Sprint(i))
		require.NoError(t, err)
	}
}
