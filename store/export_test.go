package store_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/storetest"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
)

var update = flag.Bool("update", false, "write the fixture of the current export format")

const fixture = "testdata/export-1.tar"

// foreign hides that a pod has transactions.
type foreign struct{ store.PodStore }

func emptyPod() store.PodStore { return store.Pod(memory.New(), "stan") }

func exportOf(t testing.TB, pod store.PodStore) []byte {
	t.Helper()
	var b bytes.Buffer
	require.NoError(t, store.Export(t.Context(), pod, &b))
	return b.Bytes()
}

func sample(t testing.TB) []byte {
	data, err := os.ReadFile(fixture)
	require.NoError(t, err)
	return data
}

func listing(t testing.TB, pod store.PodStore) []string {
	t.Helper()
	paths, err := pod.List(t.Context(), "")
	require.NoError(t, err)
	return paths
}

func TestAnExportOfThisReleaseOpensWhole(t *testing.T) {
	if *update {
		db := memory.New()
		storetest.WriteSample(t, db)
		require.NoError(t, os.WriteFile(fixture, exportOf(t, store.Pod(db, "stan")), 0o644))
	}
	pod := emptyPod()
	require.NoError(t, store.Import(t.Context(), pod, iotest.OneByteReader(bytes.NewReader(sample(t)))))
	storetest.CheckSamplePod(t, pod)
	require.True(t, bytes.Equal(sample(t), exportOf(t, pod)), "the format has changed")
}

func TestTheLongestPathAndAnEmptyPodSurvive(t *testing.T) {
	from, to := emptyPod(), emptyPod()
	require.NoError(t, store.Import(t.Context(), to, bytes.NewReader(exportOf(t, from))))
	require.NoError(t, from.Create(t.Context(), strings.Repeat("a", 1000), nil))
	require.NoError(t, store.Import(t.Context(), to, bytes.NewReader(exportOf(t, from))))
	require.Equal(t, listing(t, from), listing(t, to))
}

func TestACutOffExportWritesNothing(t *testing.T) {
	whole, pod := sample(t), foreign{emptyPod()}
	for n := range whole {
		if n%512 > 1 && n%512 < 511 && n%61 != 0 {
			continue
		}
		err := store.Import(t.Context(), pod, bytes.NewReader(whole[:n]))
		require.ErrorIs(t, err, store.ErrDamaged, "at %d", n)
		require.ErrorContains(t, err, "cut off")
	}
	require.Empty(t, listing(t, pod))
}

type entry struct {
	tar.Header
	data string
}

// repack returns the sample after an edit of its entries.
func repack(t *testing.T, edit func([]entry) []entry) io.Reader {
	var entries []entry
	for r := tar.NewReader(bytes.NewReader(sample(t))); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		data, err := io.ReadAll(r)
		require.NoError(t, err)
		entries = append(entries, entry{*h, string(data)})
	}
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, e := range edit(entries) {
		e.Size = int64(len(e.data))
		require.NoError(t, w.WriteHeader(&e.Header))
		_, err := io.WriteString(w, e.data)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return &b
}

func TestAnAlteredExportWritesNothing(t *testing.T) {
	type edit = func([]entry) []entry
	add := func(h tar.Header) edit { return func(e []entry) []entry { return append(e, entry{Header: h}) } }
	drop := func(i int) edit { return func(e []entry) []entry { return slices.Delete(e, i, i+1) } }
	change := func(i int, data string) edit { return func(e []entry) []entry { e[i].data = data; return e } }
	for cause, edit := range map[string]edit{
		"does not match its digest":             change(4, `{"n":9}`),
		"format mark":                           change(0, "other 1\n"),
		"has no FORMAT":                         drop(0),
		`lacks "pod/journal/000000000002.json"`: drop(4),
		"has no SHA256SUMS":                     drop(5),
		"which its manifest does not list":      add(tar.Header{Name: "pod/extra"}),
		"twice":                                 add(tar.Header{Name: "pod/records/empty"}),
		`invalid path "../keeper/a"`:            add(tar.Header{Name: "pod/../keeper/a"}),
		`invalid path "journal/.acl"`:           add(tar.Header{Name: "pod/journal/.acl"}),
		`unknown entry "/elsewhere\x1b[2J"`:     add(tar.Header{Name: "/elsewhere\x1b[2J"}),
		`"pod/link" that is not a plain file`:   add(tar.Header{Name: "pod/link", Typeflag: tar.TypeSymlink, Linkname: "a"}),
	} {
		pod := foreign{emptyPod()}
		err := store.Import(t.Context(), pod, repack(t, edit))
		require.ErrorIs(t, err, store.ErrDamaged, cause)
		require.ErrorContains(t, err, cause)
		require.Empty(t, listing(t, pod))
	}
	err := store.Import(t.Context(), emptyPod(), repack(t, change(0, "lake-pod 2\n")))
	require.ErrorIs(t, err, store.ErrMismatch)
	require.ErrorContains(t, err, "format 2")
	require.ErrorContains(t, store.Import(t.Context(), emptyPod(), strings.NewReader(strings.Repeat("text ", 999))), "not an uncompressed tar")
}

func TestAnExportThatWasUnpackedAndPackedAgainStillOpens(t *testing.T) {
	pod := emptyPod()
	require.NoError(t, store.Import(t.Context(), pod, repack(t, func(entries []entry) []entry {
		entries = append(entries, entry{Header: tar.Header{Name: "pod/", Typeflag: tar.TypeDir}})
		slices.Reverse(entries)
		for i := range entries {
			entries[i].Name = "./" + entries[i].Name
		}
		return entries
	})))
	storetest.CheckSamplePod(t, pod)
}

