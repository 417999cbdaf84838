package solid

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/lake-go/lake/internal/strict"
)

// A prover makes DPoP proofs (RFC 9449 §4.2). Its key never leaves the process.
// It is P-256, because Solid servers refuse proofs by Ed25519 keys.
type prover struct {
	key    *ecdsa.PrivateKey
	header string
	nonces sync.Map // by host, the last one that the server gave
}

func encode(b []byte) string { return base64.RawURLEncoding.EncodeToString(b) }

func newProver() (*prover, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	point, err := key.PublicKey.Bytes() // 4, x, y
	if err != nil {
		return nil, err
	}
	header := fmt.Appendf(nil, `{"typ":"dpop+jwt","alg":"ES256","jwk":{"kty":"EC","crv":"P-256","x":%q,"y":%q}}`,
		encode(point[1:33]), encode(point[33:]))
	return &prover{key: key, header: encode(header)}, nil
}

// proof is good for one request. The token is empty when asking for one.
func (p *prover) proof(method string, target *url.URL, token, nonce string, now time.Time) (string, error) {
	bare := url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path, RawPath: target.RawPath}
	claims := map[string]any{"jti": rand.Text(), "htm": method, "htu": bare.String(), "iat": now.Unix()}
	if token != "" {
		sum := sha256.Sum256([]byte(token))
		claims["ath"] = encode(sum[:])
	}
	if nonce != "" {
		claims["nonce"] = nonce
	}
	payload, err := strict.Marshal(claims)
	if err != nil {
		return "", err
	}
	input := p.header + "." + encode(payload)
	sum := sha256.Sum256([]byte(input))
	r, s, err := ecdsa.Sign(rand.Reader, p.key, sum[:])
	if err != nil {
		return "", err
	}
	signature := make([]byte, 64)
	r.FillBytes(signature[:32])
	s.FillBytes(signature[32:])
	return input + "." + encode(signature), nil
}
