package file_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/file"
)

func TestAFileIsCreatedOnceAndPrivately(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	path := filepath.Join(dir, "key")
	require.NoError(t, file.Create(path, []byte("first")))
	require.ErrorIs(t, file.Create(path, []byte("second")), fs.ErrExist)
	require.Error(t, file.Create(filepath.Join(path, "below"), nil))

	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "first", string(data))
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1, "no temporary file is left")
	for _, name := range []string{dir, path} {
		info, err := os.Stat(name)
		require.NoError(t, err)
		require.True(t, info.Mode().Perm()&0o077 == 0 || runtime.GOOS == "windows")
	}
}
