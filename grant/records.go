package grant

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/trust"
)

// A record is three files in a folder of its own. They count from the moment
// that a journal entry names the folder, which makes replacing one atomic.
const (
	originalFile = "original"
	claimsFile   = "claims.ttl"
	chainFile    = "chain.json"
)

var errSwapped = fmt.Errorf("%w: its original or its issuer is not the one that was filed", trust.ErrInvalid)

// AddRecord checks a record against the owner's trust lists, converts it, and
// files original and claims (§10). It replaces an older record from the same
// issuer, and sits beside other issuers'. It returns what the converter left
// out. A record that does not count is [trust.ErrInvalid]. One that has no
// converter, or that its converter cannot read, is another error that names the cause.
func (g *Gate) AddRecord(ctx context.Context, r trust.Record) (skipped []model.Skip, err error) {
	err = g.again(ctx, func(c *consent) (err error) {
		skipped, err = g.file(ctx, c, r, nil)
		return err
	})
	return skipped, err
}

func (g *Gate) keeper(lists trust.Lists) trust.Keeper {
	return trust.Keeper{House: g.config.Identity, Verifier: g.config.Verifier, Lists: lists, Model: g.config.Model}
}

func (g *Gate) converter(vocabulary string) (c trust.Converter) {
	for _, candidate := range g.config.Converters {
		if candidate.Converter != nil && candidate.Vocabulary() == vocabulary {
			c = candidate
		}
	}
	return c
}

// file converts and stores r. If it is being converted again, from is how it
// is filed now.
func (g *Gate) file(ctx context.Context, c *consent, r trust.Record, from *filedRecord) ([]model.Skip, error) {
	converter := g.converter(r.Vocabulary)
	f, err := g.keeper(g.lists(c.rules)).Convert(ctx, r, converter)
	if err != nil {
		return nil, err
	}
	chain, err := strict.Marshal(f.Chain)
	if err != nil {
		return nil, err
	}
	filed := &filedRecord{
		Slot: strict.Name(r.Vocabulary, string(f.Issuer.Domain()), f.Issuer.WebID()), Dir: "records/" + r.Vocabulary + "/" + rand.Text() + "/",
		Vocabulary: r.Vocabulary, Issuer: f.Issuer.Domain(), Tier: f.Tier, Issued: strict.Time{Time: f.Issued.Truncate(time.Millisecond)}, Stale: strict.Time{Time: f.Stale},
		Digest: strict.Digest(r.Original), Keeper: g.key.Thumbprint(), Certificate: strict.Name(converter.Certificate.Credential),
	}
	if from != nil {
		if filed.Digest != from.Digest || filed.Slot != from.Slot {
			return nil, errSwapped
		}
		filed.Issued = from.Issued
	}
	for name, data := range map[string][]byte{originalFile: r.Original, claimsFile: f.Claims, chainFile: chain} {
		if err := g.config.Pod.Create(ctx, filed.Dir+name, data); err != nil {
			g.discard(ctx, filed.Dir)
			return nil, err
		}
	}
	var old filedRecord
	var unwanted error
	err = g.commit(ctx, c, func(s *state, _ time.Time) (*entry, error) {
		switch old, unwanted = s.Records[filed.Slot], nil; {
		case from != nil && old.Dir != from.Dir:
			unwanted = errStale
		case filed.Issued.Before(old.Issued.Time):
			unwanted = fmt.Errorf("%w: the pod has a newer record from this issuer, of %s", trust.ErrInvalid, old.Issued)
		}
		return &entry{Kind: kindRecord, Record: filed}, unwanted
	})
	// After an outage the entry may exist, so both folders stay.
	if unwanted != nil || errors.Is(err, errStale) {
		g.discard(ctx, filed.Dir)
	} else if err == nil && old.Dir != "" {
		g.discard(ctx, old.Dir)
	}
	return f.Skipped, err
}

// discard deletes a folder that no entry names. What it cannot delete is never read.
func (g *Gate) discard(ctx context.Context, dir string) {
	for _, name := range []string{originalFile, claimsFile, chainFile} {
		_ = g.config.Pod.Delete(ctx, dir+name)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.originals, dir)
}
