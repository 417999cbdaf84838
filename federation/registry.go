package federation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/internal/strict"
)

// maxNamesakes is how many keys may register under one WebID and kid. A report
// in that name is tried against each.
const maxNamesakes = 16

// examine puts a card through the checks of §8 and §9: its signature, its
// domain, and that its own endpoint serves it. Strangers can add members that
// no signature covers, so the entry holds the served bytes.
func (n *Node) examine(ctx context.Context, data []byte) (*entry, error) {
	v := n.config.Verifier
	given, err := v.Parse(data)
	switch {
	case errors.Is(err, card.ErrForged), errors.Is(err, card.ErrUnsigned) && outline(data).isLake():
		return nil, envelope.Refuse(envelope.ForgedCard, "%w", err)
	case err != nil:
		return nil, envelope.Refuse(NotLake, "%w", err)
	}
	profile := given.Profile()
	if len(profile.Skills)+len(profile.Tags) > n.config.MaxTerms {
		return nil, envelope.Refuse(NotLake, "the card is over the limit of %d skills and tags", n.config.MaxTerms)
	}
	if _, err := v.Prove(ctx, given); err != nil {
		return nil, unproved(err)
	}
	served, err := v.Fetch(ctx, profile.Endpoint)
	switch {
	case errors.Is(err, card.ErrForged), errors.Is(err, card.ErrUnsigned), errors.Is(err, card.ErrMalformed), errors.Is(err, card.ErrDomain):
		return nil, envelope.Refuse(CardMismatch, "what the endpoint serves is refused: %w", err)
	case err != nil:
		return nil, envelope.Refuse(Unreachable, "%w", err)
	case !sameCard(given, served.Card()):
		return nil, envelope.Refuse(CardMismatch, "the endpoint serves another card")
	}
	return newEntry(served), nil
}

// unproved refuses for a failed domain proof. A failed look-up is only an outage.
func unproved(err error) error {
	if errors.Is(err, card.ErrUnavailable) {
		return &envelope.Busy{Why: "the domain's proof cannot be looked up"}
	}
	return envelope.Refuse(envelope.Unproved, "%w", err)
}

type cardOutline struct {
	Signatures   any `json:"signatures"`
	Capabilities struct {
		Extensions []extension `json:"extensions"`
	} `json:"capabilities"`
}

type extension struct {
	URI string `json:"uri"`
}

func outline(data []byte) (o cardOutline) {
	_ = strict.Unmarshal(data, &o) // what cannot be read has neither part
	return o
}

func (o cardOutline) isLake() bool {
	return slices.Contains(o.Capabilities.Extensions, extension{card.Extension})
}

// sameCard allows for the ways of writing one signed card.
func sameCard(a, b *card.Card) bool {
	return a == b || a.Key() == b.Key() && reflect.DeepEqual(a.Profile(), b.Profile()) &&
		reflect.DeepEqual(outline(a.Bytes()).Signatures, outline(b.Bytes()).Signatures)
}

// admit files an examined card, and lets claim say why it is kept.
func (t *txn) admit(examined *entry, claim func(*standing)) error {
	old := t.entry(string(examined.name))
	next := examined.with(cmp.Or(old, examined).standing)
	next.Seen, next.Dormant = t.now.UnixMilli(), 0
	claim(&next.standing)

	var ousted *entry // the key that this endpoint served before
	if holder := string(t.bytes(urlPrefix + strict.Name(next.URL))); holder != "" && holder != string(next.name) {
		ousted = t.entry(holder)
	}
	if err := t.checkRoom(cmp.Or(old, ousted), next); err != nil {
		return err
	}
	if old == nil {
		t.state.Admitted++
		next.Number = t.state.Admitted
	}
	if ousted != nil {
		t.save(ousted, nil, Event{Replaced: true})
	}
	t.save(old, next, Event{Peer: !next.Direct})
	return nil
}

func (t *txn) checkRoom(old, next *entry) error {
	if old == nil && t.state.Cards >= t.config.MaxCards {
		return &envelope.Busy{Why: fmt.Sprintf("the registry is at its limit of %d cards", t.config.MaxCards)}
	}
	if held := 0; next.Proof != card.Sandboxed && (old == nil || old.Party != next.Party) && t.get(partyPrefix+next.Party, &held) && held >= t.config.MaxSourceCards {
		return &envelope.Busy{Why: fmt.Sprintf("%s is at the limit of %d cards", next.Party, t.config.MaxSourceCards)}
	}
	if !next.Direct || next.KeyID == string(next.name) {
		return nil
	}
	for _, prefix := range next.issuers() {
		others := 0
		for name := range t.scan(prefix, "") {
			if name != string(next.name) {
				others++
			}
		}
		if others >= maxNamesakes {
			return envelope.Refuse(NotLake, "over the limit of %d keys with one WebID and kid: use the key's thumbprint as its kid", maxNamesakes)
		}
	}
	return nil
}

// amend changes an entry's standing, if there is such an entry.
func (t *txn) amend(name string, why Event, change func(*standing)) {
	if old := t.entry(name); old != nil {
		next := old.with(old.standing)
		change(&next.standing)
		t.save(old, next, why)
	}
}

// leave ends a direct registration. A peer that gives no paths may only be
// echoing us, so its supply stops counting too.
func (t *txn) leave(name card.Thumbprint) {
	t.amend(string(name), Event{}, func(s *standing) {
		s.Direct = false
		for source, supply := range s.Supplies {
			supply.Muted = len(supply.Path) == 0
			s.Supplies[source] = supply
		}
	})
}

// save replaces old by next, either of which may be nil, and keeps the indexes,
// the counts and the stream in step. It announces a coming or going as why says.
func (t *txn) save(old, next *entry, why Event) {
	e := cmp.Or(next, old)
	if next != nil && (next.Direct || len(next.Supplies) > 0) {
		t.putBytes(cardPrefix+string(e.name), slices.Concat(t.encode(next), []byte("\n"), next.card), 0)
	} else {
		next = nil
		t.delete(cardPrefix + string(e.name))
	}
	before, after := t.derived(old), t.derived(next)
	for key := range before {
		if _, kept := after[key]; !kept {
			t.delete(key)
		}
	}
	for key, value := range after {
		if before[key] != value {
			t.putBytes(key, []byte(value), 0)
		}
	}

	oldPath, was := old.route()
	nextPath, is := next.route()
	same := old != nil && next != nil && bytes.Equal(old.card, next.card) && old.Proof == next.Proof && was == is
	if (was || is) && (!same || !slices.Equal(oldPath, nextPath)) {
		t.advance(&t.state.Registry)
	}
	if same {
		return
	}
	t.enrol(old, -1)
	formed := t.enrol(next, +1)
	if was && (!is || old.Role != next.Role) {
		why.Kind, why.Actor = HouseLeft, old.id()
		t.emit(why, nil)
	}
	if is {
		joined := Event{Kind: AgentRegistered, Actor: next.id(), Label: next.Label, Role: next.Role, Peer: !next.Direct}
		if next.Role == card.House {
			joined.Kind = HouseJoined
		}
		t.emit(joined, next.participant())
	}
	for _, g := range formed {
		t.emit(Event{Kind: GuildFormed, Actor: t.actor, Tag: g.Tag, Count: min(g.Members, maxCount)}, nil)
	}
}
