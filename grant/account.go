package grant

import (
	"context"
	"errors"
	"time"

	"github.com/lake-go/lake/ap2"
	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

// A Release is the audit entry of one answer (§7).
type Release struct {
	At        time.Time     `json:"at"`
	Agreement string        `json:"agreement"`
	Requester card.Domain   `json:"requester"`
	Purpose   string        `json:"purpose"`
	Study     study.ID      `json:"study"`
	Question  string        `json:"question"` // the visitor's words
	Fields    []model.Field `json:"fieldsRead"`
	Epsilon   float64       `json:"epsilon"`
	Charged   bool          `json:"charged"` // false if it repeated the study's stored fragment
	Price     odrl.Money    `json:"priceUsd"`

	// RecordsOut counts the records that left. A Gate has no way to send one.
	RecordsOut int `json:"recordsOut"`
	// Problems says which values were dropped, and why.
	Problems []string `json:"problems,omitzero"`
}

// An Earning is a receipt that the house has filed.
type Earning struct {
	At         time.Time  `json:"at"`
	Agreement  string     `json:"agreement"`
	Amount     odrl.Money `json:"amount"`
	Settlement string     `json:"settlement"` // "simulated", unless money moved
}

// An Account is all that a house has released and received.
type Account struct {
	Budget float64    `json:"budget"` // ε, for any 365 days
	Spent  float64    `json:"spent"`  // in the last 365 days
	Earned odrl.Money `json:"earned"`
	Owed   odrl.Money `json:"owed"` // for answers that have no receipt yet

	Releases []Release      `json:"releases"`
	Earnings []Earning      `json:"earnings"`
	Results  []*study.Table `json:"results"`

	// Next, if not zero, is where the next page of the three lists starts.
	Next int64 `json:"next,omitzero"`
}

// Account reads the owner's account from the journal, a page at a time. Start
// from 0.
func (g *Gate) Account(ctx context.Context, from int64) (*Account, error) {
	const page = 500
	c, err := g.sync(ctx)
	if err != nil {
		return nil, err
	}
	a, last := &Account{Budget: c.rules.Privacy().Budget}, int64(0)
	g.view(func(s *state) { a.Spent, a.Earned, a.Owed, last = s.spent(g.now()), s.Earned, s.Owed, s.N })
	if from = max(from, 1); last-from >= page {
		a.Next, last = from+page, from+page-1
	}
	for n := from; n <= last; n++ {
		switch e, err := g.read(ctx, n); {
		case err != nil:
			return nil, err
		case e.Kind == kindRelease:
			a.Releases = append(a.Releases, e.Release.Release)
		case e.Kind == kindReceipt:
			a.Earnings = append(a.Earnings, *e.Paid)
		case e.Kind == kindResult:
			a.Results = append(a.Results, e.Result)
		}
	}
	return a, nil
}

// BadReceipt is the code with which a house refuses a receipt.
const BadReceipt envelope.Code = "receipt"

// FileReceipt files a receipt from a payments agent that the owner trusts, for
// the whole price of an agreement that was answered (§6.2), and returns its
// name in the pod. A repeat changes nothing. A refusal is an [envelope.Refusal].
func (g *Gate) FileReceipt(ctx context.Context, receipt trust.Attachment) (name string, err error) {
	err = g.again(ctx, func(c *consent) error {
		r, err := ap2.OpenReceipt(ctx, g.config.Verifier, g.lists(c.rules).Payments, receipt, g.webID)
		if errors.Is(err, trust.ErrInvalid) {
			return envelope.Refuse(BadReceipt, "%w", err)
		}
		if err != nil {
			return err
		}
		name = stem(r.Agreement)
		return g.commit(ctx, c, func(s *state, now time.Time) (*entry, error) {
			switch a, _ := s.progress(r.Agreement); {
			case !a.Answered:
				return nil, envelope.Refuse(BadReceipt, "nothing was answered under that agreement")
			case a.Price != r.Amount:
				return nil, envelope.Refuse(BadReceipt, "the receipt is for %s, and the agreement for %s", r.Amount, a.Price)
			case a.Paid:
				return nil, nil
			}
			paid := &Earning{now.UTC().Truncate(time.Millisecond), r.Agreement, r.Amount, r.Settlement}
			return &entry{Kind: kindReceipt, ID: r.Agreement, Receipt: &receipt, Paid: paid}, nil
		})
	})
	return name, err
}

// FileResult files the table of a study that the house answered for from. Only
// the first for each offer is kept. A refusal is an [envelope.Refusal].
func (g *Gate) FileResult(ctx context.Context, from *card.Verified, offerID string, table *study.Table) error {
	uid := g.uid(offerID, from)
	return g.again(ctx, func(c *consent) error {
		return g.commit(ctx, c, func(s *state, _ time.Time) (*entry, error) {
			a, _ := s.progress(uid)
			if !a.Answered || table == nil || table.Study() == nil || keyOf(table.Study().ID()) != a.Study {
				return nil, envelope.Refuse(envelope.Malformed, "this house did not answer that study under that offer")
			}
			if a.Result {
				return nil, nil
			}
			return &entry{Kind: kindResult, ID: uid, Result: table}, nil
		})
	})
}
