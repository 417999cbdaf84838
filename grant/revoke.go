package grant

import (
	"context"
	"slices"
	"time"

	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/study"
)

// A Grant describes a grant that has neither expired nor been revoked.
type Grant struct {
	ID           string        `json:"id"` // its agreement's uid
	OfferID      string        `json:"offerId"`
	Visitor      Visitor       `json:"holder"`
	Study        study.ID      `json:"study,omitzero"`
	Purpose      string        `json:"purpose"`
	Fields       []model.Field `json:"fields"`
	Until        time.Time     `json:"until"`
	AuthorizedBy string        `json:"authorizedBy"` // "standing rule 2", or "owner, live"
}

func describeGrants(entries []*entry) []Grant {
	grants := make([]Grant, len(entries))
	for i, e := range entries {
		o, a := e.Offer, e.Grant.Agreement
		grants[i] = Grant{e.ID, o.Offer.ID, o.Visitor, o.Offer.Study, o.Offer.Purpose, a.Terms().Fields, a.Until(), e.Grant.By}
	}
	return grants
}

// Grants returns the open grants, oldest first.
func (g *Gate) Grants(ctx context.Context) ([]Grant, error) {
	c, err := g.sync(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := g.openEntries(ctx, kindGrant, func(s *state) map[string]*deal { return s.Deals })
	// A replaced key's grants are over for good. A standing grant that today's
	// rules do not cover is listed, since tomorrow's might.
	return describeGrants(slices.DeleteFunc(entries, func(e *entry) bool {
		if !e.Grant.live() {
			return false
		}
		_, err := g.config.Verifier.VerifyJWT(c.owner, e.Grant.Token)
		return err != nil
	})), err
}

// Revoke ends the grant with this uid, or those with this offer id, and returns
// what it ended. Once it has returned, nothing more is released under them by
// any Gate on the pod, and for 7 days no standing rule joins that visitor's
// offers: the owner is asked.
func (g *Gate) Revoke(ctx context.Context, id string) ([]Grant, error) {
	return g.revoke(ctx, func(uid string, d *deal) bool { return uid == id || d.OfferID == id })
}

// RevokeAll is [Gate.Revoke] for every open grant.
func (g *Gate) RevokeAll(ctx context.Context) ([]Grant, error) {
	return g.revoke(ctx, func(string, *deal) bool { return true })
}

func (g *Gate) revoke(ctx context.Context, chosen func(uid string, d *deal) bool) ([]Grant, error) {
	var numbers []int64
	err := g.commitNow(ctx, func(s *state, now time.Time) (*entry, error) {
		e := &entry{Kind: kindRevocation}
		numbers = nil
		for uid, d := range s.Deals {
			if d.open(now) && chosen(uid, d) {
				e.Revoked, numbers = append(e.Revoked, uid), append(numbers, d.Entry)
			}
		}
		if slices.Sort(e.Revoked); len(e.Revoked) == 0 {
			return nil, nil
		}
		return e, nil
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(numbers)
	entries, err := g.readAll(ctx, kindGrant, numbers)
	return describeGrants(entries), err
}
