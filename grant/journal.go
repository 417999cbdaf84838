package grant

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"weak"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/store"
)

func journalPath(n int64) string { return fmt.Sprintf("journal/%012d.json", n) }

// load starts from the checkpoint, if there is a good one, and catches up.
func (g *Gate) load(ctx context.Context) error {
	if err := g.loadCheckpoint(ctx); err != nil {
		return err
	}
	if err := g.catchUp(ctx); err != nil {
		return err
	}
	// A lost entry would look like the end, and hide the revocations after it.
	end := g.state.N
	if more, err := g.goesBeyond(ctx, end); err != nil || !more {
		return err
	}
	if err := g.catchUp(ctx); err != nil || g.state.N > end {
		return err // another Gate is writing
	}
	return missing(end + 1)
}

func missing(n int64) error { return fmt.Errorf("%w: %s is missing", store.ErrDamaged, journalPath(n)) }

// goesBeyond reports whether there are entries after end. A journal that is too
// long to list at each start is only probed.
func (g *Gate) goesBeyond(ctx context.Context, end int64) (bool, error) {
	const listed = 256
	if end < listed {
		paths, err := g.config.Pod.List(ctx, "journal/")
		return slices.ContainsFunc(paths, func(path string) bool {
			n, _ := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(path, "journal/"), ".json"), 10, 64)
			return n > end
		}), err
	}
	for gap := int64(1); gap <= 16; gap *= 2 {
		if _, err := g.config.Pod.Stat(ctx, journalPath(end+1+gap)); !errors.Is(err, store.ErrNotFound) {
			return err == nil, err
		}
	}
	return false, nil
}

// read returns entry n, which the state has folded. With kinds, it must be of one.
func (g *Gate) read(ctx context.Context, n int64, kinds ...kind) (e *entry, err error) {
	g.view(func(*state) { e = g.recent.Value() })
	if e == nil || e.N != n {
		e, err = readEntry(ctx, g.config.Pod, n)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, missing(n)
	case err == nil && kinds != nil && !slices.Contains(kinds, e.Kind):
		return nil, fmt.Errorf("%w: %s is no longer the %s that it was", store.ErrDamaged, journalPath(n), kinds[0])
	}
	return e, err
}

func readEntry(ctx context.Context, pod store.PodStore, n int64) (*entry, error) {
	data, _, err := pod.Get(ctx, journalPath(n))
	if err != nil {
		return nil, err
	}
	return decodeEntry(n, data)
}

// encodeEntry reads back an entry that holds other people's data: nothing can be
// taken out of a journal, and one unreadable entry would end it.
func encodeEntry(e *entry) ([]byte, error) {
	data, err := seal(e)
	if err == nil && e.Kind != kindRelease {
		_, err = decodeEntry(e.N, data)
	}
	if err != nil {
		return nil, fmt.Errorf("this %s cannot be filed, since it could not be read back: %v", e.Kind, err) //nolint:errorlint // the pod is not damaged
	}
	return data, nil
}

func decodeEntry(n int64, data []byte) (*entry, error) {
	e := new(entry)
	if err := unseal(journalPath(n), data, e); err != nil {
		return nil, err
	}
	if e.N != n || !e.whole() || n == 1 && e.Pod == nil {
		return nil, fmt.Errorf("%w: %s is not a whole %s entry in its place", store.ErrDamaged, journalPath(n), text.Quote(string(e.Kind)))
	}
	return e, nil
}

// catchUp folds the entries that others have appended.
func (g *Gate) catchUp(ctx context.Context) error {
	for {
		g.mu.Lock()
		n, mark := g.state.N+1, g.state.Pod
		g.mu.Unlock()
		switch {
		case mark != nil && mark.WebID != g.webID:
			return fmt.Errorf("%w: this pod belongs to %s", store.ErrMismatch, text.Quote(mark.WebID))
		case mark != nil && mark.Sandbox != g.config.Verifier.Sandbox():
			return fmt.Errorf("%w: a sandbox's pod and a real one cannot stand in for each other", store.ErrMismatch)
		}
		e, err := readEntry(ctx, g.config.Pod, n)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		g.fold(e)
	}
}

