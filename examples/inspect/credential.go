package main

import (
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/trust"
)

// looksLikeJWS matches a compact or detached JWS, whose header starts {".
var looksLikeJWS = regexp.MustCompile(`^eyJ[\w-]+\.[\w-]*\.[\w-]+$`)

func (in *inspector) attachment(ctx context.Context, path string, o object) {
	if !in.card(ctx, join(path, "card"), o["card"]) {
		return
	}
	c, err := trust.Attachment{Credential: o.text("credential"), Card: []byte(o["card"])}.Open(ctx, in.verifier, trust.AnyType)
	in.credential(join(path, "credential"), c, err)
}

// token checks a JWS that has no card beside it, such as a grant, against the
// cards elsewhere in the file.
func (in *inspector) token(path, token string) {
	jws, payload, err := jose.Split(token)
	if err == nil && len(payload) == 0 {
		in.skip(path, "a detached signature, since what it signs is not beside it")
		return
	}
	var kid string
	var claimed struct {
		Issuer  string       `json:"issuer"`
		Until   *strict.Time `json:"validUntil"`
		Subject object       `json:"credentialSubject"`
	}
	if err == nil {
		kid, err = jws.KeyID(jose.TypCredential)
	}
	if err == nil {
		err = strict.Unmarshal(payload, &claimed)
	}
	if err != nil {
		in.fail(path, "credential: %v", err)
		return
	}
	in.later = append(in.later, func() {
		webID := claimed.Issuer
		if claimed.Subject.text("authorizedBy") == "owner, live" {
			webID = "" // §6.1: it names the house, but is signed by the owner's key, which no card has
		}
		switch signers := in.signers(webID, kid); {
		case len(signers) > 0:
			c, err := in.open(signers, token)
			in.credential(path, c, err)
		case claimed.Until != nil && !in.verifier.Now().Before(claimed.Until.Time):
			in.fail(path, "credential: it expired at %s", claimed.Until)
		default:
			in.skip(path, "a credential that claims to be from %s, whose signer's card is not in the file", text.Quote(claimed.Issuer))
		}
	})
}

// open opens a credential under whichever of signers signed it.
func (in *inspector) open(signers []*card.Card, token string) (c *trust.Credential, err error) {
	for _, signer := range signers {
		if c, err = trust.Open(in.verifier, signer.Key(), token, trust.AnyType); errors.Is(err, jose.ErrSignature) {
			continue
		}
		if err == nil && c.Issuer() != signer.Profile().WebID {
			return nil, errors.New("its issuer is not the WebID of the card that signed it")
		}
		break
	}
	return c, err
}

// credential reports the outcome of opening one.
func (in *inspector) credential(path string, c *trust.Credential, err error) {
	var subject object
	var mandate struct { // §6.2: an Intent Mandate ends by a date of its own
		Until *strict.Time `json:"intent_expiry"`
	}
	if err == nil {
		err = errors.Join(c.Decode(&subject), c.Decode(&mandate))
	}
	switch {
	case err != nil:
		in.fail(path, "%v", err)
		return
	case mandate.Until != nil && !in.verifier.Now().Before(mandate.Until.Time):
		in.fail(path, "the mandate expired at %s", mandate.Until)
		return
	}
	in.pass(path, 1, "credential %s from %s", text.Quote(c.Type()), c.Issuer())
	if _, until := c.Validity(); !until.IsZero() {
		in.explain("good until %s", until.UTC().Format(time.RFC3339))
	}
	in.explain("about %s", text.Quote(c.Subject()))
	in.describe(subject, "id")
	if c.Type() == "LakeAccessGrant" {
		in.skip(path, "whether the owner has revoked the grant, which only the house knows")
	}
}
