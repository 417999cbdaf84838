package ap2_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/ap2"
	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/trust"
)

func TestAnIntentMandateNeedsAnotherKeyOnTheAgentsDomain(t *testing.T) {
	w := newWorld(t)
	forged := w.intent(w.human, w.visitor, 100)
	forged.Credential = resign(t, w.visitor, forged.Credential)
	for name, c := range map[string]struct {
		intent trust.Attachment
		why    string
	}{
		"self-signed":                 {w.intent(w.visitor, w.visitor, 100), "signed its own"},
		"its own key in a new card":   {w.intent(identityOf(t, w.visitor, "uni.example", "lead"), w.visitor, 100), "signed its own"},
		"its own key, a human's card": {forged, "does not verify"},
		"another domain":              {w.intent(identity(t, "other.example", "lead"), w.visitor, 100), "not the agent's proved domain"},
		"a subdomain":                 {w.intent(identity(t, "lab.uni.example", "lead"), w.visitor, 100), "not the agent's proved domain"},
		"for a colleague":             {w.intent(w.human, identity(t, "uni.example", "other"), 100), "is for the agent"},
		"none":                        {trust.Attachment{}, "no IntentMandate"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ap2.OpenMandate(t.Context(), w.verifier, c.intent, w.verified(w.visitor))
			refused(t, err, c.why)
		})
	}
	_, err := ap2.OpenMandate(t.Context(), w.verifier, w.intent(w.human, w.visitor, 100), nil)
	refused(t, err, "not the agent's proved domain")
}

// A zone is the DNS and web site of uni.example: it lists kids, and serves one
// tenant's card.
type zone struct {
	kids   []string
	tenant []byte
	down   bool
}

func (z *zone) LookupTXT(context.Context, string) (records []string, _ error) {
	if z.down {
		return nil, errors.New("the resolver is down")
	}
	for _, kid := range z.kids {
		records = append(records, "lake-key="+kid)
	}
	return records, nil
}

func (z *zone) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return nil, &net.DNSError{Name: host, IsNotFound: true}
}

func (z *zone) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if !strings.HasPrefix(r.URL.Path, "/t/") {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = w.Write(z.tenant)
	return w.Result(), nil
}

func (z *zone) verifier() *card.Verifier {
	return card.NewVerifier(card.Config{Network: card.Network{Resolver: z, Wrap: func(http.RoundTripper) http.RoundTripper { return z }}})
}

// tenantCard returns the card of a house on uni.example whose kid is a mere label.
func tenantCard(t *testing.T, key card.Signer, webID string) []byte {
	jwk := jose.NewJWK(key.Public())
	jwk.Kid = "tenant"
	c := object{
		"supportedInterfaces": []any{object{"url": "https://uni.example/t/a/a2a", "protocolBinding": "JSONRPC"}},
		"capabilities": object{"extensions": []any{object{"uri": card.Extension, "params": object{
			"role": "house", "webId": webID, "ownerDomain": "uni.example", "publicJwk": jwk, "lakeVersion": "0.1.0",
		}}}},
	}
	payload, err := strict.JCS(c)
	require.NoError(t, err)
	protected := jose.Encode([]byte(`{"alg":"EdDSA","kid":"tenant","typ":"JOSE"}`))
	signature, err := key.Sign(t.Context(), []byte(protected+"."+jose.Encode(payload)))
	require.NoError(t, err)
	c["signatures"] = []any{object{"protected": protected, "signature": jose.Encode(signature)}}
	data, err := strict.JCS(c)
	require.NoError(t, err)
	return data
}

func TestOutsideASandboxTheDomainMustVouchForBothKeys(t *testing.T) {
	w := newWorld(t)
	human, visitor := string(w.human.Card().Key().Thumbprint()), string(w.visitor.Card().Key().Thumbprint())
	z := &zone{kids: []string{human, visitor, "tenant"}, tenant: tenantCard(t, card.GenerateKey(), webID(w.visitor))}
	agent, err := z.verifier().Prove(t.Context(), w.visitor.Card())
	require.NoError(t, err)
	tenant, err := z.verifier().Verify(t.Context(), z.tenant)
	require.NoError(t, err)
	intent := w.intent(w.human, w.visitor, 100)

	_, err = ap2.OpenMandate(t.Context(), z.verifier(), intent, agent)
	require.NoError(t, err)
	_, err = ap2.OpenMandate(t.Context(), z.verifier(), intent, tenant)
	refused(t, err, "not the agent's proved domain")

	z.kids = []string{visitor}
	_, err = ap2.OpenMandate(t.Context(), z.verifier(), intent, agent)
	refused(t, err, "does not list the key")

	z.down = true
	_, err = ap2.OpenMandate(t.Context(), z.verifier(), intent, agent)
	require.ErrorIs(t, err, card.ErrUnavailable)
	require.NotErrorIs(t, err, trust.ErrInvalid)
}

