package grant

import (
	"maps"
	"slices"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/odrl"
)

const (
	day     = 24 * time.Hour
	noLasts = 7 * day

	pruneEvery = 32 // entries
)

// state is the journal, folded. It depends on nothing but the entries, so all
// replicas agree on it, and it is what a checkpoint saves.
type state struct {
	N   int64    `json:"n"`
	Pod *podMark `json:"pod"`

	Epoch        int64                     `json:"epoch"` // the last entry about the owner's key or rules
	Invite       *invitation               `json:"invite"`
	Owners       []card.Thumbprint         `json:"owners"`
	Endorsements []string                  `json:"endorsements"`
	Rules        string                    `json:"rules"`
	RulesVersion map[card.Thumbprint]int64 `json:"rulesVersion"`

	Records map[string]filedRecord `json:"records"`
	Asks    map[string]*deal       `json:"asks"`  // waiting or lately expired, by uid
	Deals   map[string]*deal       `json:"deals"` // open or lately ended grants, and denials, by uid
	Noes    map[string]strict.Time `json:"noes"`  // when each lapses: see noKey

	// These are never forgotten.
	Agreements table[progress]       `json:"agreements"` // by uid
	Fragments  table[packedFragment] `json:"fragments"`  // by study
	Charges    table[charge]         `json:"charges"`
	Earned     odrl.Money            `json:"earned"`
	Owed       odrl.Money            `json:"owed"`
}

// A deal is the little that the state keeps of an ask or a grant. The rest is
// in its entry.
type deal struct {
	Entry         int64           `json:"entry"`
	OfferID       string          `json:"offerId"`
	Domain        card.Domain     `json:"domain"` // registrable
	Key           card.Thumbprint `json:"key"`
	Terms         string          `json:"terms"` // a digest of those offered
	Topic         string          `json:"topic"`
	Until         strict.Time     `json:"until"`
	Ended         bool            `json:"ended,omitzero"` // denied or revoked
	Countersigned bool            `json:"countersigned,omitzero"`
}

func (d *deal) open(now time.Time) bool { return d != nil && !d.Ended && now.Before(d.Until.Time) }

// progress is how far an agreement has got.
type progress struct {
	Study                  rowKey
	Price                  odrl.Money
	Answered, Paid, Result bool
}

// progress also reports whether uid was ever granted.
func (s *state) progress(uid string) (p progress, granted bool) { return s.Agreements.get(keyOf(uid)) }

// used reports whether uid can name no new ask or grant.
func (s *state) used(uid string) bool {
	_, granted := s.progress(uid)
	return granted || s.Deals[uid] != nil || s.Asks[uid] != nil
}

// noKey names the owner's No to a domain: about one topic, or with none, about
// anything that a standing rule would have joined.
func noKey(domain card.Domain, topic string) string { return string(domain) + " " + topic }

func (s *state) saidNo(domain card.Domain, topic string, now time.Time) bool {
	return now.Before(s.Noes[noKey(domain, topic)].Time)
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (s *state) apply(e *entry) {
	if s.N = e.N; e.N == 1 {
		s.Pod = e.Pod
	}
	if d := s.Deals[e.ID]; d != nil && e.Countersignature != "" {
		d.Countersigned = true
	}
	no := strict.Time{Time: e.At.Add(noLasts)}
	switch e.Kind {
	case kindInvite:
		s.Invite = e.Invite
	case kindOwner, kindRules:
		s.applyConsent(e)
	case kindRecord:
		set(&s.Records, e.Record.Slot, *e.Record)
	case kindAsk:
		set(&s.Asks, e.ID, e.Offer.deal(e.N, e.Ask.Until.Time))
	case kindGrant:
		if _, granted := s.progress(e.ID); !granted && s.Deals[e.ID] == nil { // nothing undoes a revocation or a No
			set(&s.Deals, e.ID, e.Offer.deal(e.N, e.Grant.Agreement.Until()))
			s.Agreements.put(keyOf(e.ID), progress{Study: keyOf(e.Offer.Offer.Study), Price: e.Offer.Offer.Price})
		}
		delete(s.Asks, e.ID)
	case kindDenial:
		if d := s.Asks[e.ID]; d != nil {
			d.Ended = true
			set(&s.Deals, e.ID, d)
			delete(s.Asks, e.ID)
			set(&s.Noes, noKey(d.Domain, d.Topic), no)
			set(&s.Noes, noKey(d.Domain, ""), no)
		}
	case kindRevocation:
		for _, id := range e.Revoked {
			if d := s.Deals[id]; d != nil {
				// Otherwise a new offer id would win the grant straight back.
				d.Ended = true
				set(&s.Noes, noKey(d.Domain, ""), no)
			}
		}
	case kindRelease, kindReceipt, kindResult:
		s.applyProgress(e)
	}
	// By the entry's time and not by a clock, or replicas would come to differ.
	if e.N%pruneEvery == 0 {
		s.prune(e.At.Time)
	}
}

func (s *state) applyProgress(e *entry) {
	p, _ := s.progress(e.ID)
	switch e.Kind {
	case kindRelease:
		if s.fragment(e.Release.Study) == nil {
			s.chargeFor(e)
		}
		p.Answered, s.Owed = true, s.Owed+p.Price
	case kindReceipt:
		p.Paid, s.Earned, s.Owed = true, s.Earned+p.Price, s.Owed-p.Price
	default:
		p.Result = true
	}
	s.Agreements.put(keyOf(e.ID), p)
}

// applyConsent records keys and rules without believing them: their signatures
// are checked against the wallet when they are used.
func (s *state) applyConsent(e *entry) {
	s.Epoch = e.N
	if e.Owner != "" && !slices.Contains(s.Owners, e.Owner) {
		s.Owners, s.Invite = append(s.Owners, e.Owner), nil
	}
	if e.Endorsement != "" {
		s.Endorsements = append(s.Endorsements, e.Endorsement)
	}
	if rules, err := peek[rulesSubject](e.Rules); err == nil && rules.Subject.Version > s.RulesVersion[rules.signer] {
		s.Rules = e.Rules
		set(&s.RulesVersion, rules.signer, rules.Subject.Version)
	}
}

// prune forgets what can no longer matter.
func (s *state) prune(now time.Time) {
	over := func(_ string, d *deal) bool { return now.After(d.Until.Add(noLasts)) }
	maps.DeleteFunc(s.Asks, over)
	maps.DeleteFunc(s.Deals, over)
	maps.DeleteFunc(s.Noes, func(_ string, until strict.Time) bool { return now.After(until.Add(noLasts)) })
}
