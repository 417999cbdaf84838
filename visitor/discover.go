package visitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/federation"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/store"
)

// memory is how long a house is remembered after a node last listed it.
const memory = 90 * 24 * time.Hour

// Discover returns the houses that match q at any of the nodes, each verified
// here. It remembers them, and when no node answers in full it adds those that
// it remembers (§9). It fails only if that leaves none.
func (v *Visitor) Discover(ctx context.Context, q federation.Query) ([]*card.Verified, error) {
	q.Role = card.House
	var cards [][]byte
	outage := errors.New("the visitor has no nodes")
	if len(v.config.Nodes) > 0 {
		outage = nil
		for data, err := range federation.Combine(0, v.config.Nodes...).Search(ctx, q) {
			if outage = err; err == nil {
				cards = append(cards, data)
			}
		}
	}
	seen := map[card.PublicKey]bool{}
	found := v.verifyAll(ctx, cards, q, seen)
	partition := "houses/" + string(v.config.Identity.Card().Key().Thumbprint())
	for batch := range slices.Chunk(found, 500) {
		err := v.config.DB.Update(ctx, partition, func(tx store.Tx) (err error) {
			for _, house := range batch {
				err = errors.Join(err, tx.Put(string(house.Key().Thumbprint()), house.Card().Bytes(), memory))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if outage == nil {
		return found, ctx.Err()
	}
	v.config.Logger.WarnContext(ctx, "using the houses that are remembered", "cause", text.Plain(outage.Error()))
	err := v.config.DB.View(ctx, partition, func(r store.Reader) error {
		cards = nil
		for item, err := range r.Scan("", "") {
			if err != nil {
				return err
			}
			cards = append(cards, item.Value)
		}
		return nil
	})
	if found = append(found, v.verifyAll(ctx, cards, q, seen)...); err == nil && len(found) == 0 {
		err = fmt.Errorf("no houses are remembered, and none can be discovered: %w", outage)
	}
	return found, errors.Join(err, ctx.Err())
}

// verifyAll returns the cards that hold, match q, and are of keys not yet seen.
func (v *Visitor) verifyAll(ctx context.Context, cards [][]byte, q federation.Query, seen map[card.PublicKey]bool) []*card.Verified {
	houses := make([]*card.Verified, len(cards))
	v.each(ctx, len(cards), func(i int) {
		var err error
		if houses[i], err = v.config.Verifier.Verify(ctx, cards[i]); err != nil {
			v.config.Logger.InfoContext(ctx, "passed over a listed card", "cause", text.Plain(err.Error()))
		}
	})
	return slices.DeleteFunc(houses, func(house *card.Verified) bool {
		if house == nil || seen[house.Key()] || !matches(house.Card().Profile(), q) {
			return true
		}
		seen[house.Key()] = true
		return false
	})
}

func matches(p card.Profile, q federation.Query) bool {
	return p.Role == q.Role &&
		(q.Tag == "" || slices.Contains(p.Tags, q.Tag)) &&
		(q.Skill == "" || slices.ContainsFunc(p.Skills, func(s card.Skill) bool { return s.ID == q.Skill }))
}
