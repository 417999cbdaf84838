package card_test

import (
	"crypto/ed25519"
	"encoding/json"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/guard/guardtest"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
)

const (
	lakeJSON = "https://hospital.example/.well-known/lake.json"
	didJSON  = "https://hospital.example/.well-known/did.json"
	rootCard = "https://hospital.example/.well-known/agent-card.json"
	txtName  = "_lake.hospital.example"
)

// A world is a production verifier on a pretend Internet, with a clock to move.
type world struct {
	*guardtest.Net
	*card.Verifier
	elapsed atomic.Int64
}

func newWorld(t *testing.T, c card.Config) *world {
	w := &world{Net: guardtest.New(t)}
	c.Now = func() time.Time { return time.Unix(1_800_000_000, w.elapsed.Load()) }
	c.Network.Dial, c.Network.RootCAs = w.Dial, w.Roots
	if c.Network.Resolver == nil {
		c.Network.Resolver = w.Net
	}
	w.Verifier = card.NewVerifier(c)
	t.Cleanup(w.CloseIdleConnections)
	return w
}

func (w *world) wait(d time.Duration) { w.elapsed.Add(int64(d)) }

// proof returns how a card's domain was proved, or the error.
func (w *world) proof(t *testing.T, data []byte) (card.Proof, error) {
	v, err := w.Verify(t.Context(), data)
	return v.Proof(), err
}

func (w *world) proves(t *testing.T, data []byte, want card.Proof) {
	t.Helper()
	got, err := w.proof(t, data)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func (w *world) refuses(t *testing.T, data []byte, want error, cause string) {
	t.Helper()
	got, err := w.proof(t, data)
	require.ErrorIs(t, err, want)
	require.ErrorContains(t, err, cause)
	require.Empty(t, got)
	for _, other := range []error{card.ErrMalformed, card.ErrUnsigned, card.ErrForged, card.ErrDomain, card.ErrUnavailable} {
		if other != want { //nolint:errorlint // these are the sentinels themselves
			require.NotErrorIs(t, err, other)
		}
	}
}

var hospital = card.Profile{Role: card.Specialist, WebID: "https://hospital.example/#issuer", Domain: "hospital.example", Endpoint: "https://hospital.example/a2a"}

func identity(t testing.TB, p card.Profile) *card.Identity {
	id, err := card.New(t.Context(), card.GenerateKey(), p)
	require.NoError(t, err)
	return id
}

func records(t *testing.T, keys ...card.PublicKey) card.Records {
	r, err := card.NewRecords("hospital.example", keys...)
	require.NoError(t, err)
	return r
}

type object = map[string]any

// A draft is a card to change at will, and then sign.
type draft struct {
	t    testing.TB
	key  card.Signer
	tree object
}

func newDraft(t testing.TB, p card.Profile) *draft {
	id := identity(t, p)
	d := &draft{t, id, treeOf(t, id.Card().Bytes())}
	delete(d.tree, "signatures")
	return d
}

// labelled returns a draft whose kid is a label, as the reference's are.
func labelled(t testing.TB, p card.Profile, kid string) *draft {
	d := newDraft(t, p)
	d.jwk()["kid"] = kid
	return d
}

func treeOf(t testing.TB, data []byte) (tree object) {
	require.NoError(t, json.Unmarshal(data, &tree))
	return tree
}

func (d *draft) capabilities() object { return d.tree["capabilities"].(object) }
func (d *draft) params() object       { return d.extension()["params"].(object) }
func (d *draft) jwk() object          { return d.params()["publicJwk"].(object) }

// extension returns the Lake's, which these tests keep last.
func (d *draft) extension() object {
	all := d.capabilities()["extensions"].([]any)
	return all[len(all)-1].(object)
}

func (d *draft) thumbprint() card.Thumbprint { return card.Thumbprint(jose.Thumbprint(d.key.Public())) }

func (d *draft) header() object {
	return object{"alg": "EdDSA", "typ": "JOSE", "kid": d.jwk()["kid"]}
}

func (d *draft) signature(header, signed any) jose.Flat {
	protected := jose.Encode(jcs(d.t, header))
	signature, err := d.key.Sign(d.t.Context(), jose.SigningInput(protected, jcs(d.t, signed)))
	require.NoError(d.t, err)
	require.Len(d.t, signature, ed25519.SignatureSize)
	return jose.Flat{Protected: protected, Signature: jose.Encode(signature)}
}

// with returns the card with these signatures.
func (d *draft) with(signatures ...jose.Flat) []byte {
	d.tree["signatures"] = signatures
	defer delete(d.tree, "signatures")
	return jcs(d.t, d.tree)
}

// sign returns the card with one signature, over its plain form.
func (d *draft) sign() []byte { return d.with(d.signature(d.header(), d.tree)) }

func jcs(t testing.TB, v any) []byte {
	data, err := strict.Marshal(v)
	require.NoError(t, err)
	data, err = strict.Canonical(data)
	require.NoError(t, err)
	return data
}

// offline is a sandbox's verifier, for tests that need no network.
func offline() *card.Verifier { return card.NewVerifier(card.Config{Sandbox: true}) }