func TestImportLimit(t *testing.T) {
	ctx, size := t.Context(), int64(len(sample(t)))
	require.NoError(t, store.ImportLimit(ctx, emptyPod(), bytes.NewReader(sample(t)), size))
	for _, limit := range []int64{size - 1, size / 10} {
		err := store.ImportLimit(ctx, emptyPod(), bytes.NewReader(sample(t)), limit)
		require.ErrorContains(t, err, fmt.Sprintf("over the limit of %d bytes", limit))
	}
	// Ten times the default is refused from its header alone.
	var header bytes.Buffer
	require.NoError(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "pod/a", Size: 10 * 256 << 20}))
	require.ErrorContains(t, store.Import(ctx, emptyPod(), &header), "over the limit of 268435456 bytes")
}

func TestAFailedReadIsNotDamage(t *testing.T) {
	err := store.Import(t.Context(), emptyPod(), iotest.TimeoutReader(bytes.NewReader(sample(t))))
	require.ErrorIs(t, err, iotest.ErrTimeout)
	require.NotErrorIs(t, err, store.ErrDamaged)
}

func TestImportRefusesAPodInUse(t *testing.T) {
	for _, path := range []string{"other", "journal/000000000001.json"} {
		pod := foreign{emptyPod()}
		require.NoError(t, pod.Create(t.Context(), path, nil))
		err := store.Import(t.Context(), pod, bytes.NewReader(sample(t)))
		require.ErrorIs(t, err, store.ErrConflict)
		require.ErrorContains(t, err, "not empty")
		require.Equal(t, []string{path}, listing(t, pod))
	}
}

func TestAnInterruptedImportOrEraseIsSafeAndResumes(t *testing.T) {
	// Each state on the way is a prefix of this: no record without the whole
	// journal, and no entry without those after it.
	order := []string{"journal/000000000002.json", "journal/000000000001.json", "records/large", "records/empty"}
	for n := 1; n <= len(order); n++ {
		var faults storetest.Faults
		pod := foreign{store.Pod(faults.Wrap(memory.New()), "stan")}

		faults.Inject(n, storetest.Fault{After: true})
		require.ErrorIs(t, store.Import(t.Context(), pod, bytes.NewReader(sample(t))), storetest.ErrFault)
		require.ElementsMatch(t, order[:n], listing(t, pod))
		require.NoError(t, store.Import(t.Context(), pod, bytes.NewReader(sample(t))))
		storetest.CheckSamplePod(t, pod)

		faults.Inject(n, storetest.Fault{After: true})
		require.ErrorIs(t, store.Erase(t.Context(), pod), storetest.ErrFault)
		require.ElementsMatch(t, order[:len(order)-n], listing(t, pod))
		require.NoError(t, store.Erase(t.Context(), pod))
		require.Empty(t, listing(t, pod))
	}
}

func TestImportAndEraseAreOneTransactionOnADB(t *testing.T) {
	var faults storetest.Faults
	db := faults.Wrap(memory.New())
	for _, name := range []string{"stan", "stan2"} {
		require.NoError(t, store.Import(t.Context(), store.Pod(db, name), bytes.NewReader(sample(t))))
	}
	require.NoError(t, store.Erase(t.Context(), store.Pod(db, "stan")))
	require.Equal(t, 3, faults.Writes())
	require.Empty(t, contents(t, db, "pod/stan"))
	storetest.CheckSamplePod(t, store.Pod(db, "stan2"))
}

// busyPod gains two journal entries and a checkpoint during each listing, which
// misses the first entry, and loses the checkpoint before.
type busyPod struct {
	store.PodStore
	entries int
}

func journalEntry(n int) string { return fmt.Sprintf("journal/%012d.json", n) }

func (p *busyPod) List(ctx context.Context, dir string) ([]string, error) {
	p.entries += 2
	err := errors.Join(
		p.Create(ctx, journalEntry(p.entries-1), nil), p.Create(ctx, journalEntry(p.entries), nil),
		p.Create(ctx, fmt.Sprint("checkpoints/", p.entries), nil))
	paths, failed := p.PodStore.List(ctx, dir)
	err = errors.Join(err, failed, p.Delete(ctx, fmt.Sprint("checkpoints/", p.entries-2)))
	return slices.DeleteFunc(paths, func(path string) bool { return path == journalEntry(p.entries-1) }), err
}

func TestAnExportOfABusyPodHasAJournalWithoutGaps(t *testing.T) {
	busy, pod := &busyPod{PodStore: emptyPod()}, emptyPod()
	require.NoError(t, busy.Create(t.Context(), "checkpoints/0", nil))
	require.NoError(t, store.Import(t.Context(), pod, bytes.NewReader(exportOf(t, busy))))
	require.Equal(t, []string{"checkpoints/2", journalEntry(1), journalEntry(2), journalEntry(3), journalEntry(4)}, listing(t, pod))
}

func FuzzImport(f *testing.F) {
	small := emptyPod()
	require.NoError(f, small.Create(f.Context(), "a", []byte("b")))
	f.Add(exportOf(f, small))
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		pod := foreign{emptyPod()}
		if store.ImportLimit(t.Context(), pod, bytes.NewReader(data), 1<<20) != nil {
			require.Empty(t, listing(t, pod))
			return
		}
		for _, path := range listing(t, pod) {
			resource, _, err := pod.Get(t.Context(), path)
			require.NoError(t, err)
			require.Contains(t, string(data), fmt.Sprintf("%x  pod/%s\n", sha256.Sum256(resource), path))
		}
	})
}
