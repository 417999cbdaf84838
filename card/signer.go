package card

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
)

// A Signer holds an Ed25519 private key, perhaps in a KMS. It must be safe for
// concurrent use.
type Signer interface {
	// Public returns the public half, which never changes.
	Public() ed25519.PublicKey
	// Sign returns the plain Ed25519 signature of message.
	Sign(ctx context.Context, message []byte) ([]byte, error)
}

// NewSigner adapts any Ed25519 [crypto.Signer]. Some services cap what they
// sign (AWS KMS at 4,096 bytes, less than a study offer), so its errors give
// the size of the message.
func NewSigner(s crypto.Signer) (Signer, error) {
	if s == nil {
		return nil, errors.New("there is no crypto.Signer to adapt")
	}
	public, ok := s.Public().(ed25519.PublicKey)
	if !ok {
		return nil, fmt.Errorf("the Lake needs an Ed25519 key, not %T", s.Public())
	}
	key, err := NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	return &cryptoSigner{s, key}, nil
}

type cryptoSigner struct {
	signer crypto.Signer
	public PublicKey
}

func (s *cryptoSigner) Public() ed25519.PublicKey { return s.public.Ed25519() }

// Format keeps the adapted key out of anything that is printed.
func (s *cryptoSigner) Format(f fmt.State, _ rune) { fmt.Fprint(f, "signer ", s.public.thumbprint) }

func (s *cryptoSigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	signature, err := s.signer.Sign(rand.Reader, message, crypto.Hash(0))
	if err != nil {
		return nil, fmt.Errorf("signing %d bytes: %w", len(message), err)
	}
	return signature, nil
}
