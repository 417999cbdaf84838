package grant

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/trust"
)

// A reading is what the records gave for one study.
type reading struct {
	claims   []model.Claim
	problems []string // values that were dropped, and why
	missing  string   // set if some vocabulary has no verified record of the tier
}

// readRecords verifies the records that o's study draws on, and reads fields
// from them. With no fields it reads nothing.
func (g *Gate) readRecords(ctx context.Context, lists trust.Lists, o *filedOffer, fields []model.Field) (r reading, err error) {
	verified := map[string]bool{} // by vocabulary
	for _, f := range o.Study.Fields() {
		_, vocabulary, _ := g.config.Model.Lookup(f)
		verified[vocabulary] = false
	}
	for _, record := range g.records() {
		if _, needed := verified[record.Vocabulary]; !needed || record.Tier < o.minTier() {
			continue
		}
		values, err := g.verify(ctx, lists, record, fields)
		if err == nil && fields != nil && record.stale(g.now()) {
			err = g.refresh(ctx, record)
		}
		if err != nil && !errors.Is(err, trust.ErrInvalid) {
			return r, err
		}
		r.problems = append(r.problems, problems(record, values, err)...)
		if err == nil && values.Tier >= o.minTier() {
			verified[record.Vocabulary], r.claims = true, append(r.claims, values.Claims...)
		}
	}
	for _, vocabulary := range slices.Sorted(maps.Keys(verified)) {
		if !verified[vocabulary] {
			r.missing = fmt.Sprintf("there is no verified %s record that is at least %s", vocabulary, o.minTier())
		}
	}
	return r, nil
}

func (g *Gate) records() (all []filedRecord) {
	g.view(func(s *state) {
		for _, slot := range slices.Sorted(maps.Keys(s.Records)) {
			all = append(all, s.Records[slot])
		}
	})
	return all
}

// verify checks one record's chain. A file that is gone is a broken link, but
// one that cannot be read is an outage: it must not look like a "no".
func (g *Gate) verify(ctx context.Context, lists trust.Lists, record filedRecord, fields []model.Field) (*trust.Values, error) {
	if record.Keeper != g.key.Thumbprint() {
		// The pod has moved house. Its issuer's signature still holds.
		return nil, g.refresh(ctx, record)
	}
	digest, err := g.originalDigest(ctx, record.Dir)
	var claims []byte
	var chain trust.Chain
	if err == nil {
		claims, _, err = g.config.Pod.Get(ctx, record.Dir+claimsFile)
	}
	if err == nil {
		chain, err = g.readChain(ctx, record.Dir)
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil, g.lost(ctx, record)
	}
	if err != nil {
		return nil, err
	}
	if digest != record.Digest {
		return nil, fmt.Errorf("%w: the original has changed since it was filed", trust.ErrInvalid)
	}
	values, err := g.keeper(lists).Verify(ctx, chain, digest, claims, fields)
	if errors.Is(err, trust.ErrInvalid) && g.recertified(record, chain) {
		return nil, g.refresh(ctx, record)
	}
	return values, err
}

// recertified reports whether a record still has the converter's certificate that
// it was filed with, and the house now has another. Certificates expire, and an
// owner should not have to fetch their record again for that.
func (g *Gate) recertified(record filedRecord, chain trust.Chain) bool {
	current := g.converter(record.Vocabulary).Certificate.Credential
	return current != "" && current != chain.Converter.Credential && strict.Name(chain.Converter.Credential) == record.Certificate
}

// lost explains a file of a record that is not there.
func (g *Gate) lost(ctx context.Context, record filedRecord) error {
	if err := g.catchUp(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(g.records(), func(r filedRecord) bool { return r.Dir == record.Dir }) {
		return errStale // it was replaced as we read
	}
	return fmt.Errorf("%w: one of its files is missing", trust.ErrInvalid)
}

func (g *Gate) readChain(ctx context.Context, dir string) (chain trust.Chain, err error) {
	data, _, err := g.config.Pod.Get(ctx, dir+chainFile)
	if err == nil && strict.Unmarshal(data, &chain) != nil {
		err = fmt.Errorf("%w: its certificates are not JSON", trust.ErrInvalid)
	}
	return chain, err
}

type hashed struct {
	version store.Version
	digest  string
}

// originalDigest reads an original only when its version has changed.
func (g *Gate) originalDigest(ctx context.Context, dir string) (string, error) {
	g.mu.Lock()
	known, ok := g.originals[dir]
	g.mu.Unlock()
	if ok {
		if version, err := g.config.Pod.Stat(ctx, dir+originalFile); err != nil || version == known.version {
			return known.digest, err
		}
	}
	data, version, err := g.config.Pod.Get(ctx, dir+originalFile)
	if err != nil {
		return "", err
	}
	known = hashed{version, strict.Digest(data)}
	g.mu.Lock()
	defer g.mu.Unlock()
	set(&g.originals, dir, known)
	return known.digest, nil
}

// refresh converts a record again, as when its owner enters a new age band. On
// success it returns errStale, so that the caller reads the new claims.
func (g *Gate) refresh(ctx context.Context, record filedRecord) error {
	c, err := g.sync(ctx)
	if err != nil {
		return err
	}
	r := trust.Record{Vocabulary: record.Vocabulary}
	chain, err := g.readChain(ctx, record.Dir)
	if err == nil {
		r.Original, _, err = g.config.Pod.Get(ctx, record.Dir+originalFile)
	}
	if errors.Is(err, store.ErrNotFound) {
		return g.lost(ctx, record)
	}
	if r.Credential = chain.Record; err == nil {
		_, err = g.file(ctx, c, r, &record)
	}
	if err != nil {
		return fmt.Errorf("converting it again: %w", err)
	}
	if slices.ContainsFunc(g.records(), func(r filedRecord) bool { return r.Slot == record.Slot && r.stale(g.now()) }) {
		return errors.New("the converter's new claims are already stale")
	}
	return errStale
}

func problems(record filedRecord, values *trust.Values, err error) (found []string) {
	name := fmt.Sprintf("the %s %s record", record.Tier, record.Vocabulary)
	if record.Issuer != "" {
		name += " from " + string(record.Issuer)
	}
	if err != nil {
		return []string{fmt.Sprintf("all of %s is dropped: %v", name, err)}
	}
	for _, d := range values.Dropped {
		found = append(found, fmt.Sprintf("claim %d (%s) of %s is dropped: it has changed since it was signed", d.Index+1, d.Field, name))
	}
	return found
}

// A Holding describes a record in the pod, without its contents.
type Holding struct {
	Vocabulary string      `json:"vocabulary"`
	Issuer     card.Domain `json:"issuer,omitzero"`
	Tier       model.Tier  `json:"tier"`
	Issued     time.Time   `json:"issued"`
	Problems   []string    `json:"problems,omitzero"` // which values would be dropped now, and why
}

// Holdings checks every record's chain, for the owner.
func (g *Gate) Holdings(ctx context.Context) (all []Holding, err error) {
	err = g.again(ctx, func(c *consent) error {
		all = nil
		for _, record := range g.records() {
			values, err := g.verify(ctx, g.lists(c.rules), record, nil)
			if err != nil && !errors.Is(err, trust.ErrInvalid) {
				return err
			}
			all = append(all, Holding{record.Vocabulary, record.Issuer, record.Tier, record.Issued.UTC(), problems(record, values, err)})
		}
		return nil
	})
	return all, err
}
