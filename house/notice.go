package house

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/grant"
	"github.com/lake-go/lake/internal/text"
)

// A notice is a "grant" or a "revocation" for a visitor. Losing one is harmless:
// the visitor learns the same from "status" or "compute".
type notice struct {
	to      grant.Visitor
	payload envelope.Payload
}

// An outbox sends notices while its house is running, and costs nothing when idle.
type outbox struct {
	mu      sync.Mutex
	running context.Context
	sending *errgroup.Group
}

func (o *outbox) open(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.running != nil {
		return errors.New("the house is already running")
	}
	o.running, o.sending = ctx, new(errgroup.Group)
	o.sending.SetLimit(16)
	return nil
}

func (o *outbox) close() {
	o.mu.Lock()
	sending := o.sending
	o.running, o.sending = nil, nil
	o.mu.Unlock()
	_ = sending.Wait()
}

// post never blocks: with too much under way, it drops the notices.
func (h *House) post(notices ...notice) {
	h.outbox.mu.Lock()
	defer h.outbox.mu.Unlock()
	if ctx := h.outbox.running; ctx != nil {
		h.outbox.sending.TryGo(func() error { return h.send(ctx, notices) })
	}
}

func (h *House) send(ctx context.Context, notices []notice) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, n := range notices {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			to, err := h.config.Verifier.Fetch(ctx, n.to.Endpoint)
			if err == nil && to.Key() != n.to.Key {
				err = errors.New("its endpoint now serves another key")
			}
			if err == nil {
				_, err = h.agent.Call(ctx, to, n.payload)
			}
			if err != nil {
				h.config.Logger.DebugContext(ctx, "a visitor was not told", "kind", n.payload.Kind, "visitor", string(n.to.Domain), "cause", text.Plain(err.Error()))
			}
			return nil
		})
	}
	return group.Wait()
}
