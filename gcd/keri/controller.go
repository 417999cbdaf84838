package keri

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/gcd/internal/cesr"
	"github.com/lake-go/lake/gcd/internal/said"
)

// Keys are what an inception or a rotation establishes.
type Keys struct {
	// Signers sign from now on. In a rotation, enough of them must have been
	// named as Next the time before.
	Signers   []card.Signer
	Threshold Threshold

	// Next are the keys of the following rotation. Only their digests are
	// published. Keep their private halves apart from the signers': they are
	// the way to recover from a theft.
	Next          []ed25519.PublicKey
	NextThreshold Threshold

	// Final, in place of Next, ends the log: nothing more can be issued or
	// revoked, ever.
	Final bool
}

// Single returns the Keys of an identifier with one signer and one next key.
func Single(signer card.Signer, next ed25519.PublicKey) Keys {
	return Keys{Signers: []card.Signer{signer}, Next: []ed25519.PublicKey{next}}
}

// fields returns kt, k, nt, n and bt.
func (k Keys) fields() (said.Object, error) {
	if k.Final != (len(k.Next) == 0) {
		return nil, errors.New("set either Keys.Next or, to end the log, Keys.Final")
	}
	if slices.Contains(k.Signers, nil) {
		return nil, errors.New("a signer is nil")
	}
	var current, next []string
	for _, signer := range k.Signers {
		current = append(current, cesr.Encode("D", signer.Public()))
	}
	for _, public := range k.Next {
		if _, err := card.NewPublicKey(public); err != nil {
			return nil, fmt.Errorf("next key: %w", err)
		}
		name := cesr.Encode("D", public)
		if slices.Contains(current, name) {
			return nil, errors.New("a next key is also a signer, so its theft could not be recovered from")
		}
		next = append(next, commitment(name))
	}
	kt, err := k.Threshold.field(len(current))
	if err != nil {
		return nil, err
	}
	nt, err := k.NextThreshold.field(len(next))
	return said.New("kt", kt, "k", said.List(current), "nt", nt, "n", said.List(next), "bt", "0"), err
}

// A Controller writes the log of one identifier, and issues and revokes its
// credentials. It checks what it writes as [Verify] would, and a call that
// fails changes nothing. It is safe for concurrent use.
//
// A Controller stores nothing. After each change, save [Controller.Export]
// before you show the change to anyone: two Controllers that continue from the
// same event fork the log, and verifiers then refuse it.
type Controller struct {
	mu      sync.Mutex
	log     *Log
	known   *Stream
	signers []card.Signer
}

// Incept creates an identifier, without witnesses.
func Incept(ctx context.Context, keys Keys) (*Controller, error) {
	fields, err := keys.fields()
	if err != nil {
		return nil, refusal(err)
	}
	body := slices.Concat(said.New("v", "", "t", "icp", "d", "", "i", "", "s", "0"), fields, said.New("b", []any{}, "c", []any{}, "a", []any{}))
	aid := AID(said.StampMessage(body, "KERI", "d", "i"))
	c := &Controller{known: &Stream{limits: Limits{}.withDefaults()}, log: newLog(aid), signers: slices.Clone(keys.Signers)}
	c.known.logs.put(aid, c.log)
	if err := c.append(ctx, body, keys.Signers); err != nil {
		return nil, err
	}
	return c, nil
}

// Restore continues from an exported stream, with the identifier's current
// signers. With none, the Controller can export and rotate but not issue.
//
// To recover from a stolen signing key, restore your last export from before
// the thief's first event and rotate. The rotation displaces the thief's events.
func Restore(stream []byte, limits Limits, aid AID, signers ...card.Signer) (*Controller, error) {
	s, err := Verify(stream, limits)
	if err != nil {
		return nil, err
	}
	log, ok := s.Log(aid)
	if !ok {
		return nil, fmt.Errorf("%w: the stream lacks the key event log of %s", ErrInvalid, aid)
	}
	current := log.last().state
	if len(current.witnesses) > 0 || current.delegator != "" {
		return nil, fmt.Errorf("%w: writing the log of an identifier with witnesses or a delegator", errors.ErrUnsupported)
	}
	for i, signer := range signers {
		if signer == nil || indexOf(current.keys, cesr.Encode("D", signer.Public())) < 0 {
			return nil, fmt.Errorf("%w: signer %d holds no current key of %s", ErrInvalid, i, aid)
		}
	}
	return &Controller{log: log, known: s, signers: slices.Clone(signers)}, nil
}

// AID returns the identifier, which outlasts every rotation.
func (c *Controller) AID() AID { return c.log.aid }

// Rotate replaces the keys. Credentials issued under the old ones stay valid.
func (c *Controller) Rotate(ctx context.Context, keys Keys) error {
	fields, err := keys.fields()
	if err != nil {
		return refusal(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	body := slices.Concat(c.header("rot"), fields, said.New("br", []any{}, "ba", []any{}, "a", []any{}))
	said.StampMessage(body, "KERI", "d")
	if err := c.append(ctx, body, keys.Signers); err != nil {
		return err
	}
	c.signers = slices.Clone(keys.Signers)
	return nil
}

func (c *Controller) header(kind string) said.Object {
	return said.New("v", "", "t", kind, "d", "", "i", string(c.log.aid), "s", hex(len(c.log.events)), "p", string(c.log.Head()))
}

// append signs a key event and adds it to the log.
func (c *Controller) append(ctx context.Context, body said.Object, signers []card.Signer) error {
	m, _, err := readMessage(said.Marshal(body), c.known.limits)
	if err != nil {
		return refusal(err)
	}
	e, err := c.log.read(m)
	if err != nil {
		return refusal(err)
	}
	for _, signer := range signers {
		name := cesr.Encode("D", signer.Public())
		s := cesr.Signature{Index: indexOf(e.state.keys, name)}
		if s.Prior = s.Index; e.kind == "rot" {
			s.Prior = slices.Index(e.previous.state.next, commitment(name))
		}
		if s.Bytes, err = signer.Sign(ctx, m.Body); err != nil {
			return err
		}
		m.Signatures = append(m.Signatures, s)
	}
	if _, err := e.authenticate(m); err != nil {
		return refusal(err)
	}
	return c.log.accept(e)
}
