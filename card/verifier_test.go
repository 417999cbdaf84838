package card_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/guard/guardtest"
	"github.com/lake-go/lake/internal/jose"
)

func TestAPrivateAddressIsNeverDialled(t *testing.T) {
	me := identity(t, hospital).Card()
	for _, answer := range []string{"10.0.0.7", "127.0.0.1", "::ffff:192.168.0.7", guardtest.Public + " 10.0.0.7"} {
		t.Run(answer, func(t *testing.T) {
			w := newWorld(t, card.Config{})
			w.Serve(lakeJSON, records(t, me.Key()).LakeJSON)
			w.SetAddresses("hospital.example", answer)
			w.refuses(t, me.Bytes(), card.ErrDomain, "does not list the key")
			_, err := w.Fetch(t.Context(), hospital.Endpoint)
			require.ErrorContains(t, err, "not a public address")
			require.NotErrorIs(t, err, card.ErrUnavailable)
			_, err = w.Client().Get(lakeJSON) //nolint:bodyclose // there is no response
			require.ErrorContains(t, err, "not a public address")
			require.Zero(t, w.Count("DIAL"))
		})
	}
}

func TestAPrivateAddressOnTheSecondQueryIsNeverDialled(t *testing.T) {
	w, me := newWorld(t, card.Config{}), identity(t, hospital).Card()
	w.Serve(lakeJSON, records(t, me.Key()).LakeJSON)
	w.SetAddresses("hospital.example", guardtest.Public, "10.0.0.7")
	w.proves(t, me.Bytes(), card.WellKnown)
	w.CloseIdleConnections()
	w.wait(time.Hour)
	w.refuses(t, me.Bytes(), card.ErrDomain, "does not list the key")
	require.Equal(t, 1, w.Count("DIAL"))
	require.Equal(t, 1, w.Count("DIAL "+guardtest.Public+":443"))
}

func TestPrivateNetworksAreAnExplicitOption(t *testing.T) {
	var wrapped bool
	w := newWorld(t, card.Config{Network: card.Network{AllowPrivate: true, Wrap: func(next http.RoundTripper) http.RoundTripper {
		wrapped = true
		return next
	}}})
	me := identity(t, hospital).Card()
	w.Serve(lakeJSON, records(t, me.Key()).LakeJSON)
	w.SetAddresses("hospital.example", "10.0.0.7")
	w.proves(t, me.Bytes(), card.WellKnown)
	require.True(t, wrapped)
}

func TestARedirectProvesNothing(t *testing.T) {
	w, me := newWorld(t, card.Config{}), identity(t, hospital).Card()
	w.Handle(lakeJSON, http.RedirectHandler("https://evil.test/keys", http.StatusFound))
	w.Serve("https://evil.test/keys", records(t, me.Key()).LakeJSON)
	w.refuses(t, me.Bytes(), card.ErrDomain, "does not list the key")
	require.Zero(t, w.Count("GET https://evil.test"))
}

func TestASiteWithAnUntrustedCertificateProvesNothing(t *testing.T) {
	w, me := newWorld(t, card.Config{}), identity(t, hospital).Card()
	w.Serve(lakeJSON, records(t, me.Key()).LakeJSON)
	w.Verifier = card.NewVerifier(card.Config{Network: card.Network{Resolver: w.Net, Dial: w.Dial}})
	w.refuses(t, me.Bytes(), card.ErrUnavailable, "certificate")
}

func TestNothingIsFetchedForACardThatDoesNotVerify(t *testing.T) {
	w := newWorld(t, card.Config{})
	forged := bytes.ReplaceAll(identity(t, hospital).Card().Bytes(), []byte("hospital.example"), []byte("victim.example"))
	w.refuses(t, forged, card.ErrForged, "signature does not verify")
	require.Zero(t, w.Count(""))
}

func TestOnlyASandboxSkipsProofAndItMarksWhatItPassed(t *testing.T) {
	d := newDraft(t, hospital)
	d.params()["sandbox"], d.tree["domainVia"] = true, "sandbox"
	sandbox, production := newWorld(t, card.Config{Sandbox: true}), newWorld(t, card.Config{})
	v, err := sandbox.Verify(t.Context(), d.sign())
	require.NoError(t, err)
	require.Equal(t, card.Sandboxed, v.Proof())
	require.Zero(t, sandbox.Count(""))

	require.False(t, card.NewVerifier(card.Config{}).Sandbox())
	production.refuses(t, d.sign(), card.ErrDomain, "does not list the key")
	_, err = production.Prove(t.Context(), v.Card())
	require.ErrorIs(t, err, card.ErrDomain)
}

func TestPlainHTTPIsOnlyForLoopbackInASandbox(t *testing.T) {
	sandbox, production := newWorld(t, card.Config{Sandbox: true}), newWorld(t, card.Config{})
	for endpoint, inSandbox := range map[string]bool{
		"http://127.0.0.1:4000/a2a": true, "http://localhost/a2a": true,
		"http://hospital.example/a2a": false, "ftp://hospital.example/a2a": false, "https://me@hospital.example/a2a": false,
	} {
		p := hospital
		p.Endpoint = endpoint
		c := identity(t, p).Card()
		production.SetTXT(txtName, records(t, c.Key()).TXT...)
		production.wait(time.Hour)
		production.refuses(t, c.Bytes(), card.ErrDomain, "endpoint refused")
		if inSandbox {
			sandbox.proves(t, c.Bytes(), card.Sandboxed)
		} else {
			sandbox.refuses(t, c.Bytes(), card.ErrDomain, "endpoint refused")
		}
	}
}

