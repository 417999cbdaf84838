package grant

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/gcd"
	"github.com/lake-go/lake/gcd/keri"
	"github.com/lake-go/lake/internal/guard"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/trust"
)

// Delegation is an extension: the Lake Profile does not mention GCD. A visitor
// adds its CESR stream to an offer as the string "delegation", and a house that
// knows nothing of it ignores it.

// act is an offer, in GCD's terms.
func act(visitor card.PublicKey, offer odrl.Offer, now time.Time) gcd.Request {
	return gcd.Request{
		Signers: []ed25519.PublicKey{visitor.Ed25519()}, Time: now,
		Goals: []string{offer.Purpose}, Acts: []string{"create commitment", "observe info"},
		Protocol: "lake0.1", Role: "visitor", Amount: offer.Price.String() + " USD",
	}
}

// CheckDelegation is a visitor's check that its own GCD delegation covers an
// offer, judged as a house would. One that needs a human's review passes, since
// the owner will be asked. It cannot know of a revocation that stream omits.
func CheckDelegation(stream []byte, visitor card.PublicKey, offer odrl.Offer, now time.Time) error {
	d, err := gcd.Verify(stream, keri.Limits{Bytes: keri.FileBytes})
	if err != nil {
		return fmt.Errorf("the delegation: %w", err)
	}
	var issuers gcd.Trust
	for _, c := range d.Chain() {
		issuers.Roots = append(issuers.Roots, c.Issuer())
	}
	if verdict := d.Evaluate(issuers, act(visitor, offer, now)); verdict.Outcome == gcd.Deny {
		return fmt.Errorf("the offer is beyond the delegation: %w", verdict.Err())
	}
	return nil
}

// delegation says what o's delegation makes of it now, and why. It fails only
// on an outage of our own store.
func (g *Gate) delegation(ctx context.Context, lists trust.Lists, o *filedOffer) (_ decide.Delegation, why string, _ error) {
	v := gcd.Verifier{Memory: &keri.Memory{DB: g.config.DB, Name: string(g.key.Thumbprint())}, Limits: keri.Limits{Bytes: g.config.Limits.DelegationBytes}}
	for _, d := range lists.Delegators {
		if !strings.Contains(o.Delegation, d.AID) {
			continue
		}
		if g.config.DB == nil {
			return decide.DelegationDenies, "there is no DB in which to remember key logs", nil
		}
		switch err := g.refreshLog(ctx, v.Memory, d); {
		case errors.Is(err, keri.ErrUnavailable):
			return 0, "", err
		case ctx.Err() != nil:
			return 0, "", ctx.Err()
		case errors.Is(err, keri.ErrDuplicity):
			return decide.DelegationDenies, fmt.Sprintf("the log of %s has forked: %v", d.AID, err), nil
		case err != nil:
			return decide.DelegationDenies, fmt.Sprintf("the log of %s is older than %v: %v", d.AID, d.MaxAge, err), nil
		}
		v.Trust.Roots = append(v.Trust.Roots, keri.AID(d.AID))
	}
	const unknown = "the delegation is from nobody whom the rules list"
	if len(v.Trust.Roots) == 0 {
		return decide.NoDelegation, unknown, nil
	}
	// An issuer's later events need not spoil a stream, unless they revoke it.
	d, err := v.Reverify(ctx, []byte(o.Delegation))
	switch {
	case errors.Is(err, keri.ErrUnavailable):
		return 0, "", err
	case errors.Is(err, gcd.ErrUntrusted):
		return decide.NoDelegation, unknown, nil
	case err != nil:
		return decide.DelegationDenies, "the delegation: " + err.Error(), nil //nolint:nilerr // a finding, not a failure
	}
	verdict := d.Evaluate(v.Trust, act(o.Visitor.Key, o.Offer, g.now()))
	finding := map[gcd.Outcome]decide.Delegation{gcd.Allow: decide.DelegationAllows, gcd.NeedsHuman: decide.DelegationNeedsHuman}[verdict.Outcome]
	return cmp.Or(finding, decide.DelegationDenies), "the delegation says " + verdict.String(), nil
}

// refreshLog reads a delegator's log from its source, unless that was done
// lately. A failure matters only once the last reading is older than MaxAge.
func (g *Gate) refreshLog(ctx context.Context, memory *keri.Memory, d trust.Delegator) error {
	last, err := memory.Refreshed(ctx, keri.AID(d.AID))
	now := g.now()
	if age := now.Sub(last); err != nil || age >= 0 && age < min(d.MaxAge/2, time.Minute) {
		return err
	}
	log, err := g.fetchLog(ctx, d.Source)
	if err == nil {
		err = memory.Refresh(ctx, keri.AID(d.AID), log, now)
	}
	if errors.Is(err, keri.ErrUnavailable) || errors.Is(err, keri.ErrDuplicity) || now.Sub(last) > d.MaxAge {
		return err
	}
	return nil
}

func (g *Gate) fetchLog(ctx context.Context, source string) (*keri.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, err
	}
	response, err := g.config.Verifier.Client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("its source answered HTTP %d", response.StatusCode)
	}
	data, err := guard.Read(response.Body, response.ContentLength, keri.FileBytes)
	if err != nil {
		return nil, err
	}
	return keri.Verify(data, keri.Limits{Bytes: keri.FileBytes})
}
