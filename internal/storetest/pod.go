package storetest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/lake-go/lake/store"
)

// PodStore checks the contract of [store.PodStore]. Each subtest calls open for
// an empty pod.
func PodStore(t *testing.T, open func(*testing.T) store.PodStore) {
	for _, c := range []struct {
		name string
		run  func(podTest)
	}{
		{"bytes come back unchanged", podTest.roundTrip},
		{"bytes belong to the caller", podTest.ownership},
		{"a missing resource is not found", podTest.missing},
		{"create never overwrites", podTest.createOnce},
		{"replace needs the current version", podTest.replace},
		{"a version does not outlive its resource", podTest.recreate},
		{"listings are sorted and deep", podTest.list},
		{"bad paths are refused", podTest.badPaths},
		{"a cancelled call writes nothing", podTest.cancelled},
		{"one racer creates", podTest.oneCreate},
		{"one racer replaces", podTest.oneReplace},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(podTest{t, t.Context(), open(t)}) })
	}
}

type podTest struct {
	t   *testing.T
	ctx context.Context
	pod store.PodStore
}

const resource = "records/one.json"

func numbered(i int) []byte { return fmt.Appendf(nil, `{"n":%d}`, i) }

// want checks a resource's bytes, and returns its version.
func (p podTest) want(path string, data []byte) store.Version {
	p.t.Helper()
	got, version, err := p.pod.Get(p.ctx, path)
	must(p.t, err)
	wantBytes(p.t, path, got, data)
	stat, err := p.pod.Stat(p.ctx, path)
	must(p.t, err)
	if version == "" || stat != version {
		p.t.Fatalf("%s: Get gives version %q, and Stat %q", path, version, stat)
	}
	return version
}

func (p podTest) wantListing(dir string, want ...string) {
	p.t.Helper()
	got, err := p.pod.List(p.ctx, dir)
	must(p.t, err)
	wantList(p.t, fmt.Sprintf("List(%q)", dir), got, want...)
}

func (p podTest) roundTrip() {
	for path, data := range map[string][]byte{
		"records/spaced.json": []byte("{ \"b\":1.0,\r\n\t\"a\":\"é\" }\n"),
		"records/claims.ttl":  []byte("# a comment\n@prefix : <urn:x:> .\n<#me>   :n 01 .\n"),
		"records/proof.jwt":   []byte("e30.e30.c2ln"),
		"records/empty":       nil,
		"records/Large_1-a":   pattern(300_000),
		"top":                 pattern(256),
	} {
		must(p.t, p.pod.Create(p.ctx, path, data))
		p.want(path, data)
	}
}

func (p podTest) ownership() {
	data := numbered(1)
	must(p.t, p.pod.Create(p.ctx, resource, data))
	clear(data)
	data, _, err := p.pod.Get(p.ctx, resource)
	must(p.t, err)
	clear(data)
	p.want(resource, numbered(1))
}

func (p podTest) missing() {
	_, _, err := p.pod.Get(p.ctx, resource)
	wantError(p.t, "Get", err, store.ErrNotFound)
	_, err = p.pod.Stat(p.ctx, resource)
	wantError(p.t, "Stat", err, store.ErrNotFound)
	must(p.t, p.pod.Delete(p.ctx, resource))
	p.wantListing("records/")
}

func (p podTest) createOnce() {
	must(p.t, p.pod.Create(p.ctx, resource, numbered(1)))
	before := p.want(resource, numbered(1))
	wantError(p.t, "Create with the same bytes", p.pod.Create(p.ctx, resource, numbered(1)), store.ErrConflict)
	wantError(p.t, "Create with other bytes", p.pod.Create(p.ctx, resource, numbered(2)), store.ErrConflict)
	if p.want(resource, numbered(1)) != before {
		p.t.Fatal("a refused Create changed the version")
	}
}

