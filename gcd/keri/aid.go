package keri

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/gcd/internal/cesr"
	"github.com/lake-go/lake/gcd/internal/said"
	"github.com/lake-go/lake/internal/text"
)

// A SAID names a document by its BLAKE3 digest: 44 characters, starting with E.
type SAID string

// An AID is an autonomic identifier: 44 characters that prove who controls
// them. One that starts with E is the digest of its first key event. With D it
// is its first Ed25519 key, and with B a key that can never be replaced.
type AID string

// ParseAID checks the form of an identifier that a person supplied, ignoring
// blank space around it. Letter case matters.
func ParseAID(s string) (AID, error) {
	s = strings.TrimSpace(s)
	if err := checkAID(s); err != nil {
		return "", refusal(err)
	}
	return AID(s), nil
}

// KeyAID returns the non-transferable identifier of a key. It needs no log, and
// can receive credentials but not issue them.
func KeyAID(key ed25519.PublicKey) (AID, error) {
	if _, err := card.NewPublicKey(key); err != nil {
		return "", refusal(err)
	}
	return AID(cesr.Encode("B", key)), nil
}

func checkAID(s string) error {
	switch {
	case strings.HasPrefix(s, "E"):
		return checkSAID(s)
	case strings.HasPrefix(s, "B"), strings.HasPrefix(s, "D"):
		_, err := parseKey(s)
		return err
	}
	return fmt.Errorf("%w: the identifier %s; expected 44 characters that start with B, D or E", errors.ErrUnsupported, text.Quote(s))
}

func checkSAID(s string) error {
	if len(s) >= 44 && s[0] != 'E' {
		return fmt.Errorf("%w: the digest %s; only BLAKE3-256 is read", errors.ErrUnsupported, text.Quote(s))
	}
	_, err := cesr.Decode(s, "E", 32)
	return err
}

func parseKey(s string) (ed25519.PublicKey, error) {
	if !strings.HasPrefix(s, "B") && !strings.HasPrefix(s, "D") {
		return nil, fmt.Errorf("%w: the key %s; only Ed25519 is read", errors.ErrUnsupported, text.Quote(s))
	}
	key, err := cesr.Decode(s, s[:1], ed25519.PublicKeySize)
	if err != nil {
		return nil, err
	}
	if _, err := card.NewPublicKey(key); err != nil {
		return nil, fmt.Errorf("key %s: %w", s, err)
	}
	return key, nil
}

// commitment hides a next key until it is used. It digests the key's text.
func commitment(key string) string { return said.Digest([]byte(key)) }
