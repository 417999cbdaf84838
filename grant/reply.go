package grant

import (
	"context"
	"errors"

	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

// Kinds returns the kinds of message that [Gate.Reply] answers.
func Kinds() []string {
	return []string{"offer", "status", "agreement", "compute", "receipt", "result"}
}

// An Exclusion is the body of an "excluded" message.
type Exclusion struct {
	Study  study.ID `json:"study,omitzero"`
	Reason string   `json:"why"` // fixed
	// Why is the whole reason, for the owner. It could tell of the record, the
	// rules or the budget.
	Why string `json:"-"`
}

// Filed is the body of a "filed" message.
type Filed struct {
	Receipt string `json:"receipt,omitzero"` // its name in the pod
	// Countersigned reports that this call filed a countersignature.
	Countersigned bool `json:"-"`
}

// Reply is an [envelope.Handler] for each of [Kinds]: it reads the message, and
// calls the method that deals with it. The reply's Body is a [Decision], an
// [Answer], an [Exclusion] or a [Filed], which a caller may look at to log or report.
func (g *Gate) Reply(ctx context.Context, m *envelope.Message) (envelope.Payload, error) {
	if m == nil {
		return envelope.Payload{}, errors.New("there is no message to reply to")
	}
	var p envelope.Payload
	var err error
	switch m.Kind() {
	case "offer", "status":
		p.Kind = "decision"
		p.Body, err = g.decision(ctx, m)
	case "compute":
		p, err = g.computation(ctx, m)
	default:
		p.Kind = "filed"
		p.Body, err = g.filing(ctx, m)
	}
	if err != nil {
		return envelope.Payload{}, err
	}
	return p, nil
}

func (g *Gate) decision(ctx context.Context, m *envelope.Message) (Decision, error) {
	if m.Kind() == "offer" {
		knock, err := ReadKnock(m, g.config.Limits.Offer)
		if err != nil {
			return Decision{}, err
		}
		return g.Consider(ctx, knock)
	}
	var body struct {
		OfferID string `json:"offerId"`
	}
	if err := m.Decode(&body); err != nil {
		return Decision{}, err
	}
	return g.Status(ctx, m.From(), body.OfferID)
}

func (g *Gate) computation(ctx context.Context, m *envelope.Message) (envelope.Payload, error) {
	var request Computation
	if err := m.Decode(&request); err != nil {
		return envelope.Payload{}, err
	}
	answer, err := g.Answer(ctx, m.From(), request)
	if !errors.Is(err, ErrExcluded) {
		return envelope.Payload{Kind: "fragment", Body: answer}, err
	}
	e := Exclusion{Reason: "this grant gives no answer", Why: err.Error()}
	if request.Study != nil {
		e.Study = request.Study.ID()
	}
	return envelope.Payload{Kind: "excluded", Body: e}, nil
}

func (g *Gate) filing(ctx context.Context, m *envelope.Message) (f Filed, err error) {
	var body struct {
		Agreement        string           `json:"agreement"`
		Countersignature string           `json:"countersignature"`
		Receipt          trust.Attachment `json:"receipt"`
		OfferID          string           `json:"offerId"`
		Table            *study.Table     `json:"table"`
	}
	switch err = m.Decode(&body); {
	case err != nil:
	case m.Kind() == "agreement":
		if f.Countersigned, err = g.Countersign(ctx, m.From(), body.Agreement, body.Countersignature); errors.Is(err, ErrExcluded) {
			err = envelope.Refuse(envelope.Malformed, "that is not your signature on an open agreement with this house")
		}
	case m.Kind() == "receipt":
		f.Receipt, err = g.FileReceipt(ctx, body.Receipt)
	case m.Kind() == "result":
		err = g.FileResult(ctx, m.From(), body.OfferID, body.Table)
	default:
		err = envelope.Refuse(envelope.Malformed, "unknown kind %s", text.Quote(m.Kind()))
	}
	return f, err
}
