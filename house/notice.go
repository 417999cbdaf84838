package house

import (
	"context"
	"errors"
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

func (h *House) post(notices ...notice) {
	select {
	case h.outbox <- notices:
	default:
	}
}

func (h *House) send(ctx context.Context, notices []notice) {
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
	_ = group.Wait()
}
