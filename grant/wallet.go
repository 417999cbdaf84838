package grant

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/store"
)

const walletPath = "wallet/owner.jwk.json"

// A wallet is the owner's public key, as a JWK with one more member: the digest
// of their recovery code.
type wallet struct {
	key      card.PublicKey
	recovery string
}

func readWallet(ctx context.Context, pod store.PodStore) (w wallet, version store.Version, err error) {
	data, version, err := pod.Get(ctx, walletPath)
	if err != nil {
		return w, "", fmt.Errorf("%s: %w", walletPath, err)
	}
	var extra struct {
		Recovery string `json:"recovery"`
	}
	if err := errors.Join(strict.Unmarshal(data, &w.key), strict.Unmarshal(data, &extra)); err != nil || w.key.IsZero() {
		return w, "", fmt.Errorf("%w: %s is not an Ed25519 public key", store.ErrDamaged, walletPath)
	}
	w.recovery = extra.Recovery
	return w, version, nil
}

// write creates the wallet, or replaces the given version of it.
func (w wallet) write(ctx context.Context, pod store.PodStore, version store.Version) error {
	data, err := strict.Marshal(struct {
		jose.JWK
		Recovery string `json:"recovery,omitzero"`
	}{jose.NewJWK(w.key.Ed25519()), w.recovery})
	if err != nil {
		return err
	}
	if version == "" {
		return pod.Create(ctx, walletPath, data)
	}
	return pod.Replace(ctx, walletPath, data, version)
}

// WriteWallet makes key the owner's. It is how an owner pairs and recovers on a
// Solid pod, under their own login, since the house may not write /wallet/ there.
// A [Gate] notices before it next releases anything, or is asked for its [Gate.Owner].
func WriteWallet(ctx context.Context, pod store.PodStore, key card.PublicKey) error {
	if key.IsZero() {
		return errors.New("there is no key to write")
	}
	version, err := pod.Stat(ctx, walletPath)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return wallet{key: key}.write(ctx, pod, version)
}

// Owner returns the owner's key, which is zero until they pair. It reads the
// wallet afresh, so it notices [WriteWallet].
func (g *Gate) Owner(ctx context.Context) (card.PublicKey, error) {
	c, err := g.freshConsent(ctx)
	if err != nil {
		return card.PublicKey{}, err
	}
	return c.owner, nil
}

// freshConsent journals any change of the wallet, so that every replica sees it.
func (g *Gate) freshConsent(ctx context.Context) (*consent, error) {
	for {
		c, err := g.sync(ctx)
		if err != nil {
			return nil, err
		}
		version, err := g.config.Pod.Stat(ctx, walletPath)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if version == c.walletVersion && (c.owner.IsZero() || g.hasOwned(c.wallet.key)) {
			return c, nil
		}
		w, _, err := readWallet(ctx, g.config.Pod)
		if errors.Is(err, store.ErrNotFound) {
			err = fmt.Errorf("%w: this house has an owner, but %s is missing", store.ErrDamaged, walletPath)
		}
		if err != nil {
			return nil, err
		}
		e := &entry{Kind: kindOwner, Owner: w.key.Thumbprint()}
		err = g.commitNow(ctx, func(s *state, _ time.Time) (*entry, error) {
			if s.Epoch != c.epoch {
				return nil, nil // what we read may be older than what the journal now says
			}
			return e, nil
		})
		if err != nil {
			return nil, err
		}
	}
}

func (g *Gate) hasOwned(key card.PublicKey) (has bool) {
	g.view(func(s *state) { has = slices.Contains(s.Owners, key.Thumbprint()) })
	return has
}

// adopt makes the configured key the owner's, if the pod has none yet.
func (g *Gate) adopt(ctx context.Context, key card.PublicKey) error {
	c, err := g.sync(ctx)
	if err != nil {
		return err
	}
	owner := c.owner
	if owner.IsZero() && !key.IsZero() {
		// On a conflict another Gate was first, and the wallet says with which key.
		if err := (wallet{key: key}).write(ctx, g.config.Pod, ""); err != nil && !errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("%s: %w", walletPath, err)
		}
		w, _, err := readWallet(ctx, g.config.Pod)
		if err != nil {
			return err
		}
		owner = w.key
	}
	if !key.IsZero() && key != owner && !g.hasOwned(key) {
		return fmt.Errorf("%w: the configured owner's key is not the one in %s", store.ErrMismatch, walletPath)
	}
	_, err = g.freshConsent(ctx)
	return err
}
