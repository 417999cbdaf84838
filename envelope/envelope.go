package envelope

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/uuid"
)

// A Payload is something to say.
type Payload struct {
	Kind string
	// Body is nil, or a struct or map whose JSON members go beside the kind.
	// It may not use a name of the envelope's own: kind, nonce, iat, exp, iss,
	// aud or inReplyTo.
	Body any
}

// A Header says who an envelope is from and for, and when.
type Header struct {
	Issuer    string          // the sender's WebID
	Audience  card.Thumbprint // the recipient's key; empty only for a broadcast
	InReplyTo string          // the nonce of the request that this answers
	Nonce     string          // by default a random UUID
	At        time.Time       // when it was signed
	Life      time.Duration   // by default 5 minutes
}

// members are the envelope's own part of a payload.
type members struct {
	Kind      string           `json:"kind"`
	Nonce     string           `json:"nonce"`
	IssuedAt  int64            `json:"iat"`
	Expires   int64            `json:"exp"`
	Issuer    string           `json:"iss"`
	Audience  *card.Thumbprint `json:"aud,omitzero"`
	InReplyTo *string          `json:"inReplyTo,omitzero"`
}

// Sign returns a bare envelope, {payload, jws}, as nodes and owners' devices
// use. To message an agent, use [Agent.Call].
func Sign(ctx context.Context, signer card.Signer, h Header, p Payload) ([]byte, error) {
	if p.Kind == "" || h.Issuer == "" || h.At.IsZero() {
		return nil, errors.New("an envelope needs a kind, an issuer and a time")
	}
	if h.Nonce == "" {
		h.Nonce = uuid.New()
	}
	own := members{Kind: p.Kind, Nonce: h.Nonce, Issuer: h.Issuer, IssuedAt: h.At.Unix(), Expires: h.At.Add(cmp.Or(h.Life, 5*time.Minute)).Unix()}
	if h.Audience != "" {
		own.Audience = &h.Audience
	}
	if h.InReplyTo != "" {
		own.InReplyTo = &h.InReplyTo
	}
	payload, err := merge(own, p.Body)
	if err != nil {
		return nil, fmt.Errorf("the %s payload: %w", p.Kind, err)
	}
	jws, err := jose.Sign(ctx, signer, jose.TypEnvelope, payload)
	if err != nil {
		return nil, err
	}
	tail := `,"jws":{"protected":"` + jws.Protected + `","signature":"` + jws.Signature + `"}}`
	return bytes.Join([][]byte{[]byte(`{"payload":`), payload, []byte(tail)}, nil), nil
}

// merge returns the canonical form of own and body as one object.
func merge(own members, body any) ([]byte, error) {
	payload, err := strict.Marshal(own)
	if err != nil {
		return nil, err
	}
	if body != nil {
		rest, err := strict.Marshal(body)
		if err != nil {
			return nil, err
		}
		if rest[0] != '{' {
			return nil, errors.New("its body is not a JSON object")
		}
		if err := (strict.Limits{Bytes: len(rest), Depth: len(rest), Members: len(rest)}).Check(rest); err != nil {
			return nil, err
		}
		for name := range strict.Names(rest) {
			switch name {
			case "kind", "nonce", "iat", "exp", "iss", "aud", "inReplyTo":
				return nil, fmt.Errorf("its body uses %q, a name of the envelope's own", name)
			}
		}
		if len(rest) > 2 {
			payload = append(append(payload[:len(payload)-1], ','), rest[1:]...)
		}
	}
	return strict.Canonical(payload)
}

// Limits bound what is received. A zero field takes its default.
type Limits struct {
	MaxBytes   int           // default 512 KiB
	MaxDepth   int           // default 32
	MaxMembers int           // in one object; default 1,024
	MaxLife    time.Duration // from iat to exp; default 10 minutes
	MaxSkew    time.Duration // how far ahead iat may be; default 1 minute
}

