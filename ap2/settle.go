package ap2

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/trust"
)

// A Settlement is the outcome of a batch of payments.
type Settlement struct {
	// Receipts has one for each payment, in order. It is zero where the rail has
	// not yet answered: that payment is debited, and sending it again is safe.
	Receipts  []trust.Attachment
	Total     odrl.Money // of the distinct payments with receipts
	Remaining odrl.Money // under the mandate

	debits []*debit // beside Receipts
}

// Settle checks Payment Mandates and pays them. They are debited all together
// or not at all. An agreement that its payer has paid before, under any
// mandate, costs nothing and gets its first receipt.
//
// A refusal is an *[OverBudget] or [trust.ErrInvalid]. Any other error is an outage.
func (a *Agent) Settle(ctx context.Context, m *Mandate, tokens []string) (*Settlement, error) {
	if m == nil || m.agent == nil {
		return nil, errors.New("settling needs a mandate from OpenMandate")
	}
	if len(tokens) > a.config.MaxBatch {
		return nil, invalid("the batch is over the limit of %d payments", a.config.MaxBatch)
	}
	if a.config.Signers != nil && !a.config.Signers.Has(m.signer.Domain(), m.signer.Key().Thumbprint()) {
		return nil, invalid("the key %s of %s may not sign Intent Mandates here", m.signer.Key().Thumbprint(), m.signer.Domain())
	}
	payments := make([]Payment, len(tokens))
	for i, token := range tokens {
		var err error
		if payments[i], err = m.OpenPayment(a.verifier, token); err != nil {
			return nil, fmt.Errorf("payment %d: %w", i+1, err)
		}
	}
	payer := m.agent.Domain()
	debits, remaining, err := a.debit(ctx, m, payments)
	if err != nil {
		return nil, err
	}
	failed := a.transfer(ctx, payer, slices.Collect(maps.Values(debits)))
	s := &Settlement{Remaining: remaining, Receipts: make([]trust.Attachment, len(payments))}
	signed := map[string]trust.Attachment{}
	for i, p := range payments {
		d := debits[transferKey(payer, p)]
		if _, done := signed[d.key]; !done && d.Settlement != "" {
			if signed[d.key], err = a.receipt(ctx, d); err != nil {
				return nil, err
			}
			s.Total += d.Amount
		}
		s.Receipts[i], s.debits = signed[d.key], append(s.debits, d)
	}
	if failed != nil && len(signed) == 0 {
		return nil, failed
	}
	a.warn(ctx, failed)
	return s, nil
}

// receipt signs a settled debit. Ed25519 is deterministic, so a repeat gets the
// same bytes.
func (a *Agent) receipt(ctx context.Context, d *debit) (trust.Attachment, error) {
	subject := receiptSubject{d.Payee, amount{currency, d.Amount}, d.Agreement, d.Intent, d.Settlement}
	return trust.Draft{Type: typeReceipt, Subject: subject, At: d.At.Time, Until: d.At.Add(3650 * 24 * time.Hour)}.Attach(ctx, a.config.Identity)
}
