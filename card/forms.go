package card

import "maps"

// A card's signature covers one of three forms of it, because the A2A text and
// its two official SDKs each read §8.4 their own way.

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

// plainForm is the card as it stands, less its signatures: what a2a-go signs.
func plainForm(card map[string]any) any {
	card = maps.Clone(card)
	delete(card, "signatures")
	return card
}

// a2aForm keeps the protobuf's members, less those left at their default.
func a2aForm(card map[string]any) any { return agentCard.keep(card) }

// prunedForm also drops every empty value, at any depth: what the JavaScript
// SDK and the Lake's reference sign.
func prunedForm(card map[string]any) any { return prune(a2aForm(card)) }

func (s schema) keep(value any) any {
	if s == nil {
		return value
	}
	switch value := value.(type) {
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = s.keep(item)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(value))
		for name, item := range value {
			if m, known := s[name]; known && item != nil && (m.kept || !empty(item) && item != false) {
				out[name] = m.fields.keep(item)
			}
		}
		return out
	}
	return value
}

func prune(value any) any {
	switch value := value.(type) {
	case []any:
		out := make([]any, 0, len(value))
		for _, item := range value {
			if item = prune(item); !empty(item) {
				out = append(out, item)
			}
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(value))
		for name, item := range value {
			if item = prune(item); !empty(item) {
				out[name] = item
			}
		}
		return out
	}
	return value
}

func empty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return value == nil || value == ""
}
