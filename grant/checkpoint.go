package grant

import (
	"context"
	"errors"
	"fmt"

	"github.com/lake-go/lake/store"
)

const checkpointPath = "checkpoints/state.json"

// loadCheckpoint sets the state. A checkpoint only saves time, so a damaged one
// is passed over.
func (g *Gate) loadCheckpoint(ctx context.Context) error {
	g.state = new(state)
	saved := new(state)
	data, _, err := g.config.Pod.Get(ctx, checkpointPath)
	if err == nil {
		err = unseal(checkpointPath, data, saved)
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDamaged) {
		return nil
	}
	if err != nil {
		return err
	}
	if _, err = g.config.Pod.Stat(ctx, journalPath(saved.N)); errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("%w: the journal ends before its checkpoint, at entry %d", store.ErrDamaged, saved.N)
	}
	g.state, g.checkpoint = saved, saved.N
	return err
}

// saveCheckpoint saves the state now and then: rarely enough that its cost for
// each entry is fixed, and only once the documents so far are written. Failing
// to costs only a slower start.
func (g *Gate) saveCheckpoint(ctx context.Context) {
	g.mu.Lock()
	s := g.state
	interval := (len(s.Asks)+len(s.Deals))/8 + (len(s.Agreements)+len(s.Fragments)+len(s.Charges))/4096
	if s.N-g.checkpoint < int64(max(32, interval)) || len(g.unwritten) > 0 {
		g.mu.Unlock()
		return
	}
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
