package ap2

import (
	"context"
	"fmt"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/trust"
)

// A Receipt is a payments agent's word that a payment was made.
type Receipt struct {
	Payment
	Intent     string // the digest of the Intent Mandate that was charged
	Settlement string // the rail's reference, or "simulated"
}

type receiptSubject struct {
	Payee      string `json:"id"`
	Amount     amount `json:"amount"`
	Agreement  string `json:"agreement"`
	Intent     string `json:"intentMandate"`
	Settlement string `json:"settlement"`
}

// OpenReceipt checks that a payments agent on the list signed a receipt to
// payee. Comparing it with the agreement is for the caller.
func OpenReceipt(ctx context.Context, v *card.Verifier, agents trust.List, a trust.Attachment, payee string) (Receipt, error) {
	r, _, err := openReceipt(ctx, v, agents, a, payee)
	return r, err
}

func openReceipt(ctx context.Context, v *card.Verifier, agents trust.List, a trust.Attachment, payee string) (_ Receipt, issued time.Time, err error) {
	c, err := agents.Check(ctx, v, a, typeReceipt, payee)
	if err != nil {
		return Receipt{}, issued, err
	}
	var s receiptSubject
	if err := c.Decode(&s); err != nil {
		return Receipt{}, issued, err
	}
	p, err := paymentSubject{s.Payee, s.Amount, s.Intent, s.Agreement}.payment()
	if err != nil {
		return Receipt{}, issued, err
	}
	issued, _ = c.Validity()
	return Receipt{p, s.Intent, s.Settlement}, issued, nil
}

// A Link is one payment's part of the mandate chain.
type Link struct {
	Payment string           `json:"payment"` // the Payment Mandate
	Receipt trust.Attachment `json:"receipt"`
}

// CheckChain checks the whole chain under m (§6.2): that each receipt is from
// one of agents and matches its Payment Mandate, that no agreement is paid
// twice, and that together they keep within the budget and the expiry. It
// returns the receipts in order.
func (m *Mandate) CheckChain(ctx context.Context, v *card.Verifier, agents trust.List, links []Link) ([]Receipt, error) {
	var receipts []Receipt
	var total odrl.Money
	paid := map[[2]string]bool{}
	for i, link := range links {
		p, err := m.OpenPayment(v, link.Payment)
		if err != nil {
			return nil, fmt.Errorf("payment %d: %w", i+1, err)
		}
		r, issued, err := openReceipt(ctx, v, agents, link.Receipt, p.Payee)
		if err != nil {
			return nil, fmt.Errorf("receipt %d: %w", i+1, err)
		}
		switch total += p.Amount; {
		case r.Payment != p || r.Intent != m.digest:
			return nil, invalid("receipt %d does not match its Payment Mandate", i+1)
		case !issued.Before(m.intent.Expires):
			return nil, invalid("payment %d was made after the Intent Mandate expired", i+1)
		case paid[[2]string{p.Payee, p.Agreement}]:
			return nil, invalid("payment %d pays an agreement again", i+1)
		case total > m.intent.Budget:
			return nil, invalid("payment %d passes the budget of %s", i+1, m.intent.Budget)
		}
		paid[[2]string{p.Payee, p.Agreement}] = true
		receipts = append(receipts, r)
	}
	return receipts, nil
}
