package card

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
)

// lakeVersion is the version of the profile that we speak.
const lakeVersion = "0.1.0"

// An Identity is a participant's own key and signed card. It is a [Signer],
// and an [http.Handler] that serves the card.
type Identity struct {
	signer Signer
	card   *Card
}

// New builds and signs a card. The same key and profile give the same bytes.
func New(ctx context.Context, signer Signer, p Profile) (*Identity, error) {
	if signer == nil {
		return nil, errors.New("a card needs a signer")
	}
	key, err := NewPublicKey(signer.Public())
	if err != nil {
		return nil, err
	}
	if p, err = p.normalise(); err != nil {
		return nil, err
	}
	tree, err := build(p, key)
	if err != nil {
		return nil, err
	}
	// The official A2A SDKs sign different forms of a card that has empty
	// members, and each refuses the other's. So we sign both.
	var signatures []jose.Flat
	var last []byte
	for _, form := range []func(map[string]any) any{prunedForm, plainForm} {
		payload, err := strict.JCS(form(tree))
		if err != nil {
			return nil, err
		}
		if slices.Equal(payload, last) {
			continue
		}
		signature, err := jose.Sign(ctx, signer, jose.TypCard, payload)
		if err != nil {
			return nil, err
		}
		signatures, last = append(signatures, signature), payload
	}
	tree["signatures"] = signatures
	data, err := strict.JCS(tree)
	if err != nil {
		return nil, err
	}
	// Reading it back shows at once a signer whose key is not the one it claims.
	c, err := parse(data, len(data), len(signatures))
	if err != nil {
		return nil, fmt.Errorf("the new card does not verify: %w", err)
	}
	return &Identity{signer, c}, nil
}

// build returns the unsigned card as a JSON tree.
func build(p Profile, key PublicKey) (tree map[string]any, err error) {
	name := cmp.Or(p.Name, fmt.Sprintf("Lake %s at %s", p.Role, p.Domain))
	if p.Role == House && p.Skills == nil {
		p.Skills = []Skill{{ID: "health-study", Name: "Health study", Description: "Weighs offers of health studies", Tags: p.Tags}}
	}
	for i, s := range p.Skills {
		if s.ID == "" {
			return nil, errors.New("a skill has no id")
		}
		p.Skills[i].Name, p.Skills[i].Description = cmp.Or(s.Name, s.ID), cmp.Or(s.Description, s.Name, s.ID)
	}
	type object = map[string]any
	data, err := strict.Marshal(object{
		"name":                name,
		"description":         cmp.Or(p.Description, name),
		"version":             lakeVersion,
		"supportedInterfaces": []object{{"url": p.Endpoint, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}},
		"provider":            object{"url": "https://" + p.Domain, "organization": p.Domain},
		"defaultInputModes":   []string{"application/json"},
		"defaultOutputModes":  []string{"application/json"},
		"skills":              p.Skills,
		"capabilities": object{"streaming": false, "pushNotifications": false, "extensions": []object{{
			"uri": Extension, "description": "Lake profile", "required": true,
			"params": params{p.Role, p.WebID, p.Domain, jose.NewJWK(key.Ed25519()), p.Tags, lakeVersion},
		}}},
	})
	if err != nil {
		return nil, err
	}
	return tree, strict.Unmarshal(data, &tree)
}

// Card returns the signed card.
func (id *Identity) Card() *Card { return id.card }

// Public returns the card's key.
func (id *Identity) Public() ed25519.PublicKey { return id.card.key.Ed25519() }

// Sign signs message with the card's key.
func (id *Identity) Sign(ctx context.Context, message []byte) ([]byte, error) {
	return id.signer.Sign(ctx, message)
}

// ServeHTTP answers any request with the card. Mount it at [URL] of the endpoint.
func (id *Identity) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write([]byte(id.card.raw))
}
