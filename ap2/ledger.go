package ap2

import (
	"context"
	"errors"
	"fmt"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/kv"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/store"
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

func (d *debit) payment() Payment { return Payment{d.Payee, d.Amount, d.Agreement} }

// payers is the partition that lists them.
const payers = "ledger"

// Each payer has a partition, with "debit/<key>", "pending/<key>" for those not
// yet settled, and "spent/<intent>".
func partition(payer card.Domain) string { return "ledger/" + string(payer) }

func transferKey(payer card.Domain, p Payment) string {
	return strict.Name(string(payer), p.Payee, p.Agreement)
}

// enrol lists a payer for Resume. All payers share the list, so it is locked
// only for a new one.
func (a *Agent) enrol(ctx context.Context, payer card.Domain) error {
	var known bool
	err := a.config.DB.View(ctx, payers, func(r store.Reader) error {
		_, err := kv.Get(r, string(payer), &known)
		return err
	})
	if known || err != nil {
		return err
	}
	return a.config.DB.Update(ctx, payers, func(tx store.Tx) error { return kv.Put(tx, string(payer), true, 0) })
}

// debit checks the budget and spends it in one transaction.
func (a *Agent) debit(ctx context.Context, m *Mandate, payments []Payment) (debits map[string]*debit, remaining odrl.Money, err error) {
	payer, now := m.agent.Domain(), a.verifier.Now()
	if err := a.enrol(ctx, payer); err != nil {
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
				return invalid("the agreement %s already has a payment of %s, not %s", text.Quote(p.Agreement), d.Amount, p.Amount)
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

// record stores the rail's references for pending debits, and gives each debit
// the one that stands, which is the first to be recorded by any replica. It
// returns the debits that this call settled.
func (a *Agent) record(ctx context.Context, payer card.Domain, references map[*debit]string) (settled []*debit, err error) {
	standing := map[*debit]string{}
	err = a.config.DB.Update(ctx, partition(payer), func(tx store.Tx) error {
		settled = nil
		for d, reference := range references {
			var stored debit
			found, err := kv.Get(tx, "debit/"+d.key, &stored)
			if err != nil {
				return err
			}
			if !found {
				return fmt.Errorf("%w: the ledger has lost the debit %s", store.ErrDamaged, d.key)
			}
			if stored.Settlement == "" {
				stored.Settlement, settled = reference, append(settled, d)
				if err := errors.Join(kv.Put(tx, "debit/"+d.key, stored, 0), tx.Delete("pending/"+d.key)); err != nil {
					return err
				}
			}
			standing[d] = stored.Settlement
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for d, reference := range standing {
		d.Settlement = reference
	}
	return settled, nil
}

// Payments returns all that the ledger has debited a payer. Those that the rail
// has not confirmed have no Settlement.
func (a *Agent) Payments(ctx context.Context, payer card.Domain) (all []Receipt, err error) {
	err = a.config.DB.View(ctx, partition(payer), func(r store.Reader) error {
		return kv.Each(r, "debit/", func(_ string, d debit) {
			all = append(all, Receipt{d.payment(), d.Intent, d.Settlement})
		})
	})
	return all, err
}