func TestAnIntentMandateWithBadTermsIsRefused(t *testing.T) {
	w := newWorld(t)
	for _, c := range [][3]string{
		{`"USD"`, `"EUR"`, `currency is "EUR"`},
		{`"amount":10`, `"amount":10.005`, "whole number of cents"},
		{`"amount":10`, `"amount":-10`, "negative"},
		{`"amount":10`, `"value":10`, "a budget"},
		{`"study":`, `"Study":`, "needs a study"},
		{`"intent_expiry":`, `"expiry":`, "an intent_expiry"},
		{`_required":false`, `_required":true`, "confirmed"},
		{`"IntentMandate"`, `"CartMandate"`, "not a IntentMandate"},
	} {
		a := w.intent(w.human, w.visitor, 1000)
		a.Credential = resign(t, w.human, a.Credential, c[0], c[1])
		_, err := ap2.OpenMandate(t.Context(), w.verifier, a, w.verified(w.visitor))
		refused(t, err, c[2])
	}
}

func TestAnIncompleteIntentIsNotSigned(t *testing.T) {
	w := newWorld(t)
	for _, spoil := range []func(*ap2.Intent){
		func(i *ap2.Intent) { i.Agent = "" }, func(i *ap2.Intent) { i.Study = "" },
		func(i *ap2.Intent) { i.Budget = 0 }, func(i *ap2.Intent) { i.Expires = w.now() },
	} {
		i := w.mandate(100).Intent()
		spoil(&i)
		_, err := i.Sign(t.Context(), w.human, w.now())
		require.ErrorContains(t, err, "an intent needs")
	}
	_, err := w.mandate(100).Intent().Sign(t.Context(), nil, w.now())
	require.ErrorContains(t, err, "a signer")
}

func TestAMandateAllowsOneStudyUntilItExpires(t *testing.T) {
	m := newWorld(t).mandate(100)
	end := m.Intent().Expires
	require.NoError(t, m.Allows(theStudy, end.Add(-time.Millisecond)))
	refused(t, m.Allows(theStudy, end), "expired")
	refused(t, m.Allows("urn:lake:study:another", end.Add(-time.Hour)), "another study")
	refused(t, new(ap2.Mandate).Allows("", end), "expired")
}

func TestABadPaymentRefusesItsWholeBatch(t *testing.T) {
	w := newWorld(t)
	m, p := w.mandate(1000), to(1, 100)
	good, token := w.sign(m, to(0, 100))[0], w.sign(m, p)[0]
	edit := func(old, replacement string) string { return resign(t, w.visitor, token, old, replacement) }
	for name, c := range map[string][2]string{
		"half a cent":         {edit(`"value":1`, `"value":0.005`), "whole number of cents"},
		"a float's error":     {edit(`"value":1`, `"value":0.30000000000000004`), "whole number of cents"},
		"a negative sum":      {edit(`"value":1`, `"value":-1`), "negative"},
		"nothing":             {edit(`"value":1`, `"value":0`), "not above zero"},
		"a string":            {edit(`"value":1`, `"value":"1"`), "not a string"},
		"too much to add":     {edit(`"value":1`, `"value":9e16`), "over the limit"},
		"another currency":    {edit(`"USD"`, `"EUR"`), `currency is "EUR"`},
		"to the agent":        {edit(p.Payee, webID(w.visitor)), "paying itself"},
		"to its human":        {edit(p.Payee, webID(w.human)), "paying itself"},
		"a payee that steers": {edit(p.Payee, `urn:\u001b[2J`), "printable text"},
		"a vast agreement":    {edit(p.Agreement, strings.Repeat("a", 20480)), "2,048 bytes"},
		"no agreement":        {edit(p.Agreement, ""), "no agreement"},
		"another mandate":     {w.sign(w.mandate(1000), p)[0], "another Intent Mandate"},
		"another issuer":      {edit(webID(w.visitor), webID(w.human)), "issuer is not the agent"},
		"another key":         {resign(t, w.human, token), "does not verify"},
		"another type":        {edit(`"PaymentMandate"`, `"LakeReceipt"`), "not a PaymentMandate"},
		"cut off":             {token[:99], "not a compact JWS"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := w.agent.Settle(t.Context(), m, []string{good, c[0]})
			refused(t, err, c[1])
			require.ErrorContains(t, err, "payment 2")
		})
	}
	w.paid()

	_, err := w.pay(m, to(1, -100))
	refused(t, err, "not above zero")
	_, err = w.pay(m, ap2.Payment{Amount: 1, Agreement: "urn:a"})
	refused(t, err, "its payee")
}
