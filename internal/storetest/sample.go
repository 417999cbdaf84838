package storetest

import (
	"errors"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/lake-go/lake/store"
)

// The sample is what the fixtures of each released format hold. It uses every
// way of storing a value, and must not change.
func samplePod() map[string][]byte {
	return map[string][]byte{
		"journal/000000000001.json": numbered(1),
		"journal/000000000002.json": numbered(2),
		"records/empty":             {},
		"records/large":             pattern(5000),
	}
}

// WriteSample fills an empty DB with the sample.
func WriteSample(t *testing.T, db store.DB) {
	t.Helper()
	must(t, store.Check(t.Context(), db, true))
	for path, data := range samplePod() {
		must(t, store.Pod(db, "stan").Create(t.Context(), path, data))
	}
	must(t, db.Update(t.Context(), partition, func(tx store.Tx) error {
		return errors.Join(tx.Put("expired", nil, time.Nanosecond), tx.Put("lasting", []byte("é"), math.MaxInt64))
	}))
}

// CheckSample checks that a DB holds the whole sample, and can still be written.
func CheckSample(t *testing.T, db store.DB) {
	t.Helper()
	wantError(t, "a sandbox's store in production", store.Check(t.Context(), db, false), store.ErrMismatch)
	must(t, store.Check(t.Context(), db, true))
	CheckSamplePod(t, store.Pod(db, "stan"))
	d := dbTest{t, db}
	wantList(t, "the live keys", d.keys("", ""), "lasting")
	d.wantValue("lasting", []byte("é"))
	must(t, d.update(claim("expired", "")))
}

// CheckSamplePod checks that a pod is the sample's.
func CheckSamplePod(t *testing.T, pod store.PodStore) {
	t.Helper()
	p := podTest{t, t.Context(), pod}
	p.wantListing("", slices.Sorted(maps.Keys(samplePod()))...)
	for path, data := range samplePod() {
		p.want(path, data)
	}
}
