package grant

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

const (
	typeGrant = "LakeAccessGrant"
	byOwner   = "owner, live"

	// maxLiveGrant is the longest that a live grant may last (§6.1).
	maxLiveGrant = 48 * time.Hour
)

// grantSubject is what a grant says (§6.1).
type grantSubject struct {
	Visitor         string        `json:"id"`
	Offer           string        `json:"offer"`
	Study           *study.ID     `json:"study"`
	Fields          []model.Field `json:"fields"`
	Purpose         string        `json:"purpose"`
	By              string        `json:"authorizedBy"`
	Rules           string        `json:"rules,omitzero"`
	Agreement       string        `json:"agreement,omitzero"`
	AgreementDigest string        `json:"agreementDigest,omitzero"`
	OverBudget      *bool         `json:"overBudget,omitzero"` // ours: what the owner was shown
}

func (s grantSubject) study() study.ID {
	if s.Study == nil {
		return ""
	}
	return *s.Study
}

// draft makes a grant from its agreement, so that the two cannot differ (§4).
func draft(a *odrl.Agreement, offerID string, id study.ID, by string, now time.Time) (trust.Draft, *grantSubject) {
	terms := a.Terms()
	subject := &grantSubject{Visitor: a.Assignee(), Offer: offerID, Fields: terms.Fields, Purpose: terms.Purpose, By: by, Agreement: a.UID(), AgreementDigest: a.Digest()}
	if id != "" {
		subject.Study = &id
	}
	return trust.Draft{Type: typeGrant, Issuer: a.Assigner(), Subject: subject, At: now, Until: a.Until()}, subject
}

// grantEnd returns when a grant of this life must end, given its retention (§4).
func grantEnd(now time.Time, life time.Duration, retention odrl.Retention) time.Time {
	end := now.Add(life)
	if kept := retention.End(now); !retention.IsNone() && kept.Before(end) {
		end = kept
	}
	return end.UTC().Truncate(time.Millisecond)
}

// A token is a credential's contents.
type token[S any] struct {
	Type    []string    `json:"type"`
	Issuer  string      `json:"issuer"`
	From    strict.Time `json:"validFrom"`
	Until   strict.Time `json:"validUntil"`
	Subject S           `json:"credentialSubject"`

	signer card.Thumbprint // as its header claims
}

// peek reads a credential without checking its signature.
func peek[S any](jwt string) (t token[S], err error) {
	jws, payload, err := jose.Split(jwt)
	if err != nil {
		return t, err
	}
	kid, err := jws.KeyID(jose.TypCredential)
	if err != nil {
		return t, err
	}
	t.signer = card.Thumbprint(kid)
	return t, strict.Limits{Bytes: len(jwt)}.Decode(payload, &t)
}

// signedBy reads a credential of this type that key signed, whatever its dates.
func signedBy[S any](v *card.Verifier, key card.PublicKey, jwt, credentialType string) (t token[S], err error) {
	if _, err := v.VerifyJWT(key, jwt); err != nil {
		return t, err
	}
	if t, err = peek[S](jwt); err == nil && !slices.Contains(t.Type, credentialType) {
		err = errors.New("it is not a " + credentialType)
	}
	return t, err
}

// match checks that a grant and an agreement say the same, and answer offer
// between these two parties (§4). Either may have fewer fields than the offer.
func match(g token[grantSubject], a *odrl.Agreement, offer odrl.Offer, house, visitor string) error {
	s, agreed, offered := g.Subject, a.Terms(), offer.Terms
	narrower := subset(agreed.Fields, offered.Fields) && subset(s.Fields, agreed.Fields)
	offered.Fields = agreed.Fields
	var term string
	switch {
	case !slices.Contains(g.Type, typeGrant):
		term = "type"
	case g.Issuer != house || a.Assigner() != house:
		term = "house"
	case s.Visitor != visitor || a.Assignee() != visitor:
		term = "visitor"
	case s.Offer != offer.ID:
		term = "offer id"
	case s.study() != offer.Study:
		term = "study"
	case s.Purpose != offer.Purpose:
		term = "purpose"
	case !narrower:
		term = "fields"
	case !agreed.Equal(offered):
		term = "terms"
	case !g.Until.Equal(a.Until()):
		term = "end"
	case s.Agreement != "" && s.Agreement != a.UID():
		term = "agreement uid"
	case s.AgreementDigest != "" && s.AgreementDigest != a.Digest():
		term = "agreement digest"
	default:
		return nil
	}
	return fmt.Errorf("the grant, the agreement and the offer differ in their %s", term)
}

func subset(some, all []model.Field) bool {
	return !slices.ContainsFunc(some, func(f model.Field) bool { return !slices.Contains(all, f) })
}
