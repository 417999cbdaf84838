package house

import (
	"context"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/federation"
)

// watch adds the nodes' blocklists to the caller's options, and the reporting
// of attacks.
func (h *House) watch(o envelope.Options, signals *federation.Follower) envelope.Options {
	blocked, observe := o.Blocked, o.Observe
	o.Blocked = func(c *card.Card) bool { return signals.Blocked(c) || blocked != nil && blocked(c) }
	o.Observe = func(seen envelope.Observation) {
		if seen.Attack != nil {
			h.reporter.Report(federation.Event{Kind: federation.AttackBlocked, Attack: *seen.Attack})
		}
		if observe != nil {
			observe(seen)
		}
	}
	return o
}

// report tells the nodes of dealings with a visitor. The stream is public, so
// unless the owner chose otherwise it learns only that there was a knock, a
// decision or a computation: the other kinds give the outcome away by name.
func (h *House) report(ctx context.Context, visitor card.Domain, events ...federation.Event) {
	if h.reporter == nil || len(events) == 0 {
		return
	}
	rules, err := h.gate.Rules(ctx)
	public := err == nil && rules.Privacy().PublicEvents
	for _, e := range events {
		if e.Visitor = visitor; public {
			h.reporter.Report(e)
		} else if e.Kind == federation.Knock || e.Kind == federation.Decision || e.Kind == federation.ComputeDone {
			h.reporter.Report(e.Private())
		}
	}
}