func (g *Gate) fold(e *entry) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if e.N != g.state.N+1 {
		return // another goroutine has folded it
	}
	g.state.apply(e)
	if e.Offer != nil {
		g.recent = weak.Make(e)
	}
	g.unwritten = slices.DeleteFunc(g.unwritten, func(old *entry) bool { return old.N <= e.Documented })
	if e.hasDocuments() {
		g.unwritten = append(g.unwritten, e)
	}
}

// sync catches up, and returns the owner's key and rules as they now stand.
// Every operation starts with it, which is what makes a revocation at one
// replica hold at all the others at once.
func (g *Gate) sync(ctx context.Context) (*consent, error) {
	if err := g.catchUp(ctx); err != nil {
		return nil, err
	}
	return g.currentConsent(ctx)
}

// view runs fn on the state.
func (g *Gate) view(fn func(*state)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	fn(g.state)
}

// errStale means that the state has moved under an operation, which starts again.
var errStale = errors.New("the journal has moved on")

// again runs op until it is not overtaken.
func (g *Gate) again(ctx context.Context, op func(*consent) error) error {
	return retry(ctx, g.sync, op)
}

func retry(ctx context.Context, current func(context.Context) (*consent, error), op func(*consent) error) error {
	for {
		c, err := current(ctx)
		if err == nil {
			err = op(c)
		}
		if !errors.Is(err, errStale) {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// A step looks at the state and returns the entry to append, or nil for none.
// It does no I/O, and is run again if another writer gets there first.
type step func(s *state, now time.Time) (*entry, error)

// commit appends step's entry and writes its documents. It gives errStale if
// c is no longer the owner's key and rules.
func (g *Gate) commit(ctx context.Context, c *consent, next step) error {
	select {
	case g.writer <- struct{}{}:
		defer func() { <-g.writer }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := g.appendEntry(ctx, func(s *state, now time.Time) (*entry, error) {
		if s.Epoch != c.epoch {
			return nil, errStale
		}
		return next(s, now)
	}, func() {
		g.urgent.RLock()
		defer g.urgent.RUnlock()
	})
	if err != nil {
		return err
	}
	if err := g.writeDocuments(ctx); err != nil {
		return err
	}
	g.saveCheckpoint(ctx)
	return nil
}

// commitNow appends ahead of this Gate's other writers, even stalled ones.
func (g *Gate) commitNow(ctx context.Context, next step) error {
	g.urgent.Lock()
	defer g.urgent.Unlock()
	if err := g.catchUp(ctx); err != nil {
		return err
	}
	return g.appendEntry(ctx, next, func() {})
}

func (g *Gate) appendEntry(ctx context.Context, next step, giveWay func()) error {
	for {
		giveWay()
		g.mu.Lock()
		now, n := g.now(), g.state.N+1
		e, err := next(g.state, now)
		documented := n - 1
		if len(g.unwritten) > 0 {
			documented = g.unwritten[0].N - 1
		}
		g.mu.Unlock()
		if e == nil || err != nil {
			return err
		}
		e.N, e.Documented, e.At = n, documented, strict.Time{Time: now.UTC().Truncate(time.Millisecond)}
		if n == 1 {
			e.Pod = &podMark{g.webID, g.config.Verifier.Sandbox()}
		}
		data, err := encodeEntry(e)
		if err != nil {
			return err
		}
		if err = g.config.Pod.Create(ctx, journalPath(n), data); err == nil {
			g.fold(e)
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
		if err := g.catchUp(ctx); err != nil {
			return err
		}
		var last int64
		if g.view(func(s *state) { last = s.N }); last < n {
			return fmt.Errorf("%s can be neither created nor read", journalPath(n))
		}
	}
}
