package storetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/lake-go/lake/store"
)

// DB checks the contract of [store.DB]. Each subtest calls open for an empty DB.
func DB(t *testing.T, open func(*testing.T) store.DB) {
	for _, c := range []struct {
		name string
		run  func(dbTest)
	}{
		{"values come back unchanged", dbTest.roundTrip},
		{"values belong to the caller", dbTest.ownership},
		{"partitions are separate", dbTest.partitions},
		{"a failed transaction writes nothing", dbTest.rollback},
		{"a transaction sees its own writes", dbTest.ownWrites},
		{"scans are in byte order", dbTest.scanOrder},
		{"a long scan can be resumed", dbTest.longScan},
		{"expired keys do not exist", dbTest.expiry},
		{"bad names are refused", dbTest.badNames},
		{"a cancelled call writes nothing", dbTest.cancelled},
		{"one racer claims a key", dbTest.oneClaim},
		{"no update is lost", dbTest.counter},
		{"a scan has no phantoms", dbTest.quota},
		{"a view is one snapshot", dbTest.snapshot},
		{"partitions do not wait for each other", dbTest.independence},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(dbTest{t, open(t)}) })
	}
}

type dbTest struct {
	t  *testing.T
	db store.DB
}

const partition = "contract"

func (d dbTest) update(fn func(store.Tx) error) error {
	return d.db.Update(d.t.Context(), partition, fn)
}

func (d dbTest) view(fn func(store.Reader) error) error {
	return d.db.View(d.t.Context(), partition, fn)
}

