package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/lake-go/lake/store"
)

// refused checks that Open fails, twice over, and leaves the file as it was.
func refused(t *testing.T, path string, want error, cause string) {
	t.Helper()
	before, err := os.ReadFile(path)
	require.NoError(t, err)
	for range 2 {
		_, err = Open(path)
		require.ErrorIs(t, err, want)
		require.ErrorContains(t, err, cause)
	}
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.Equal(before, after), "the file was changed")
}

func TestOpenRefusesWhatIsNotAFreeFile(t *testing.T) {
	db := fresh(t)
	path := db.file.Path()
	for path, cause := range map[string]string{path: "locked", filepath.Dir(path): "not a regular file", "": "path is empty"} {
		_, err := Open(path)
		require.ErrorContains(t, err, cause)
		require.NotErrorIs(t, err, store.ErrDamaged)
	}
	require.NoError(t, put(t, db, "p", "k", nil, 0))
}

func TestOpenRefusesAnotherLayoutUntouched(t *testing.T) {
	mark := func(value string) func(*bbolt.Tx) error {
		return func(tx *bbolt.Tx) error { return tx.Bucket([]byte(lakeBucket)).Put([]byte(layoutKey), []byte(value)) }
	}
	drop := func(name string) func(*bbolt.Tx) error {
		return func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte(name)) }
	}
	for _, c := range []struct {
		change func(*bbolt.Tx) error
		want   error
		cause  string
	}{
		{mark("2"), store.ErrMismatch, "layout 2"},
		{drop(lakeBucket), store.ErrMismatch, "other program"},
		{mark("x"), store.ErrDamaged, "layout mark"},
		{drop(keysBucket), store.ErrDamaged, "keys bucket"},
	} {
		db := fresh(t)
		path := db.file.Path()
		require.NoError(t, errors.Join(db.file.Update(c.change), db.Close()))
		refused(t, path, c.want, c.cause)
	}
}

const sampleKeys = 60

func sampleKey(i int) string { return fmt.Sprintf("key-%03d", i) }

func sampleValue(i int) []byte {
	if i == 7 {
		return bytes.Repeat([]byte("large"), 1000)
	}
	return bytes.Repeat(fmt.Appendf(nil, "value-%03d", i), 20)
}

// sampleFile returns a store with branch pages, free pages and a large value.
func sampleFile(t testing.TB) []byte {
	db := fresh(t)
	require.NoError(t, db.Update(t.Context(), "p", func(tx store.Tx) (err error) {
		for i := range sampleKeys {
			err = errors.Join(err, tx.Put(sampleKey(i), sampleValue(i), 0))
		}
		return err
	}))
	return backUp(t, db)
}

func TestOpenRefusesACutOffFileUntouched(t *testing.T) {
	whole := sampleFile(t)
	refused(t, save(t, nil), store.ErrDamaged, "empty")
	refused(t, save(t, bytes.Repeat([]byte("text "), 9999)), store.ErrDamaged, "not a store")
	for n := 1; n < len(whole); n += 2048 {
		refused(t, save(t, whole[:n]), store.ErrDamaged, "cut short")
	}
	refused(t, save(t, whole[:len(whole)-1]), store.ErrDamaged, "cut short")
}

// rightOrDamaged checks that db gives no wrong answer, and returns whether it
// met damage.
func rightOrDamaged(t *testing.T, db *DB) (damaged bool) {
	t.Helper()
	sound := func(err error) bool {
		if err != nil {
			require.ErrorIs(t, err, store.ErrDamaged)
			damaged = true
		}
		return err == nil
	}
	for i := range sampleKeys {
		if value, err := get(t, db, "p", sampleKey(i)); sound(err) {
			require.Equal(t, sampleValue(i), value)
		}
	}
	n := 0
	if sound(db.View(t.Context(), "p", func(r store.Reader) error {
		for item, err := range r.Scan("", "") {
			if err != nil {
				return err
			}
			require.Equal(t, store.Item{Key: sampleKey(n), Value: sampleValue(n)}, item)
			n++
		}
		return nil
	})) {
		require.Equal(t, sampleKeys, n)
	}
	sound(put(t, db, "p", sampleKey(7), nil, 0))
	return damaged
}

// corrupt changes one byte of a closed file, and reports whether that was noticed.
func corrupt(t *testing.T, whole []byte, at int, mask byte) bool {
	data := bytes.Clone(whole)
	data[at] ^= mask
	db, err := Open(save(t, data))
	if err != nil {
		require.True(t, errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrMismatch), "byte %d: %v", at, err)
		return true
	}
	defer db.Close()
	return rightOrDamaged(t, db)
}

func TestADamagedKeyIsNeverAnAbsentOne(t *testing.T) {
	whole := sampleFile(t)
	for i := 0; i < sampleKeys; i += 3 {
		at := bytes.Index(whole, []byte(sampleKey(i)))
		require.True(t, corrupt(t, whole, at+i%7, 1<<(i%8)), "key %d", i)
	}
	require.True(t, corrupt(t, whole, bytes.Index(whole, sampleValue(1)), 1))
	require.True(t, corrupt(t, whole, bytes.Index(whole, sampleValue(7)), 1))
}

func FuzzCorruption(f *testing.F) {
	whole, size := sampleFile(f), os.Getpagesize()
	for page := range len(whole) / size {
		for _, at := range []int{0, 8, 10, 15, 16, 24, 28} {
			f.Add(uint16(page), uint16(at), byte(1))
		}
	}
	f.Fuzz(func(t *testing.T, page, at uint16, mask byte) {
		corrupt(t, whole, (int(page)*size+int(at)%size)%len(whole), mask)
	})
}

func TestDamageToAnOpenFileIsAnError(t *testing.T) {
	whole, size := sampleFile(t), os.Getpagesize()
	noise := make([]byte, len(whole))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for name, from := range map[string]int{"pages": 2 * size, "header": 0} {
		t.Run(name, func(t *testing.T) {
			db := openAt(t, save(t, whole))
			file, err := os.OpenFile(db.file.Path(), os.O_WRONLY, 0)
			require.NoError(t, err)
			_, err = file.WriteAt(noise[from:], int64(from))
			require.NoError(t, errors.Join(err, file.Close()))
			require.True(t, rightOrDamaged(t, db))
		})
	}
}
