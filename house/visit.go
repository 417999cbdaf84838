package house

import (
	"context"
	"errors"

	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/federation"
	"github.com/lake-go/lake/grant"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

// These are the handlers for what visitors send.

var filed = envelope.Payload{Kind: "filed"}

func (h *House) offer(ctx context.Context, m *envelope.Message) (none envelope.Payload, _ error) {
	knock, err := grant.ReadKnock(m, h.config.Limits.Offer)
	if err == nil && h.room != nil {
		err = h.room(ctx)
	}
	if err != nil {
		return none, err
	}
	d, err := h.gate.Consider(ctx, knock)
	if err != nil {
		return none, err
	}
	visitor, purpose := m.From().Domain(), knock.Offer().Purpose
	h.config.Logger.InfoContext(ctx, "decided an offer", "visitor", string(visitor), "decision", string(d.Outcome), "why", text.Plain(d.Why))
	events := []federation.Event{{Kind: federation.Knock, Purpose: purpose}, {Kind: federation.Decision, Decision: string(d.Outcome)}}
	if d.Filed && d.Outcome == decide.Join {
		events = append(events, federation.Event{Kind: federation.GrantIssued, Hours: int(d.GrantHours)})
	}
	if d.Filed && d.Outcome == decide.Ask {
		events = append(events, federation.Event{Kind: federation.ApprovalRequested, Purpose: purpose})
		if h.config.OnAsk != nil {
			h.config.OnAsk(h.webID())
		}
	}
	h.report(ctx, visitor, events...)
	return envelope.Payload{Kind: "decision", Body: d}, nil
}

func (h *House) webID() string { return h.config.Identity.Card().Profile().WebID }

func (h *House) status(ctx context.Context, m *envelope.Message) (none envelope.Payload, _ error) {
	var body struct {
		OfferID string `json:"offerId"`
	}
	if err := m.Decode(&body); err != nil {
		return none, err
	}
	d, err := h.gate.Status(ctx, m.From(), body.OfferID)
	return envelope.Payload{Kind: "decision", Body: d}, err
}

func (h *House) agreement(ctx context.Context, m *envelope.Message) (none envelope.Payload, _ error) {
	var body struct {
		Agreement        string `json:"agreement"`
		Countersignature string `json:"countersignature"`
	}
	if err := m.Decode(&body); err != nil {
		return none, err
	}
	isNew, err := h.gate.Countersign(ctx, m.From(), body.Agreement, body.Countersignature)
	if errors.Is(err, grant.ErrExcluded) {
		return none, envelope.Refuse(envelope.Malformed, "that is not your signature on an open agreement with this house")
	}
	if isNew {
		h.report(ctx, m.From().Domain(), federation.Event{Kind: federation.AgreementSigned})
	}
	return filed, err
}

func (h *House) compute(ctx context.Context, m *envelope.Message) (none envelope.Payload, _ error) {
	var request grant.Computation
	if err := m.Decode(&request); err != nil {
		return none, err
	}
	visitor := m.From().Domain()
	answer, err := h.gate.Answer(ctx, m.From(), request)
	if errors.Is(err, grant.ErrExcluded) {
		h.config.Logger.InfoContext(ctx, "released nothing", "visitor", string(visitor), "why", text.Plain(err.Error()))
		h.report(ctx, visitor, federation.Event{Kind: federation.Decision, Decision: "excluded"})
		// The reason could tell of the record, the rules or the budget.
		body := map[string]any{"why": "this grant gives no answer"}
		if request.Study != nil {
			body["study"] = request.Study.ID()
		}
		return envelope.Payload{Kind: "excluded", Body: body}, nil
	}
	if err != nil {
		return none, err
	}
	if answer.Release != nil {
		events := []federation.Event{{Kind: federation.AgreementSigned}, {Kind: federation.ComputeDone, RecordsOut: answer.Release.RecordsOut}}
		if !answer.Countersigned {
			events = events[1:]
		}
		h.report(ctx, visitor, events...)
	}
	return envelope.Payload{Kind: "fragment", Body: answer}, nil
}

func (h *House) receipt(ctx context.Context, m *envelope.Message) (none envelope.Payload, _ error) {
	var body struct {
		Receipt trust.Attachment `json:"receipt"`
	}
	if err := m.Decode(&body); err != nil {
		return none, err
	}
	name, err := h.gate.FileReceipt(ctx, body.Receipt)
	return envelope.Payload{Kind: "filed", Body: map[string]string{"receipt": name}}, err
}

func (h *House) result(ctx context.Context, m *envelope.Message) (none envelope.Payload, _ error) {
	var body struct {
		OfferID string       `json:"offerId"`
		Table   *study.Table `json:"table"`
	}
	if err := m.Decode(&body); err != nil {
		return none, err
	}
	return filed, h.gate.FileResult(ctx, m.From(), body.OfferID, body.Table)
}
