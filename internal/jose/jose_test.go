package jose_test

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/jose"
)

var (
	private = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public  = private.Public().(ed25519.PublicKey)
	payload = []byte(`{"kind":"offer"}`)
	types   = []string{jose.TypCard, jose.TypEnvelope, jose.TypCredential, jose.TypAgreement}
)

type signer func(message []byte) ([]byte, error)

func (signer) Public() ed25519.PublicKey                          { return public }
func (s signer) Sign(_ context.Context, m []byte) ([]byte, error) { return s(m) }

var honest = signer(func(message []byte) ([]byte, error) { return ed25519.Sign(private, message), nil })

// signedWith signs the payload under any header.
func signedWith(header string) jose.Flat {
	protected := jose.Encode([]byte(header))
	return jose.Flat{Protected: protected, Signature: jose.Encode(ed25519.Sign(private, jose.SigningInput(protected, payload)))}
}

func TestOneKindsSignatureIsNeverAnothers(t *testing.T) {
	for _, signed := range types {
		f, err := jose.Sign(t.Context(), honest, signed, payload)
		require.NoError(t, err)
		for _, wanted := range types {
			kid, err := f.Verify(public, wanted, payload)
			if wanted != signed {
				require.ErrorContains(t, err, "JWS typ is")
				continue
			}
			require.NoError(t, err)
			require.Equal(t, jose.Thumbprint(public), kid)
		}
	}
}

func TestAValidSignatureUnderABadHeaderIsRefused(t *testing.T) {
	const start = `{"alg":"EdDSA","typ":"JOSE"`
	_, err := signedWith(start+`,"other":1}`).Verify(public, jose.TypCard, payload)
	require.NoError(t, err)
	for header, cause := range map[string]string{
		`{"alg":"none","typ":"JOSE"}`:             `alg is "none"`,
		`{"alg":"HS256","typ":"JOSE"}`:            `alg is "HS256"`,
		`{"ALG":"EdDSA","typ":"JOSE"}`:            `alg is ""`,
		`{"alg":"EdDSA"}`:                         `typ is ""`,
		start + `,"crit":[]}`:                     "crit",
		start + `,"crit":null}`:                   "crit",
		start + `,"b64":false}`:                   "b64",
		start + `,"alg":"none"}`:                  "duplicate",
		start + `,"kid":7}`:                       "wrong type",
		start + strings.Repeat(" ", 40_960) + "}": "limit of 4096 bytes",
	} {
		_, err := signedWith(header).Verify(public, jose.TypCard, payload)
		require.ErrorContains(t, err, cause)
	}
}

func TestASignatureHasOneSpelling(t *testing.T) {
	for _, loose := range []string{"AA==", "AA=", "AB", "AA\n", "A\r\nA", " AA", "+/8", "A"} {
		_, err := jose.Decode(loose)
		require.ErrorContains(t, err, "not strict base64url", loose)
	}
	f := signedWith(`{"alg":"EdDSA","typ":"JOSE"}`)
	for _, changed := range []jose.Flat{{Protected: f.Protected + "\n", Signature: f.Signature}, {Protected: f.Protected, Signature: f.Signature + "=="}} {
		_, err := changed.Verify(public, jose.TypCard, payload)
		require.ErrorContains(t, err, "not strict base64url")
	}
	for _, key := range []ed25519.PublicKey{nil, public[:31]} {
		_, err := f.Verify(key, jose.TypCard, payload)
		require.ErrorIs(t, err, jose.ErrSignature)
	}
}

func TestCompactAndDetachedFormsAreNotEachOther(t *testing.T) {
	compact, err := jose.SignCompact(t.Context(), honest, jose.TypAgreement, payload)
	require.NoError(t, err)
	detached, err := jose.SignDetached(t.Context(), honest, jose.TypAgreement, payload)
	require.NoError(t, err)
	require.NoError(t, jose.VerifyDetached(public, jose.TypAgreement, detached, payload))
	require.ErrorIs(t, jose.VerifyDetached(public, jose.TypAgreement, detached, payload[1:]), jose.ErrSignature)
	require.ErrorContains(t, jose.VerifyDetached(public, jose.TypAgreement, compact, payload), "not a detached JWS")
	for token, cause := range map[string]string{"a.b": "not a compact JWS", compact + ".a": "not a compact JWS", "a.AA==.c": "JWS payload"} {
		_, _, err := jose.Split(token)
		require.ErrorContains(t, err, cause)
	}
}

