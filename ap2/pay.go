package ap2

import (
	"context"
	"errors"
	"fmt"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/trust"
)

// Pay signs a batch of Payment Mandates and sends it to a payments agent. It
// returns the mandate and checked receipt of each payment that was settled.
// Those missing may be sent again, as may the whole batch after an error:
// nothing is paid twice. Past the budget, errors.As finds an *[OverBudget].
//
// A request must fit in one message, which 100 payments do with room to spare.
// An agreement already paid under another mandate gets its first receipt, whose
// Intent names that mandate.
func (m *Mandate) Pay(ctx context.Context, from *envelope.Agent, to *card.Verified, payments []Payment) (_ map[Payment]Link, err error) {
	c, tokens, signed := from.Config(), make([]string, len(payments)), map[Payment]string{}
	for i, p := range payments {
		if tokens[i], err = m.SignPayment(ctx, c.Identity, p, c.Verifier.Now()); err != nil {
			return nil, err
		}
		signed[p] = tokens[i]
	}
	reply, err := from.Call(ctx, to, envelope.Payload{Kind: "settle", Body: settleBody{m.attachment, tokens, m.intent.Study}})
	if r, ok := errors.AsType[*envelope.Refusal](err); ok && r.Code == codeOverBudget && r.Reply != nil {
		var over overBudgetBody
		if r.Reply.Decode(&over) == nil {
			return nil, &OverBudget{over.Remaining}
		}
	}
	if err != nil {
		return nil, err
	}
	if reply.Kind() != "settled" {
		return nil, envelope.Refuse(envelope.Malformed, "%s answered %s, not settled", to.Domain(), text.Quote(reply.Kind()))
	}
	var settled settledBody
	if err := reply.Decode(&settled); err != nil {
		return nil, err
	}
	links, signer := map[Payment]Link{}, to.Card().Bytes()
	agent := trust.List{{Domain: to.Domain(), Keys: []card.Thumbprint{to.Key().Thumbprint()}}}
	for _, r := range settled.Receipts {
		a := trust.Attachment{Credential: r.Credential, Card: signer}
		receipt, err := OpenReceipt(ctx, c.Verifier, agent, a, r.Payee)
		if err != nil {
			return nil, fmt.Errorf("a receipt from %s: %w", to.Domain(), err)
		}
		if token, ours := signed[receipt.Payment]; ours {
			links[receipt.Payment] = Link{token, a}
		}
	}
	return links, nil
}
