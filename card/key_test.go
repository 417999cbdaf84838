package card_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
)

func seeded(b byte) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{b}, 32)) }

func fixedKey(t testing.TB, b byte) card.Signer {
	signer, err := card.NewSigner(seeded(b))
	require.NoError(t, err)
	return signer
}

func TestAPublicKeyIsAJWKNamedByItsThumbprint(t *testing.T) {
	// RFC 8037, appendices A.2 and A.3.
	const x, thumbprint = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo", "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
	var key card.PublicKey
	require.NoError(t, json.Unmarshal([]byte(`{"kty":"OKP","crv":"Ed25519","kid":"label","x":"`+x+`"}`), &key))
	want, err := card.ParseThumbprint(thumbprint)
	require.NoError(t, err)
	require.Equal(t, want, key.Thumbprint())
	written, err := json.Marshal(key)
	require.NoError(t, err)
	require.JSONEq(t, `{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","kid":"`+thumbprint+`","x":"`+x+`"}`, string(written))

	require.ErrorContains(t, json.Unmarshal([]byte(`{"kty":"OKP","crv":"Ed25519","d":"AA","x":"`+x+`"}`), &key), "private key")
	_, err = json.Marshal(card.PublicKey{})
	require.ErrorContains(t, err, "no public key")
	for _, s := range []string{"", "label", thumbprint + "=", thumbprint[:42] + "l"} {
		_, err := card.ParseThumbprint(s)
		require.ErrorContains(t, err, "not a key thumbprint")
	}
}

// A kms is a crypto.Signer that will not sign much at once.
type kms struct{ ed25519.PrivateKey }

func (k kms) Sign(random io.Reader, message []byte, options crypto.SignerOpts) ([]byte, error) {
	if len(message) > 4096 {
		return nil, errors.New("ValidationException")
	}
	return k.PrivateKey.Sign(random, message, options)
}

func TestAnyEd25519CryptoSignerCanSignACard(t *testing.T) {
	signer, err := card.NewSigner(kms{seeded(1)})
	require.NoError(t, err)
	clear(signer.Public())
	me, err := card.New(t.Context(), signer, hospital)
	require.NoError(t, err)
	require.Equal(t, seeded(1).Public(), me.Public())

	_, err = me.Sign(t.Context(), make([]byte, 5000))
	require.EqualError(t, err, "signing 5000 bytes: ValidationException")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = me.Sign(ended, nil)
	require.ErrorIs(t, err, context.Canceled)
}

func TestOtherCryptoSignersAreRefused(t *testing.T) {
	p256, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	for cause, signer := range map[string]crypto.Signer{"not *ecdsa.PublicKey": p256, "no crypto.Signer": nil, "small order": make(ed25519.PrivateKey, 64)} {
		_, err := card.NewSigner(signer)
		require.ErrorContains(t, err, cause)
	}
}

func TestPrintingAKeyShowsNoSecret(t *testing.T) {
	key, err := card.ParseKey(keyFiles(t)["PKCS#8"], nil)
	require.NoError(t, err)
	me, err := card.New(t.Context(), key, hospital)
	require.NoError(t, err)
	for _, holder := range []any{key, *key, struct{ hidden card.PrivateKey }{*key}, me, fixedKey(t, 7)} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			require.NotRegexp(t, `7 7 7 7|0x7, 0x7, |07070707|\a\a|\\a\\a`, fmt.Sprintf(verb, holder))
		}
	}
}

func TestAnEmptyPrivateKeySignsNothing(t *testing.T) {
	for _, key := range []*card.PrivateKey{nil, {}} {
		_, err := key.Sign(t.Context(), nil)
		require.ErrorContains(t, err, "private key is empty")
		_, err = key.Marshal(nil)
		require.ErrorContains(t, err, "private key is empty")
	}
}