func TestFetchGetsTheCardBesideAnEndpoint(t *testing.T) {
	me := identity(t, hospital)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch name, _ := strings.CutSuffix(r.URL.Path, "/.well-known/agent-card.json"); {
		case name == "/t/stan" && r.Header.Get("A2A-Version") == "1.0":
			me.ServeHTTP(w, r)
		case name == "/down":
			w.WriteHeader(http.StatusBadGateway)
		case name == "/huge":
			_, _ = w.Write(make([]byte, 640<<10))
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	v := offline()
	got, err := v.Fetch(t.Context(), server.URL+"/t/stan/a2a")
	require.NoError(t, err)
	require.Equal(t, me.Card().Bytes(), got.Card().Bytes())

	_, err = v.Fetch(t.Context(), server.URL+"/down")
	require.ErrorIs(t, err, card.ErrUnavailable)
	require.NotErrorIs(t, err, card.ErrMalformed)
	_, err = v.Fetch(t.Context(), server.URL+"/huge")
	require.ErrorIs(t, err, card.ErrMalformed)
	require.ErrorContains(t, err, "limit of 65536 bytes")
	for endpoint, cause := range map[string]string{server.URL + "/gone": "HTTP 404", "\x1b[2J": "no card at"} {
		_, err = v.Fetch(t.Context(), endpoint)
		require.ErrorContains(t, err, cause)
		require.NotErrorIs(t, err, card.ErrUnavailable)
		require.NotContains(t, err.Error(), "\x1b")
	}
	_, err = card.NewVerifier(card.Config{}).Fetch(t.Context(), server.URL+"/t/stan/a2a")
	require.ErrorContains(t, err, "is not HTTPS")
}

func TestAPeerIsCountedByRegistrableDomainOrInASandboxByKey(t *testing.T) {
	p := hospital
	p.Domain = "a.b.hospital.co.uk"
	w, c := newWorld(t, card.Config{}), identity(t, p).Card()
	w.SetTXT("_lake.a.b.hospital.co.uk", "lake-key="+c.KeyID())
	for v, want := range map[*card.Verifier]string{w.Verifier: "hospital.co.uk", offline(): string(c.Key().Thumbprint())} {
		peer, err := v.Prove(t.Context(), c)
		require.NoError(t, err)
		require.Equal(t, want, peer.Party())
	}
}

func TestZeroValuesVouchForNothing(t *testing.T) {
	for _, v := range []*card.Verified{nil, {}} {
		require.True(t, v.Key().IsZero())
		require.False(t, v.SpeaksForDomain())
		require.Empty(t, v.Party())
	}
	for _, c := range []*card.Card{nil, {}} {
		_, err := offline().Prove(t.Context(), c)
		require.ErrorIs(t, err, card.ErrUnsigned)
	}
	for _, id := range []*card.Identity{nil, {}} {
		require.Empty(t, id.Public())
		_, err := id.Sign(t.Context(), nil)
		require.ErrorContains(t, err, "the identity is empty")
	}
}

func TestANegativeLimitIsTheDefault(t *testing.T) {
	w := newWorld(t, card.Config{ProofLife: -1, MaxCardBytes: -1, MaxListingBytes: -1, Network: card.Network{MaxRequests: -1, Timeout: -1}})
	me := identity(t, hospital).Card()
	w.Serve(lakeJSON, records(t, me.Key()).LakeJSON)
	w.proves(t, me.Bytes(), card.WellKnown)
}

func TestTheCardCacheIsKeyedByExactBytes(t *testing.T) {
	v, data := offline(), identity(t, hospital).Card().Bytes()
	first, err := v.Parse(data)
	require.NoError(t, err)
	again, err := v.Parse(bytes.Clone(data))
	require.NoError(t, err)
	require.Same(t, first, again)

	spaced, err := v.Parse(append(bytes.Clone(data), ' '))
	require.NoError(t, err)
	require.NotSame(t, first, spaced)

	copy(data[bytes.Index(data, []byte("#issuer")):], "#forger") // in the very slice that was cached
	_, err = v.Parse(data)
	require.ErrorIs(t, err, card.ErrForged)
	require.Contains(t, string(first.Bytes()), "#issuer")
}

func TestTheCredentialCacheIsKeyedByKeyAndExactBytes(t *testing.T) {
	v, me := offline(), identity(t, hospital)
	sign := func(typ, payload string) string {
		token, err := jose.SignCompact(t.Context(), me, typ, []byte(payload))
		require.NoError(t, err)
		return token
	}
	token := sign(jose.TypCredential, `{"n":1}`)
	for range 2 {
		payload, err := v.VerifyJWT(me.Card().Key(), token)
		require.NoError(t, err)
		require.Equal(t, `{"n":1}`, string(payload))
		clear(payload)

		for _, key := range []card.PublicKey{identity(t, hospital).Card().Key(), {}} {
			_, err = v.VerifyJWT(key, token)
			require.ErrorIs(t, err, jose.ErrSignature)
		}
		for changed, cause := range map[string]string{
			strings.Replace(token, jose.Encode([]byte(`{"n":1}`)), jose.Encode([]byte(`{"n":2}`)), 1): "does not verify",
			token + "\n":                      "not strict base64url",
			token + ".":                       "not a compact JWS",
			sign(jose.TypEnvelope, `{"n":1}`): "JWS typ",
		} {
			_, err = v.VerifyJWT(me.Card().Key(), changed)
			require.ErrorContains(t, err, cause)
		}
	}
}
