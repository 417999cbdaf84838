package decide

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/internal/typed"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/rrr"
)

const (
	maxGrantHours = 1_000_000
	maxBudget     = 1_000_000_000
)

// Options say where rules are to be used.
type Options struct {
	Model    *model.Model // defines the fields that rules may name; nil is health
	Sandbox  bool         // a missing trust list names the sandbox's specialist
	MaxBytes int          // the limit on the file; 0 is 1 MiB
}

// Parse reads the contents of a rules file. name is used only in errors and
// decisions, which cite it with a line. Anything that it does not understand is
// an error, since a key that was skipped could widen access.
func Parse(name string, file []byte, o Options) (*Rules, error) {
	if limit := cmp.Or(o.MaxBytes, 1<<20); len(file) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", name, limit)
	}
	source, err := text.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	root, err := load(name, source)
	if err != nil {
		return nil, err
	}
	r := Default(o)
	r.file, r.digest = name, strict.Digest(file)
	r.read(root, o)
	if root.err != nil {
		return nil, root.err
	}
	return r, nil
}

func (r *Rules) read(root value, o Options) {
	root.mapping(keys{
		"owner":  func(v value) { r.owner = v.text() },
		"device": func(v value) { v.text() }, // a label for people
		"tags":   func(v value) { r.tags = list(v, value.text) },
		"default": func(v value) {
			if r.fallback = at(v, v.outcome()); r.fallback.value == Join {
				v.fail("must be decline or ask: only a rule with allow_fields can join")
			}
		},
		"rules": func(v value) { r.rules = list(v, func(v value) rule { return v.rule(o.Model) }) },
		"trust": func(v value) { r.readTrust(v, o.Sandbox) },
		"negotiation": func(v value) {
			v.mapping(keys{
				"join_collectives": func(v value) { r.collective = v.boolean() },
				"counter":          func(v value) { r.alone = v.boolean() },
			})
		},
		"privacy": func(v value) {
			v.mapping(keys{
				"max_epsilon":   func(v value) { r.maxEpsilon = at(v, v.number(0, rrr.MaxEpsilon)) },
				"budget":        func(v value) { r.budget = at(v, v.number(0, maxBudget)) },
				"public_events": func(v value) { r.publicEvents = v.boolean() },
			})
		},
	})
	if r.owner == "" {
		root.fail("it needs an owner")
	}
}

func (v value) rule(m *model.Model) rule {
	u := rule{line: v.line, grantLife: defaultGrantLife}
	v.mapping(keys{
		"decision":      func(v value) { u.outcome = at(v, v.outcome()) },
		"match":         func(v value) { u.match = v.match() },
		"allow_fields":  func(v value) { u.allow = at(v, v.fields(m)) },
		"deny_fields":   func(v value) { u.deny = at(v, v.fields(m)) },
		"min_price_usd": func(v value) { u.minPrice = at(v, parsed(v, v.text(), odrl.ParseMoney)) },
		"retention":     func(v value) { u.retention = at(v, v.retention()) },
		"grant_hours": func(v value) {
			hours := v.number(1, maxGrantHours)
			if hours != math.Trunc(hours) {
				v.fail("%v is not a whole number of hours", hours)
			}
			u.grantLife = time.Duration(hours) * time.Hour
		},
	})
	switch {
	case !u.outcome.given():
		v.fail("each rule needs a decision: join, decline or ask")
	case u.outcome.value == Join && !u.allow.given():
		v.fail("a rule that joins needs allow_fields")
	}
	return u
}

func (v value) match() (m match) {
	if v.empty() { // most likely its conditions lost their indentation, or were commented out
		v.fail("the conditions are missing: to match every offer, write match: {}")
	}
	v.mapping(keys{
		"purpose": func(v value) {
			m.purpose = v.word()
			if err := odrl.CheckPurpose(m.purpose); err != nil {
				v.fail("%w", err)
			}
		},
		"requester":           func(v value) { m.requester = v.domain() },
		"sponsor_verified":    func(v value) { m.sponsor = at(v, v.boolean()) },
		"ethics_approved":     func(v value) { m.ethics = at(v, v.boolean()) },
		"audit_certified":     func(v value) { m.audit = at(v, v.boolean()) },
		"delegated":           func(v value) { m.delegated = at(v, v.boolean()) },
		"reputation_at_least": func(v value) { m.reputation = at(v, v.number(0, 1)) },
	})
	return m
}

func (v value) outcome() Outcome {
	outcome := Outcome(v.word())
	switch outcome {
	case Join, Decline, Ask:
	case Counter:
		v.fail("counter cannot be written: a rule that joins counters when negotiation allows it")
	default:
		v.fail("%s is not join, decline or ask", text.Quote(v.node.Value))
	}
	return outcome
}

// fields reads a list of fields as a set, which the vocabulary keeps small.
func (v value) fields(m *model.Model) []model.Field {
	fields := list(v, func(v value) model.Field {
		field := model.Field(v.word())
		if _, _, ok := m.Lookup(field); !ok {
			nearest, _ := typed.Nearest(field, m.Fields())
			v.fail("unknown field %s; the nearest known field is %s", text.Quote(v.node.Value), nearest)
		}
		return field
	})
	slices.Sort(fields)
	return slices.Clone(slices.Compact(fields))
}

func (v value) domain() card.Domain { return parsed(v, v.text(), card.ParseDomain) }

func (v value) retention() odrl.Retention {
	if v.word() == "none" {
		return odrl.Retention{}
	}
	return parsed(v, strings.ToUpper(v.text()), odrl.ParseRetention)
}
