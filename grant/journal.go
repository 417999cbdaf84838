package grant

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/store"
)

const checkpointPath = "checkpoints/state.json"

func journalPath(n int64) string { return fmt.Sprintf("journal/%012d.json", n) }

// load starts from the checkpoint, if there is a good one, and catches up.
func (g *Gate) load(ctx context.Context) error {
	g.state = new(state)
	data, _, err := g.config.Pod.Get(ctx, checkpointPath)
	if err == nil {
		saved := new(state)
		// A checkpoint only saves time, so a damaged one is passed over.
		if err = unseal(checkpointPath, data, saved); err == nil {
			if _, err = g.config.Pod.Stat(ctx, journalPath(saved.N)); errors.Is(err, store.ErrNotFound) {
				return fmt.Errorf("%w: the journal ends before its checkpoint, at entry %d", store.ErrDamaged, saved.N)
			}
			g.state, g.checkpoint = saved, saved.N
		}
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrDamaged) {
		return err
	}
	if err := g.catchUp(ctx); err != nil {
		return err
	}
	// A lost entry would look like the end, and hide the revocations after it.
	end := g.state.N
	if _, err = g.config.Pod.Stat(ctx, journalPath(end+2)); err == nil {
		if err = g.catchUp(ctx); err == nil && g.state.N == end {
			return fmt.Errorf("%w: %s is missing", store.ErrDamaged, journalPath(end+1))
		}
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}

// read returns entry n.
func (g *Gate) read(ctx context.Context, n int64) (*entry, error) {
	g.mu.Lock()
	recent := g.recent
	g.mu.Unlock()
	if recent != nil && recent.N == n {
		return recent, nil
	}
	data, _, err := g.config.Pod.Get(ctx, journalPath(n))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", journalPath(n), err)
	}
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
		e, err := g.read(ctx, n)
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
		g.recent = e
	}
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
	for {
		c, err := g.sync(ctx)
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
		g.mu.Unlock()
		if e == nil || err != nil {
			return err
		}
		e.N, e.At = n, strict.Time{Time: now.UTC().Truncate(time.Millisecond)}
		if n == 1 {
			e.Pod = &podMark{g.webID, g.config.Verifier.Sandbox()}
		}
		data, err := seal(e)
		if err != nil {
			return err
		}
		if err = g.config.Pod.Create(ctx, journalPath(n), data); err == nil {
			g.fold(e)
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
		if err := errors.Join(g.catchUp(ctx), ctx.Err()); err != nil {
			return err
		}
	}
}

// saveCheckpoint saves the state now and then: rarely enough that its cost for
// each entry is fixed, and only once the documents so far are written. Failing
// to costs only a slower start.
func (g *Gate) saveCheckpoint(ctx context.Context) {
	g.mu.Lock()
	s := g.state
	if s.N-g.checkpoint < max(32, s.size()/32) || len(g.unwritten) > 0 {
		g.mu.Unlock()
		return
	}
	s.prune(g.now())
	data, err := seal(s)
	g.checkpoint = s.N
	g.mu.Unlock()
	if err == nil {
		_ = overwrite(ctx, g.config.Pod, checkpointPath, data)
	}
}

func overwrite(ctx context.Context, pod store.PodStore, path string, data []byte) error {
	version, err := pod.Stat(ctx, path)
	if errors.Is(err, store.ErrNotFound) {
		return pod.Create(ctx, path, data)
	}
	if err != nil {
		return err
	}
	return pod.Replace(ctx, path, data, version)
}