func TestAFailingSignerSignsNothing(t *testing.T) {
	for cause, s := range map[string]signer{
		"the KMS is down":   func([]byte) ([]byte, error) { return nil, errors.New("the KMS is down") },
		"returned 71 bytes": func([]byte) ([]byte, error) { return make([]byte, 71), nil },
	} {
		for _, sign := range []func(context.Context, jose.Signer, string, []byte) (string, error){jose.SignCompact, jose.SignDetached} {
			token, err := sign(t.Context(), s, jose.TypCredential, payload)
			require.ErrorContains(t, err, cause)
			require.Empty(t, token)
		}
	}
}

func TestEveryEncodingOfAKeyOfSmallOrderIsRefused(t *testing.T) {
	zeros, ones := strings.Repeat("00", 31), strings.Repeat("ff", 30)+"7f"
	for _, encoding := range []string{
		"00" + zeros, "01" + zeros, "ec" + ones, "ed" + ones, "ee" + ones,
		"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05", "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
	} {
		key, err := hex.DecodeString(encoding)
		require.NoError(t, err)
		require.ErrorContains(t, jose.CheckKey(key), "small order")
		key[31] |= 0x80
		require.ErrorContains(t, jose.CheckKey(key), "small order")
	}
	require.NoError(t, jose.CheckKey(public))
	for _, key := range [][]byte{nil, public[:31], append([]byte{2}, make([]byte, 31)...)} {
		require.ErrorContains(t, jose.CheckKey(key), "not an Ed25519 public key")
	}
}

func TestAPublicJWKIsEd25519AndHoldsNoSecret(t *testing.T) {
	key, err := jose.NewJWK(public).Key()
	require.NoError(t, err)
	require.Equal(t, public, key)
	for _, c := range []struct {
		cause string
		spoil func(*jose.JWK)
	}{
		{"not an Ed25519 key", func(j *jose.JWK) { j.Kty = "EC" }},
		{"not an Ed25519 key", func(j *jose.JWK) { j.Crv = "Ed448" }},
		{"not an Ed25519 key", func(j *jose.JWK) { j.Alg = "HS256" }},
		{"private key", func(j *jose.JWK) { j.D = []byte(`"AA"`) }},
		{"not strict base64url", func(j *jose.JWK) { j.X += "=" }},
	} {
		jwk := jose.NewJWK(public)
		c.spoil(&jwk)
		_, err := jwk.Key()
		require.ErrorContains(t, err, c.cause)
	}
}

func TestAPrivateJWKMustBeWholeAndConsistent(t *testing.T) {
	d, x := jose.Encode(private.Seed()), jose.Encode(public)
	file := `{"kty":"OKP","crv":"Ed25519","d":"` + d + `","x":"` + x + `"}`
	key, err := jose.ParsePrivateJWK([]byte(file))
	require.NoError(t, err)
	require.Equal(t, private, key)
	for _, c := range [][3]string{
		{x, d, "does not belong"}, {d, "AAAA", "not an Ed25519 private key"}, {"Ed25519", "X25519", "not an Ed25519 private key"},
		{"OKP", "RSA", "not an Ed25519 private key"}, {`"x"`, `"y"`, "x is missing"}, {"}", "", "cut off"},
	} {
		_, err := jose.ParsePrivateJWK([]byte(strings.Replace(file, c[0], c[1], 1)))
		require.ErrorContains(t, err, c[2])
	}
}

// No text but the token that was signed verifies, and a header is accepted only
// if another parser finds the right alg and typ in it, and no crit.
func FuzzVerify(f *testing.F) {
	genuine, err := jose.SignCompact(f.Context(), honest, jose.TypCredential, payload)
	require.NoError(f, err)
	f.Add(genuine, `{"alg":"EdDSA","typ":"vc+jwt","kid":"k"}`)
	f.Add(genuine+"\n", `{"alg":"none","\u0061lg":"EdDSA","typ":"vc+jwt"}`)
	f.Add("..", `{"alg":"EdDSA","typ":"vc+jwt","crit":null}`)
	f.Fuzz(func(t *testing.T, token, header string) {
		flat, signed, err := jose.Split(token)
		if err == nil {
			_, err = flat.Verify(public, jose.TypCredential, signed)
		}
		require.Equal(t, token == genuine, err == nil)

		if _, err := signedWith(header).Verify(public, jose.TypCredential, payload); err == nil {
			var members map[string]any
			require.NoError(t, json.Unmarshal([]byte(header), &members))
			require.Equal(t, []any{"EdDSA", "vc+jwt"}, []any{members["alg"], members["typ"]})
			require.NotContains(t, members, "crit")
		}
	})
}