func (p podTest) replace() {
	const path = "records/plain"
	must(p.t, p.pod.Create(p.ctx, path, numbered(0)))
	version := p.want(path, numbered(0))
	for _, data := range [][]byte{numbered(1), pattern(50_000), pattern(60_000), numbered(2)} {
		must(p.t, p.pod.Replace(p.ctx, path, data, version))
		wantError(p.t, "a stale version", p.pod.Replace(p.ctx, path, numbered(9), version), store.ErrConflict)
		version = p.want(path, data)
	}
	for _, wrong := range []store.Version{"", "*", "never issued"} {
		wantError(p.t, fmt.Sprintf("version %q", wrong), p.pod.Replace(p.ctx, path, numbered(9), wrong), store.ErrConflict)
	}
	p.want(path, numbered(2))
}

func (p podTest) recreate() {
	must(p.t, p.pod.Create(p.ctx, resource, numbered(1)))
	old := p.want(resource, numbered(1))
	must(p.t, p.pod.Delete(p.ctx, resource))
	wantError(p.t, "replacing a deleted resource", p.pod.Replace(p.ctx, resource, numbered(9), old), store.ErrConflict)
	p.missing()
	must(p.t, p.pod.Create(p.ctx, resource, numbered(2)))
	wantError(p.t, "the old resource's version", p.pod.Replace(p.ctx, resource, numbered(9), old), store.ErrConflict)
	p.want(resource, numbered(2))
}

func (p podTest) list() {
	p.wantListing("")
	sorted := []string{"a-b/1", "a.json", "a/B.json", "a/b.json", "a/b/c/d.json", "a/b0", "ab/1"}
	for i := range sorted {
		must(p.t, p.pod.Create(p.ctx, sorted[i*3%len(sorted)], numbered(i)))
	}
	p.wantListing("", sorted...)
	p.wantListing("a/", sorted[2:6]...)
	p.wantListing("a/b/", "a/b/c/d.json")
	p.wantListing("c/")
	must(p.t, p.pod.Delete(p.ctx, "a/b/c/d.json"))
	p.wantListing("a/b/")
}

func (p podTest) badPaths() {
	for _, bad := range []string{
		"", "/a", "a/", "a//b", "..", "../a", "a/../b", "a/./b", ".acl", "a/.acl",
		"a b", "a%2fb", "a?b", "a#b", `a\b`, "a:b", "a\x00", "a\r\nb", "é",
	} {
		_, _, get := p.pod.Get(p.ctx, bad)
		_, stat := p.pod.Stat(p.ctx, bad)
		_, list := p.pod.List(p.ctx, bad+"/")
		for call, err := range map[string]error{
			"Get": get, "Stat": stat, "List": list,
			"Create":  p.pod.Create(p.ctx, bad, numbered(1)),
			"Replace": p.pod.Replace(p.ctx, bad, numbered(1), "v"),
			"Delete":  p.pod.Delete(p.ctx, bad),
		} {
			if err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) {
				p.t.Errorf("%s(%q): got %v, want the path refused", call, bad, err)
			}
		}
	}
	if _, err := p.pod.List(p.ctx, "records"); err == nil {
		p.t.Error("List accepted a folder that does not end in '/'")
	}
	p.wantListing("")
}

func (p podTest) cancelled() {
	ctx, cancel := context.WithCancel(p.ctx)
	cancel()
	wantError(p.t, "Create", p.pod.Create(ctx, resource, numbered(1)), context.Canceled)
	_, _, err := p.pod.Get(ctx, resource)
	wantError(p.t, "Get", err, context.Canceled)
	p.missing()
}

func (p podTest) oneCreate() {
	for round := range 3 {
		path := fmt.Sprintf("journal/%012d.json", round)
		won := winner(p.t, race(func(i int) error { return p.pod.Create(p.ctx, path, numbered(i)) }), store.ErrConflict)
		p.want(path, numbered(won))
	}
}

func (p podTest) oneReplace() {
	must(p.t, p.pod.Create(p.ctx, resource, numbered(-1)))
	version := p.want(resource, numbered(-1))
	for round := range 3 {
		data := func(i int) []byte { return numbered(round*racers + i) }
		won := winner(p.t, race(func(i int) error { return p.pod.Replace(p.ctx, resource, data(i), version) }), store.ErrConflict)
		version = p.want(resource, data(won))
	}
}