func (l Limits) json() strict.Limits {
	return strict.Limits{Bytes: l.bytes(), Depth: l.MaxDepth, Members: l.MaxMembers}
}

func (l Limits) bytes() int { return cmp.Or(l.MaxBytes, 512<<10) }

// Onlooker stands in for the receiver's key when checking a message that was
// meant for someone else, as an auditor does.
const Onlooker card.Thumbprint = "*"

// An Envelope is a payload whose signature, dates and audience have been checked.
type Envelope struct {
	members members
	payload []byte // canonical: the very bytes that were verified
	key     card.Thumbprint
	kid     string
}

type wireEnvelope struct {
	Payload strict.Raw `json:"payload"`
	JWS     jose.Flat  `json:"jws"`
}

// Open checks a bare envelope from key to receiver. It keeps no memory: claim
// the nonce with [Nonces] before acting on it. Its errors are [Refusal]s.
func (l Limits) Open(data []byte, key card.PublicKey, receiver card.Thumbprint, now time.Time) (*Envelope, error) {
	var wire wireEnvelope
	if err := l.json().Decode(data, &wire); err != nil {
		return nil, Refuse(Malformed, "%w", err)
	}
	e, err := wire.verify(key)
	if err == nil {
		err = l.check(e, receiver, now)
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (w wireEnvelope) verify(key card.PublicKey) (*Envelope, error) {
	if w.Payload.Kind() != '{' {
		return nil, Refuse(BadSignature, "the envelope has no payload object")
	}
	err := w.Payload.Canonicalize()
	if err != nil {
		return nil, Refuse(Malformed, "%w", err)
	}
	e := &Envelope{payload: w.Payload, key: key.Thumbprint()}
	if e.kid, err = w.JWS.Verify(key.Ed25519(), jose.TypEnvelope, e.payload); err != nil {
		return nil, Refuse(BadSignature, "envelope: %w", err)
	}
	if err := e.Decode(&e.members); err != nil {
		return nil, err
	}
	if m := e.members; m.Kind == "" || m.Issuer == "" || len(m.Nonce) < 16 || len(m.Nonce) > 128 {
		return nil, Refuse(Malformed, "the payload needs a kind, an iss and a nonce of 16 to 128 characters")
	}
	return e, nil
}

func (l Limits) check(e *Envelope, receiver card.Thumbprint, now time.Time) error {
	m, life, skew := e.members, cmp.Or(l.MaxLife, 10*time.Minute), cmp.Or(l.MaxSkew, time.Minute)
	switch {
	case m.Expires <= now.Unix():
		return Refuse(Expired, "exp is missing or has passed")
	case m.IssuedAt > now.Add(skew).Unix():
		return Refuse(Expired, "iat is over the limit of %v ahead", skew)
	case m.IssuedAt < m.Expires-int64(life/time.Second):
		return Refuse(Expired, "the time from iat to exp is over the limit of %v", life)
	case m.Audience != nil && *m.Audience != receiver && receiver != Onlooker:
		return Refuse(Misaddressed, "the message is for another key")
	}
	return nil
}

// Kind returns the payload's kind.
func (e *Envelope) Kind() string { return e.members.Kind }

// Header returns the envelope's own members.
func (e *Envelope) Header() Header {
	m := e.members
	h := Header{Issuer: m.Issuer, Nonce: m.Nonce, At: time.Unix(m.IssuedAt, 0).UTC(), Life: time.Duration(m.Expires-m.IssuedAt) * time.Second}
	if m.Audience != nil {
		h.Audience = *m.Audience
	}
	if m.InReplyTo != nil {
		h.InReplyTo = *m.InReplyTo
	}
	return h
}

// Decode reads the signed payload into body, as encoding/json would, except
// that names match exactly. Its error is a [Refusal], ready to return.
func (e *Envelope) Decode(body any) error {
	if err := strict.Unmarshal(e.payload, body); err != nil {
		return Refuse(Malformed, "payload: %w", err)
	}
	return nil
}