// put writes keys whose values are their own names.
func (d dbTest) put(ttl time.Duration, keys ...string) {
	d.t.Helper()
	must(d.t, d.update(func(tx store.Tx) error {
		for _, key := range keys {
			if err := tx.Put(key, []byte(key), ttl); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (d dbTest) get(key string) (value []byte, err error) {
	err = d.view(func(r store.Reader) (err error) {
		value, err = r.Get(key)
		return err
	})
	return value, err
}

func (d dbTest) wantValue(key string, want []byte) {
	d.t.Helper()
	got, err := d.get(key)
	must(d.t, err)
	wantBytes(d.t, key, got, want)
}

func (d dbTest) keys(prefix, after string) (keys []string) {
	d.t.Helper()
	must(d.t, d.view(func(r store.Reader) (err error) {
		keys, err = scan(r, prefix, after, math.MaxInt)
		return err
	}))
	return keys
}

// scan returns up to limit keys, checking each value against Get.
func scan(r store.Reader, prefix, after string, limit int) (keys []string, err error) {
	for item, err := range r.Scan(prefix, after) {
		if err != nil {
			return nil, err
		}
		value, err := r.Get(item.Key)
		if err != nil {
			return nil, fmt.Errorf("get %q during a scan: %w", item.Key, err)
		}
		if string(value) != string(item.Value) {
			return nil, fmt.Errorf("key %q is %q in a scan and %q in Get", item.Key, item.Value, value)
		}
		if keys = append(keys, item.Key); len(keys) == limit {
			break
		}
	}
	return keys, nil
}

func (d dbTest) roundTrip() {
	_, err := d.get("key")
	wantError(d.t, "a key never written", err, store.ErrNotFound)
	for _, value := range [][]byte{nil, pattern(1 << 20), pattern(300), {}, pattern(70_000), pattern(80_000)} {
		must(d.t, d.update(func(tx store.Tx) error { return tx.Put("key", value, 0) }))
		d.wantValue("key", value)
	}
	for range 2 {
		must(d.t, d.update(func(tx store.Tx) error { return tx.Delete("key") }))
		_, err = d.get("key")
		wantError(d.t, "a deleted key", err, store.ErrNotFound)
	}
}

func (d dbTest) ownership() {
	must(d.t, d.update(func(tx store.Tx) error {
		value := []byte("mine")
		if err := tx.Put("key", value, 0); err != nil {
			return err
		}
		clear(value)
		value, err := tx.Get("key")
		clear(value)
		return err
	}))
	must(d.t, d.view(func(r store.Reader) error {
		for item, err := range r.Scan("", "") {
			if err != nil {
				return err
			}
			clear(item.Value)
		}
		value, err := r.Get("key")
		clear(value)
		return err
	}))
	kept, err := d.get("key")
	must(d.t, err)
	for range 4 {
		d.put(0, "key")
	}
	wantBytes(d.t, "a value kept past its transaction", kept, []byte("mine"))
}

func (d dbTest) partitions() {
	// The longest names, in bytes that do not compress.
	var long strings.Builder
	for x := uint32(1); long.Len() < 1024; x = x*1664525 + 1013904223 {
		long.WriteByte('!' + byte(x>>24)%90)
	}
	pairs := [][2]string{{"a", "bc"}, {"ab", "c"}, {"a/b", "c"}, {"A", "bc"}, {"%", "'; --"}, {long.String(), long.String()}}
	for _, p := range pairs {
		must(d.t, d.db.Update(d.t.Context(), p[0], func(tx store.Tx) error { return tx.Put(p[1], nil, time.Hour) }))
	}
	for _, p := range pairs {
		var keys []string
		must(d.t, d.db.View(d.t.Context(), p[0], func(r store.Reader) (err error) {
			keys, err = scan(r, "", "", 10)
			return err
		}))
		wantList(d.t, "partition "+p[0], keys, p[1])
	}
}

func (d dbTest) rollback() {
	d.put(0, "kept")
	refusal := errors.New("refused")
	change := func(tx store.Tx) error { return errors.Join(tx.Put("new", nil, 0), tx.Delete("kept"), refusal) }
	wantError(d.t, "Update", d.update(change), refusal)
	wantError(d.t, "View", d.view(func(store.Reader) error { return refusal }), refusal)
	func() {
		defer func() { _ = recover() }()
		_ = d.update(func(tx store.Tx) error { panic(change(tx)) })
	}()
	d.put(0, "later")
	wantList(d.t, "after an error and a panic", d.keys("", ""), "kept", "later")
}

func (d dbTest) ownWrites() {
	d.put(0, "k/b", "k/d", "k/f", "l")
	var all, some []string
	var deleted error
	must(d.t, d.update(func(tx store.Tx) (err error) {
		for _, key := range []string{"j", "k/a", "k/d", "k/e", "k/g", "k/h", "m"} {
			err = errors.Join(err, tx.Put(key, []byte("new"), 0))
		}
		if err := errors.Join(err, tx.Delete("k/b"), tx.Delete("k/h")); err != nil {
			return err
		}
		_, deleted = tx.Get("k/b")
		if all, err = scan(tx, "k/", "", 10); err != nil {
			return err
		}
		some, err = scan(tx, "k/", "k/a", 2)
		return err
	}))
	wantError(d.t, "a key deleted in the transaction", deleted, store.ErrNotFound)
	wantList(d.t, "a scan in the transaction", all, "k/a", "k/d", "k/e", "k/f", "k/g")
	wantList(d.t, "a scan cut short", some, "k/d", "k/e")
	wantList(d.t, "a scan afterwards", d.keys("k/", ""), all...)
	d.wantValue("k/d", []byte("new"))
}

func (d dbTest) scanOrder() {
	sorted := []string{"B", "a", "a ", "a%", "a/1", "a/10", "a/2", "a0", "a_", "ab", "é", "\uffff", "😀", "\U0010ffff", "\U0010ffffz"}
	for i := range sorted {
		d.put(0, sorted[i*7%len(sorted)])
	}
	wantList(d.t, "everything", d.keys("", ""), sorted...)
	wantList(d.t, "a prefix", d.keys("a/", ""), "a/1", "a/10", "a/2")
	wantList(d.t, "a prefix that is a key", d.keys("a/1", ""), "a/1", "a/10")
	wantList(d.t, "after the prefix itself", d.keys("a/1", "a/1"), "a/10")
	wantList(d.t, "after a missing key", d.keys("a/", "a/11"), "a/2")
	wantList(d.t, "after a key before the prefix", d.keys("a/", "B"), "a/1", "a/10", "a/2")
	wantList(d.t, "after a key past the prefix", d.keys("a/", "b"))
	wantList(d.t, "a prefix with a wildcard", d.keys("a%", ""), "a%")
	wantList(d.t, "the last prefix", d.keys("\U0010ffff", ""), "\U0010ffff", "\U0010ffffz")
	wantList(d.t, "a prefix of nothing", d.keys("A", ""))
}

func (d dbTest) longScan() {
	var want, got []string
	for i := range 600 {
		want = append(want, fmt.Sprintf("n/%04d", i))
	}
	d.put(0, want...)
	for after := ""; len(got) < len(want); after = got[len(got)-1] {
		var page []string
		must(d.t, d.view(func(r store.Reader) (err error) {
			page, err = scan(r, "n/", after, 250)
			return err
		}))
		if len(page) == 0 {
			break
		}
		got = append(got, page...)
	}
	wantList(d.t, "the pages together", got, want...)
}

func (d dbTest) expiry() {
	d.put(time.Hour, "hour")
	d.put(math.MaxInt64, "ages")
	d.put(time.Millisecond, "renewed")
	d.put(0, "renewed")
	d.put(0, "brief")
	d.put(time.Millisecond, "brief")
	// The store's clock may be another machine's, so ask until the key has gone.
	for deadline := time.Now().Add(10 * time.Second); ; {
		_, err := d.get("brief")
		if err != nil || time.Now().After(deadline) {
			wantError(d.t, "an expired key", err, store.ErrNotFound)
			break
		}
	}
	wantList(d.t, "the live keys", d.keys("", ""), "ages", "hour", "renewed")
	must(d.t, d.update(claim("brief", "again")))
	d.put(0, "other")
	d.wantValue("brief", []byte("again"))
	d.wantValue("renewed", []byte("renewed"))
}

func (d dbTest) badNames() {
	for _, bad := range []string{"", "a\x00b", "\xff", strings.Repeat("x", 1025), strings.Repeat("x", 10240)} {
		if d.update(func(tx store.Tx) error { return tx.Put(bad, nil, 0) }) == nil {
			d.t.Errorf("the key %.20q was accepted", bad)
		}
		if d.db.Update(d.t.Context(), bad, func(tx store.Tx) error { return tx.Put("key", nil, 0) }) == nil {
			d.t.Errorf("the partition %.20q was accepted", bad)
		}
	}
	if d.update(func(tx store.Tx) error { return tx.Put("key", nil, -time.Second) }) == nil {
		d.t.Error("a negative ttl was accepted")
	}
	wantList(d.t, "afterwards", d.keys("", ""))
}

func (d dbTest) cancelled() {
	ctx, cancel := context.WithCancel(d.t.Context())
	cancel()
	wantError(d.t, "Update", d.db.Update(ctx, partition, claim("key", "")), context.Canceled)
	wantError(d.t, "View", d.db.View(ctx, partition, func(r store.Reader) error {
		_, err := r.Get("key")
		return err
	}), context.Canceled)
	wantList(d.t, "afterwards", d.keys("", ""))
}
