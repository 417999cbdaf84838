package grant

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/trust"
)

const typeRules = "LakeRules"

type rulesSubject struct {
	House   string `json:"id"`
	Version int64  `json:"version"`
	File    []byte `json:"file"`
}

// SignRules signs a rules file with the owner's key, for the house with this
// WebID. The version must be higher than any that the key has signed for it.
func SignRules(ctx context.Context, owner card.Signer, webID string, version int64, file []byte, now time.Time) (string, error) {
	return trust.Draft{Type: typeRules, Issuer: webID, Subject: rulesSubject{webID, version, file}, At: now}.Sign(ctx, owner)
}

// OpenRules returns the file and version of rules that owner signed for this house.
func OpenRules(v *card.Verifier, owner card.PublicKey, webID, signed string) (file []byte, version int64, err error) {
	t, err := signedBy[rulesSubject](v, owner, signed, typeRules)
	if err != nil || t.signer != owner.Thumbprint() {
		return nil, 0, refused("the rules are not signed by the owner's key")
	}
	if t.Subject.House != webID {
		return nil, 0, refused("the rules were signed for another house")
	}
	if t.Subject.Version < 1 {
		return nil, 0, refused("the rules' version must be 1 or more")
	}
	return t.Subject.File, t.Subject.Version, nil
}

// Rules are the rules in force.
type Rules struct {
	*decide.Rules
	Version int64  // 0 until the owner's present key has signed any
	Signed  string // as [SignRules] returned them
}

// Rules returns the rules in force. Until the owner signs some, they are
// [decide.Default].
func (g *Gate) Rules(ctx context.Context) (Rules, error) {
	c, err := g.sync(ctx)
	if err != nil {
		return Rules{}, err
	}
	return Rules{c.rules, c.version, c.signed}, nil
}

// SetRules puts newly signed rules into force, for new offers and for the
// standing grants already made. A refusal is [ErrRefused].
func (g *Gate) SetRules(ctx context.Context, signed string) error {
	return g.again(ctx, func(c *consent) error {
		_, version, err := g.parseRules(c.owner, signed)
		if err != nil || signed == c.signed {
			return err
		}
		return g.commit(ctx, c, func(s *state, _ time.Time) (*entry, error) {
			if latest := s.RulesVersion[c.owner.Thumbprint()]; version <= latest {
				return nil, refused("these rules are version %d, and the house has seen version %d: sign them again with a higher one", version, latest)
			}
			return &entry{Kind: kindRules, Rules: signed}, nil
		})
	})
}

func (g *Gate) ruleOptions() decide.Options {
	return decide.Options{Model: g.config.Model, Sandbox: g.config.Verifier.Sandbox(), MaxBytes: g.config.Limits.RulesBytes}
}

func (g *Gate) parseRules(owner card.PublicKey, signed string) (*decide.Rules, int64, error) {
	file, version, err := OpenRules(g.config.Verifier, owner, g.webID, signed)
	if err != nil {
		return nil, 0, err
	}
	rules, err := decide.Parse("rules.yaml", file, g.ruleOptions())
	if err != nil {
		return nil, version, refused("%w", err)
	}
	return rules, version, nil
}

// consent is the owner's key and rules, verified, as of one epoch of the journal.
type consent struct {
	epoch         int64
	wallet        wallet
	walletVersion store.Version
	owner         card.PublicKey // zero until paired
	rules         *decide.Rules
	version       int64
	signed        string
}

func (g *Gate) currentConsent(ctx context.Context) (*consent, error) {
	g.mu.Lock()
	s, c := g.state, g.consent
	if c != nil && c.epoch == s.Epoch {
		g.mu.Unlock()
		return c, nil
	}
	c = &consent{epoch: s.Epoch, rules: decide.Default(g.ruleOptions())}
	signed, endorsements, owners := s.Rules, slices.Clone(s.Endorsements), slices.Clone(s.Owners)
	g.mu.Unlock()

	var err error
	c.wallet, c.walletVersion, err = readWallet(ctx, g.config.Pod)
	if errors.Is(err, store.ErrNotFound) && len(owners) > 0 {
		return nil, fmt.Errorf("%w: this house has an owner, but %s is missing", store.ErrDamaged, walletPath)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	// The wallet is the root. A change of key in the journal counts only if the
	// key before it signed it.
	c.owner = c.wallet.key
	for _, e := range endorsements {
		if t, err := signedBy[keySubject](g.config.Verifier, c.owner, e, typeEndorsement); err == nil && t.Subject.House == g.webID {
			c.owner = t.Subject.Key
		}
	}
	if i := slices.Index(owners, c.owner.Thumbprint()); i >= 0 && i < len(owners)-1 {
		return nil, fmt.Errorf("%w: the key in %s has been replaced, and cannot come back: write a new one", store.ErrMismatch, walletPath)
	}
	// Rules that another key signed, as after a recovery, count for nothing.
	if rules, version, err := g.parseRules(c.owner, signed); err == nil {
		c.rules, c.version, c.signed = rules, version, signed
	} else if version != 0 {
		return nil, fmt.Errorf("the owner's rules do not load in this configuration: %v", err) //nolint:errorlint // not the caller's refusal
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.consent == nil || g.consent.epoch < c.epoch {
		g.consent = c
	}
	return c, nil
}
