package jose

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"

	"filippo.io/edwards25519"
	"github.com/lestrrat-go/jwx/v2/jwk"

	"github.com/lake-go/lake/internal/strict"
)

// JWK is an Ed25519 public key in JSON.
type JWK struct {
	Kty string     `json:"kty"`
	Crv string     `json:"crv"`
	X   string     `json:"x"`
	Kid string     `json:"kid"`
	Alg string     `json:"alg,omitempty"`
	D   strict.Raw `json:"d,omitzero"` // present only to be refused
}

// NewJWK returns key's JWK, with its thumbprint as kid.
func NewJWK(key ed25519.PublicKey) JWK {
	return JWK{Kty: "OKP", Crv: "Ed25519", X: Encode(key), Kid: Thumbprint(key), Alg: "EdDSA"}
}

// Key returns the key's bytes, which still need CheckKey.
func (j JWK) Key() (ed25519.PublicKey, error) {
	switch {
	case j.Kty != "OKP" || j.Crv != "Ed25519" || j.Alg != "" && j.Alg != "EdDSA":
		return nil, errors.New("the JWK is not an Ed25519 key for EdDSA")
	case j.D != nil:
		return nil, errors.New("the JWK holds a private key")
	}
	key, err := Decode(j.X)
	if err != nil {
		return nil, fmt.Errorf("the JWK's x is %w", err)
	}
	return key, nil
}

// CheckKey refuses what is not a point, and points of small order, under which
// crypto/ed25519 accepts a constant signature.
func CheckKey(key ed25519.PublicKey) error {
	point, err := new(edwards25519.Point).SetBytes(key)
	if err != nil {
		return fmt.Errorf("these %d bytes are not an Ed25519 public key", len(key))
	}
	if point.MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 1 {
		return errors.New("the public key has small order, so anyone can sign under it")
	}
	return nil
}

// Thumbprint returns key's RFC 7638 thumbprint.
func Thumbprint(key ed25519.PublicKey) string {
	sum := sha256.Sum256([]byte(`{"crv":"Ed25519","kty":"OKP","x":"` + Encode(key) + `"}`))
	return Encode(sum[:])
}

// ParsePrivateJWK reads an Ed25519 private key from a JWK.
func ParsePrivateJWK(data []byte) (ed25519.PrivateKey, error) {
	var members map[string]strict.Raw
	if err := strict.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	var kty string
	if strict.Unmarshal(members["kty"], &kty) != nil || kty != "OKP" || members["d"] == nil {
		return nil, errors.New("the JWK is not an Ed25519 private key, which has kty OKP and a d")
	}
	parsed, err := jwk.ParseKey(data)
	if err != nil {
		return nil, err
	}
	okp, ok := parsed.(jwk.OKPPrivateKey)
	if !ok || okp.Crv().String() != "Ed25519" || len(okp.D()) != ed25519.SeedSize {
		return nil, errors.New("the JWK is not an Ed25519 private key")
	}
	key := ed25519.NewKeyFromSeed(okp.D())
	if !bytes.Equal(key[ed25519.SeedSize:], okp.X()) {
		return nil, errors.New("the JWK's x does not belong to its d")
	}
	return key, nil
}
