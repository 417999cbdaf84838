package federation

import (
	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/strict"
)

// guildSize is how many houses with one tag make a guild (§9).
const guildSize = 3

// maxStrangers bounds the unlisted domains that are remembered, since a house
// can make them up.
const maxStrangers = 100_000

type guild struct {
	Tag     string `json:"tag"`
	Members int    `json:"members"`
	High    int    `json:"high,omitzero"` // the most that were announced
}

// A presence is what the counters know of a domain.
type presence struct {
	Agents  int  `json:"agents"` // listed
	Knocked bool `json:"knocked"`
}

// agents returns what the domain adds to [Counters].Agents.
func (p presence) agents() int64 {
	if p.Agents == 0 && p.Knocked {
		return 1
	}
	return int64(p.Agents)
}

// enrol adds an entry to the counts, or with -1 takes it out. It returns the
// guilds that have reached a new high.
func (t *txn) enrol(e *entry, sign int) (formed []guild) {
	if e == nil {
		return nil
	}
	t.state.Cards += sign
	if e.Proof != card.Sandboxed { // there, a party is one key
		var held int
		t.get(partyPrefix+e.Party, &held)
		t.keep(partyPrefix+e.Party, held+sign, held+sign > 0)
	}
	switch {
	case !e.listed() || e.Role == card.Node:
	case e.Role == card.House:
		t.state.Counters.Houses += int64(sign)
		for _, tag := range e.Tags {
			key, g := guildPrefix+strict.Name(tag), guild{Tag: cleanLabel(tag)}
			t.get(key, &g)
			if g.Members += sign; g.Members >= guildSize && g.Members > g.High {
				g.High = g.Members
				formed = append(formed, g)
			}
			t.keep(key, g, g.Members > 0)
		}
	default:
		p := t.presence(e.Domain)
		t.setPresence(e.Domain, p, presence{p.Agents + sign, p.Knocked})
	}
	return formed
}

// knock counts a knock that a house reports. A listed visitor counts its own.
func (t *txn) knock(visitor card.Domain) {
	p := t.presence(visitor)
	if p.Agents > 0 {
		return
	}
	raise(&t.state.Counters.Conversations, 1)
	if !p.Knocked && t.state.Strangers < maxStrangers {
		t.state.Strangers++
		t.setPresence(visitor, p, presence{Knocked: true})
	}
}

func (t *txn) presence(domain card.Domain) (p presence) {
	t.get(domainPrefix+string(domain), &p)
	return p
}

func (t *txn) setPresence(domain card.Domain, old, next presence) {
	t.state.Counters.Agents += next.agents() - old.agents()
	t.keep(domainPrefix+string(domain), next, next != presence{})
}

// keep stores v if it is wanted, and otherwise removes its key.
func (t *txn) keep(key string, v any, wanted bool) {
	if wanted {
		t.put(key, v, 0)
	} else {
		t.delete(key)
	}
}

// A roster is the encoded participants and guilds of one version of the registry.
type roster struct {
	version              int64
	participants, guilds strict.Raw
}

// readRoster lists as many participants as an unpaged listing may hold.
func (t *txn) readRoster() roster {
	var participants []*participant
	for name, data := range t.scan(cardPrefix, "") {
		if e := t.decodeEntry(name, data); e.listed() {
			if participants = append(participants, e.participant()); len(participants) == t.config.MaxEntries {
				break
			}
		}
	}
	var guilds []guild
	for _, g := range records[guild](t, guildPrefix) {
		if g.Members >= guildSize && len(guilds) < t.config.MaxEntries {
			guilds = append(guilds, guild{Tag: g.Tag, Members: g.Members})
		}
	}
	return roster{t.state.Registry, t.encode(participants), t.encode(guilds)}
}
