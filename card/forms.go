package card

import "bytes"

// A card's signature covers one of three forms of it, because the A2A text and
// its two official SDKs each read §8.4 their own way.
type form int

const (
	// prunedForm is a2aForm less every empty value, at any depth: what the
	// JavaScript SDK and the Lake's reference sign.
	prunedForm form = iota
	// plainForm is the card as it stands, less its signatures: what a2a-go signs.
	plainForm
	// a2aForm keeps the protobuf's members, less those left at their default.
	a2aForm
)

// A member describes one field of the A2A AgentCard protobuf.
type member struct {
	kept   bool   // required or explicitly optional, so A2A §8.4.1 keeps it when empty
	fields schema // of the object, or of each object in the list; nil if free-form
}

type schema map[string]member

var (
	kept      = member{kept: true}
	agentCard = schema{
		"name": kept, "description": kept, "version": kept, "documentationUrl": kept, "iconUrl": kept,
		"defaultInputModes": kept, "defaultOutputModes": kept, "securitySchemes": {}, "securityRequirements": {},
		"supportedInterfaces": {true, schema{"url": kept, "protocolBinding": kept, "protocolVersion": kept, "tenant": {}}},
		"provider":            {true, schema{"url": kept, "organization": kept}},
		"capabilities": {true, schema{
			"streaming": kept, "pushNotifications": kept, "extendedAgentCard": kept,
			"extensions": {false, schema{"uri": {}, "description": {}, "required": {}, "params": kept}},
		}},
		"skills": {true, schema{
			"id": kept, "name": kept, "description": kept, "tags": kept,
			"examples": {}, "inputModes": {}, "outputModes": {}, "securityRequirements": {},
		}},
	}
)

// of returns this form of a card, and the card's signatures member. The card
// must be an object in canonical JSON. Leaving members out of that keeps it
// canonical, so one pass over the bytes is enough.
func (f form) of(card []byte) (signed, signatures []byte) {
	s := sieve{form: f, in: card, out: make([]byte, 0, len(card))}
	if f == plainForm {
		s.value(nil)
	} else {
		s.value(agentCard)
	}
	return s.out, s.signatures
}

// A sieve copies canonical JSON, less what its form leaves out.
type sieve struct {
	form       form
	in, out    []byte
	signatures []byte
}

func (s *sieve) value(fields schema) {
	opener, top := s.in[0], len(s.out) == 0
	if opener != '{' && opener != '[' {
		s.scalar()
		return
	}
	s.copy(1)
	for first := len(s.out); s.in[0] != '}' && s.in[0] != ']'; {
		if s.in[0] == ',' {
			s.in = s.in[1:]
		}
		start := len(s.out)
		if start > first {
			s.out = append(s.out, ',')
		}
		m, wanted, isSignatures := member{true, fields}, true, false
		if opener == '{' {
			name := s.scalar()
			name = name[1 : len(name)-1]
			s.copy(1)
			if isSignatures = top && string(name) == "signatures"; fields != nil {
				m, wanted = fields[string(name)]
			}
		}
		before, from := s.in, len(s.out)
		s.value(m.fields)
		received := before[:len(before)-len(s.in)]
		switch {
		case isSignatures:
			s.signatures, wanted = received, false
		case s.form == prunedForm && empty(s.out[from:]):
			wanted = false
		case opener == '{' && fields != nil:
			wanted = wanted && string(received) != "null" && (m.kept || !empty(received) && string(received) != "false")
		}
		if !wanted {
			s.out = s.out[:start]
		}
	}
	s.copy(1)
}

// scalar copies a string, number, boolean or null, and returns it.
func (s *sieve) scalar() []byte {
	if s.in[0] != '"' {
		return s.copy(bytes.IndexAny(s.in, ",]}"))
	}
	end := 1
	for ; s.in[end] != '"'; end++ {
		if s.in[end] == '\\' {
			end++
		}
	}
	return s.copy(end + 1)
}

func (s *sieve) copy(n int) []byte {
	copied := s.in[:n]
	s.in, s.out = s.in[n:], append(s.out, copied...)
	return copied
}

func empty(value []byte) bool {
	switch string(value) {
	case `""`, "null", "[]", "{}":
		return true
	}
	return false
}
