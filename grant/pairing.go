package grant

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/trust"
)

const (
	typePossession  = "LakeOwnerKeyProof"
	typeEndorsement = "LakeOwnerKeyEndorsement"
)

type keySubject struct {
	House    string         `json:"id"`
	Key      card.PublicKey `json:"key"`
	Secret   string         `json:"secret,omitzero"`   // the digest of the token presented
	Recovery string         `json:"recovery,omitzero"` // the digest of a new recovery code
}

// secretDigest stands for a token or recovery code, however a person typed it.
// Each has 128 random bits, so a plain digest is enough.
func secretDigest(secret string) string {
	return strict.Digest([]byte(strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(secret, "-", " ")), ""))))
}

// Invite returns a token with which an owner can pair, once, within life. It
// ends any earlier token. A house that has an owner refuses.
func (g *Gate) Invite(ctx context.Context, life time.Duration) (string, error) {
	secret := rand.Text()
	err := g.again(ctx, func(c *consent) error {
		if !c.owner.IsZero() {
			return refused("this house has an owner: only their key or their recovery code replaces it")
		}
		return g.commit(ctx, c, func(_ *state, now time.Time) (*entry, error) {
			return &entry{Kind: kindInvite, Invite: &invitation{secretDigest(secret), strict.Time{Time: now.Add(life)}}}, nil
		})
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// A Pairing asks a house to take a key as its owner's (§6.1). Its JSON is the
// body of POST /owner/pair.
type Pairing struct {
	Key   card.PublicKey `json:"publicJwk"`
	Proof string         `json:"proof"` // that the sender holds Key

	// Token is from [Gate.Invite], or is the recovery code.
	Token string `json:"token,omitzero"`
	// Endorsement is the old key's, in place of a token: see [Pairing.Endorse].
	Endorsement string `json:"endorsement,omitzero"`
	// Rules, if set, are signed by Key and come into force with it.
	Rules string `json:"rules,omitzero"`
}

// NewPairing is run on the owner's device. It returns a pairing of key with the
// house that has this WebID, and a new recovery code, of which the house will
// learn only a digest.
func NewPairing(ctx context.Context, key card.Signer, webID, token string, now time.Time) (p Pairing, recoveryCode string, err error) {
	p.Token, recoveryCode = token, rand.Text()
	if p.Key, err = card.NewPublicKey(key.Public()); err != nil {
		return Pairing{}, "", err
	}
	subject := keySubject{webID, p.Key, secretDigest(token), secretDigest(recoveryCode)}
	p.Proof, err = trust.Draft{Type: typePossession, Issuer: webID, Subject: subject, At: now, Until: now.Add(5 * time.Minute)}.Sign(ctx, key)
	return p, recoveryCode, err
}

// Endorse has the owner's old key vouch for the new one.
func (p *Pairing) Endorse(ctx context.Context, old card.Signer, webID string, now time.Time) (err error) {
	p.Endorsement, err = trust.Draft{Type: typeEndorsement, Issuer: webID, Subject: keySubject{House: webID, Key: p.Key}, At: now}.Sign(ctx, old)
	return err
}

// Pair makes p's key the owner's, and reports whether its recovery code is now
// the house's. An endorsement leaves an existing code in place, so that a thief
// with the key cannot lock the owner out.
//
// Whatever the old key signed stops counting: its live grants, and its rules
// unless p brings them signed anew. A refusal is [ErrRefused].
func (g *Gate) Pair(ctx context.Context, p Pairing) (recoveryCodeSet bool, err error) {
	var proof keySubject
	held, err := trust.Open(g.config.Verifier, p.Key, p.Proof, typePossession)
	if err != nil || held.Decode(&proof) != nil || proof.House != g.webID || proof.Secret != secretDigest(p.Token) {
		return false, refused("the pairing has no fresh proof, for this house, that its sender holds the key")
	}
	if p.Rules != "" {
		if _, _, err := g.parseRules(p.Key, p.Rules); err != nil {
			return false, err
		}
	}
	err = retry(ctx, g.freshConsent, func(c *consent) error { return g.pair(ctx, c, p, proof) })
	if err == nil && p.Rules != "" {
		err = g.SetRules(ctx, p.Rules)
	}
	if err != nil {
		return false, err
	}
	c, err := g.freshConsent(ctx)
	return err == nil && proof.Recovery != "" && c.wallet.recovery == proof.Recovery, err
}

func (g *Gate) pair(ctx context.Context, c *consent, p Pairing, proof keySubject) error {
	var invite *invitation
	g.view(func(s *state) { invite = s.Invite })
	switch {
	case c.owner == p.Key:
		return nil
	case g.hasOwned(p.Key):
		return refused("this key has been replaced, and cannot come back: make a new one")
	case p.Endorsement != "":
		return g.succeed(ctx, c, p, proof)
	case !c.owner.IsZero() && proof.Secret != c.wallet.recovery:
		return refused("this house already has an owner, so its pairing token is used up: to replace the key, use the old key or the recovery code")
	case c.owner.IsZero() && (invite == nil || invite.Hash != proof.Secret || !g.now().Before(invite.Until.Time)):
		return refused("the pairing token is wrong or has expired: have the house make a new one")
	}
	// One conditional write, so of two who hold the token only one wins.
	err := wallet{p.Key, proof.Recovery}.write(ctx, g.config.Pod, c.walletVersion)
	switch {
	case errors.Is(err, store.ErrConflict):
		return errStale
	case errors.Is(err, store.ErrDenied):
		return refused("only the owner may write this pod's wallet: put the key there under the pod's own login")
	case err == nil:
		_, err = g.freshConsent(ctx)
	}
	return err
}

// succeed hands over to a key that the present one has endorsed.
func (g *Gate) succeed(ctx context.Context, c *consent, p Pairing, proof keySubject) error {
	t, err := signedBy[keySubject](g.config.Verifier, c.owner, p.Endorsement, typeEndorsement)
	if err != nil || t.Subject.House != g.webID || t.Subject.Key != p.Key {
		return refused("the new key is not endorsed by the owner's present key")
	}
	err = g.commit(ctx, c, func(*state, time.Time) (*entry, error) {
		return &entry{Kind: kindOwner, Owner: p.Key.Thumbprint(), Endorsement: p.Endorsement, Rules: p.Rules}, nil
	})
	if err != nil {
		return err
	}
	// The journal now leads from the wallet to the new key, so this write is only
	// for readers, and a Solid pod may refuse it.
	w := wallet{p.Key, c.wallet.recovery}
	if w.recovery == "" {
		w.recovery = proof.Recovery
	}
	_ = w.write(ctx, g.config.Pod, c.walletVersion)
	return nil
}
