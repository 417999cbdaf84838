package envelope

import (
	"bytes"
	"context"
	"strings"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
)

// A Message is an envelope from a verified card. Only [Limits.Verify] and an
// [Agent] make one.
type Message struct {
	envelope Envelope
	from     *card.Verified
	raw      []byte
}

// From returns the sender.
func (m *Message) From() *card.Verified { return m.from }

// Kind returns the payload's kind.
func (m *Message) Kind() string { return m.envelope.Kind() }

// Header returns the envelope's own members.
func (m *Message) Header() Header { return m.envelope.Header() }

// Decode is [Envelope.Decode].
func (m *Message) Decode(body any) error { return m.envelope.Decode(body) }

// Bytes returns the message as it was received, to keep as evidence.
func (m *Message) Bytes() []byte { return bytes.Clone(m.raw) }

// Seal returns a message as it travels in an A2A data part: the sender's card
// beside the envelope. An empty h.Issuer means the card's WebID.
func Seal(ctx context.Context, from *card.Identity, h Header, p Payload) ([]byte, error) {
	if h.Issuer == "" {
		h.Issuer = from.Card().Profile().WebID
	}
	envelope, err := Sign(ctx, from, h, p)
	if err != nil {
		return nil, err
	}
	return bytes.Join([][]byte{[]byte(`{"lake":"0.1","card":`), from.Card().Bytes(), []byte(`,"envelope":`), envelope, []byte(`}`)}, nil), nil
}

// Verify checks what [Seal] returns: the card, the signature, the dates, the
// audience and, last, the domain proof. It keeps no memory of nonces, which an
// [Agent] adds. Its error is a [Refusal], or an outage.
func (l Limits) Verify(ctx context.Context, v *card.Verifier, data []byte, receiver card.Thumbprint) (*Message, error) {
	return l.verify(ctx, v, bytes.Clone(data), receiver, new(sighting))
}

// A sighting is as much as was learned of a message, even one that was refused.
type sighting struct {
	rawCard  []byte
	card     *card.Card
	envelope *Envelope // its signature holds
	fresh    bool      // its dates and audience hold too
	from     *card.Verified
}

func (l Limits) verify(ctx context.Context, v *card.Verifier, data []byte, receiver card.Thumbprint, seen *sighting) (_ *Message, err error) {
	var part struct {
		Lake     string        `json:"lake"`
		Card     strict.Raw    `json:"card"`
		Envelope *wireEnvelope `json:"envelope"`
	}
	if err := l.json().Decode(data, &part); err != nil {
		return nil, Refuse(Malformed, "%w", err)
	}
	if part.Lake == "0.2" || strings.HasPrefix(part.Lake, "0.2.") {
		return nil, Refuse(Malformed, "this is a sealed Lake 0.2 message, and only Lake 0.1 is spoken here")
	}
	if part.Lake == "" || part.Card == nil || part.Envelope == nil {
		return nil, Refuse(Malformed, "a Lake message has the members lake, card and envelope")
	}
	seen.rawCard = part.Card
	if seen.card, err = v.Parse(part.Card); err != nil {
		return nil, cardError(err)
	}
	if seen.envelope, err = part.Envelope.verify(seen.card.Key()); err != nil {
		return nil, err
	}
	if seen.envelope.kid != seen.card.KeyID() {
		return nil, Refuse(BadSignature, "the envelope's kid is not the card's")
	}
	if err := l.check(seen.envelope, receiver, v.Now()); err != nil {
		return nil, err
	}
	seen.fresh = true
	if seen.from, err = v.Prove(ctx, seen.card); err != nil {
		return nil, cardError(err)
	}
	if iss := seen.envelope.members.Issuer; iss != seen.from.WebID() && iss != card.URL(seen.card.Profile().Endpoint) {
		return nil, Refuse(Impersonation, "iss %s is neither the card's WebID nor its URL", text.Quote(iss))
	}
	return &Message{*seen.envelope, seen.from, data}, nil
}

// An Attack describes a message that was refused as false (§9).
type Attack struct {
	Code     Code
	Key      card.Thumbprint // the key in its card, if it had one
	Claimed  card.Domain     // the domain in its card, if it had one
	Verified bool            // that domain vouches for that key

	// Signed means that Key signed this very message, in date, for this
	// receiver. Anyone can forge, replay or relay, so only then is Key to blame.
	Signed bool
}

func (s *sighting) attack(code Code) Attack {
	a := Attack{Code: code, Verified: s.from != nil}
	a.Signed = s.fresh && code != Replayed && s.envelope.members.Audience != nil
	if s.card != nil {
		a.Key, a.Claimed = s.card.Key().Thumbprint(), s.card.Profile().Domain
		return a
	}
	var claim struct {
		Capabilities struct {
			Extensions []struct {
				Params struct {
					Domain string   `json:"ownerDomain"`
					Key    jose.JWK `json:"publicJwk"`
				} `json:"params"`
			} `json:"extensions"`
		} `json:"capabilities"`
	}
	if strict.Unmarshal(s.rawCard, &claim) == nil {
		for _, e := range claim.Capabilities.Extensions {
			if key, err := e.Params.Key.Key(); err == nil {
				a.Key = card.Thumbprint(jose.Thumbprint(key))
				a.Claimed, _ = card.ParseDomain(e.Params.Domain)
				break
			}
		}
	}
	return a
}
