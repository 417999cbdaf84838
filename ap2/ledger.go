package ap2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/kv"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/trust"
)

// OverBudget refuses payments that would pass an Intent Mandate's budget. A
// human must sign a further mandate.
type OverBudget struct{ Remaining odrl.Money }

func (e *OverBudget) Error() string {
	return fmt.Sprintf("over budget: the Intent Mandate has %s USD left, so a human must sign a further one", e.Remaining)
}

// A debit is one payment in the ledger. It is written before the rail is
// called, and gains its Settlement afterwards.
type debit struct {
	Payee      string      `json:"payee"`
	Agreement  string      `json:"agreement"`
	Amount     odrl.Money  `json:"amount"`
	Intent     string      `json:"intent"`
	At         strict.Time `json:"at"`
	Settlement string      `json:"settlement,omitzero"`

	key string
}

// Each payer has a partition, with "debit/<key>", "pending/<key>" for those not
// yet settled, and "spent/<intent>". The partition "ledger" lists the payers.
func partition(payer card.Domain) string { return "ledger/" + string(payer) }

// A Settlement is the outcome of a batch of payments.
type Settlement struct {
	// Receipts has one for each payment, in order. It is zero where the rail has
	// not yet answered: that payment is debited, and sending it again is safe.
	Receipts  []trust.Attachment
	Total     odrl.Money // of the distinct payments with receipts
	Remaining odrl.Money // under the mandate
}

// Settle checks Payment Mandates and pays them. They are debited all together
// or not at all. An agreement that its payer has paid before, under any
// mandate, costs nothing and gets its first receipt.
//
// A refusal is [OverBudget] or [trust.ErrInvalid]. Any other error is an outage.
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
	failed := a.settle(ctx, payer, debits)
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
		s.Receipts[i] = signed[d.key]
	}
	if failed != nil && len(signed) == 0 {
		return nil, failed
	}
	return s, nil
}

func transferKey(payer card.Domain, p Payment) string {
	return strict.Name(string(payer), p.Payee, p.Agreement)
}

// debit checks the budget and spends it in one transaction.
func (a *Agent) debit(ctx context.Context, m *Mandate, payments []Payment) (debits map[string]*debit, remaining odrl.Money, err error) {
	payer, now := m.agent.Domain(), a.verifier.Now()
	err = a.config.DB.Update(ctx, "ledger", func(tx store.Tx) error {
		if known, err := kv.Get(tx, string(payer), new(bool)); known || err != nil {
			return err
		}
		return kv.Put(tx, string(payer), true, 0)
	})
	if err != nil {
		return nil, 0, err
	}
	err = a.config.DB.Update(ctx, partition(payer), func(tx store.Tx) error {
		var spent, cost odrl.Money
		if _, err := kv.Get(tx, "spent/"+m.digest, &spent); err != nil {
			return err
		}
		debits = map[string]*debit{}
		for _, p := range payments {
			d := &debit{p.Payee, p.Agreement, p.Amount, m.digest, strict.Time{Time: now}, "", transferKey(payer, p)}
			repeat, err := kv.Get(tx, "debit/"+d.key, d)
			if err != nil {
				return err
			}
			if debits[d.key] = d; d.Amount != p.Amount {
				return invalid("the agreement %s has been paid %s, not %s", text.Quote(p.Agreement), d.Amount, p.Amount)
			}
			if repeat {
				continue
			}
			if err := m.Allows(m.intent.Study, now); err != nil {
				return err
			}
			if cost += p.Amount; spent+cost > m.intent.Budget {
				return &OverBudget{m.intent.Budget - spent}
			}
			if err := errors.Join(kv.Put(tx, "debit/"+d.key, d, 0), kv.Put(tx, "pending/"+d.key, d, 0)); err != nil {
				return err
			}
		}
		if remaining = m.intent.Budget - spent - cost; cost == 0 {
			return nil
		}
		return kv.Put(tx, "spent/"+m.digest, spent+cost, 0)
	})
	return debits, remaining, err
}

// settle puts the unsettled debits through the rail, and records its answers.
// The first answer to be recorded stands.
func (a *Agent) settle(ctx context.Context, payer card.Domain, debits map[string]*debit) error {
	var pending []*debit
	for _, d := range debits {
		if d.Settlement == "" {
			pending = append(pending, d)
		}
	}
	railCtx, cancel := context.WithTimeout(ctx, a.config.RailTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(16)
	references := make([]string, len(pending))
	for i, d := range pending {
		group.Go(func() error {
			reference, err := a.config.Rail.Settle(railCtx, Transfer{d.key, payer, Payment{d.Payee, d.Amount, d.Agreement}})
			if err != nil {
				// Whatever the rail says, it is no refusal: the money may have moved.
				return fmt.Errorf("the rail: %v", err) //nolint:errorlint
			}
			references[i] = cmp.Or(reference, d.key)
			return nil
		})
	}
	failed := group.Wait()
	recorded := make([]string, len(pending))
	err := a.config.DB.Update(ctx, partition(payer), func(tx store.Tx) error {
		for i, d := range pending {
			var stored debit
			if _, err := kv.Get(tx, "debit/"+d.key, &stored); err != nil {
				return err
			}
			if recorded[i] = stored.Settlement; recorded[i] != "" || references[i] == "" {
				continue
			}
			stored.Settlement, recorded[i] = references[i], references[i]
			if err := errors.Join(kv.Put(tx, "debit/"+d.key, stored, 0), tx.Delete("pending/"+d.key)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	var total odrl.Money
	var count int
	for i, d := range pending {
		if d.Settlement = recorded[i]; d.Settlement != "" && d.Settlement == references[i] {
			total, count = total+d.Amount, count+1
		}
	}
	if count > 0 {
		a.settled(total, count)
	}
	return failed
}

// receipt signs a settled debit. Ed25519 is deterministic, so a repeat gets the
// same bytes.
func (a *Agent) receipt(ctx context.Context, d *debit) (trust.Attachment, error) {
	subject := receiptSubject{d.Payee, amount{currency, d.Amount}, d.Agreement, d.Intent, d.Settlement}
	return trust.Draft{Type: typeReceipt, Subject: subject, At: d.At.Time, Until: d.At.Add(3650 * 24 * time.Hour)}.Attach(ctx, a.config.Identity)
}

// Resume puts every debited but unsettled payment through the rail again, so
// that none is lost when its payer never comes back. [Agent.Run] calls it.
func (a *Agent) Resume(ctx context.Context) error {
	var payers []card.Domain
	err := a.config.DB.View(ctx, "ledger", func(r store.Reader) error {
		return kv.Each(r, "", func(payer string, _ bool) { payers = append(payers, card.Domain(payer)) })
	})
	for _, payer := range payers {
		debits := map[string]*debit{}
		failed := a.config.DB.View(ctx, partition(payer), func(r store.Reader) error {
			return kv.Each(r, "pending/", func(key string, d *debit) { d.key, debits[key] = key, d })
		})
		if failed == nil && len(debits) > 0 {
			failed = a.settle(ctx, payer, debits)
		}
		err = errors.Join(err, failed)
	}
	return err
}

// Payments returns all that the ledger has debited a payer. Those that the rail
// has not confirmed have no Settlement.
func (a *Agent) Payments(ctx context.Context, payer card.Domain) (all []Receipt, err error) {
	err = a.config.DB.View(ctx, partition(payer), func(r store.Reader) error {
		return kv.Each(r, "debit/", func(_ string, d debit) {
			all = append(all, Receipt{Payment{d.Payee, d.Amount, d.Agreement}, d.Intent, d.Settlement})
		})
	})
	return all, err
}
