package main

import (
	"fmt"
	"strings"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/typed"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
)

type members = map[string]typed.Shape

// offerFile is how an offer may be typed by hand. The wire allows one spelling
// of each key and word; a file may use any letter case. A saved message is
// signed, and is left as it is.
func offerFile() typed.Shape {
	term := typed.Shape{Text: oneOf("Offer", "use", "compensate", "delete", "eq", "gteq", "lteq",
		"purpose", "payAmount", "event", "elapsedTime", "lake:provenanceTier", "xsd:decimal", "xsd:duration")}
	constraint := typed.Shape{Members: members{
		"leftOperand": term, "operator": term, "unit": {},
		"rightOperand": {Text: operand, Members: members{"@value": {Text: literal}, "@type": term}},
	}}
	return typed.Shape{Members: members{
		// The compact form.
		"id": {}, "study": {}, "note": {},
		"requester":   {Text: checked(card.ParseDomain)},
		"purpose":     {Text: purpose},
		"fields":      {Text: field},
		"retention":   {Text: retention},
		"minTier":     {Text: checked(model.ParseTier)},
		"priceUsd":    {Check: new(odrl.Money).UnmarshalJSON},
		"credentials": {Members: members{"sponsorVerified": {}, "ethicsApproved": {}, "auditCertified": {}}},

		// ODRL.
		"@context": {}, "@type": term, "uid": {}, "assigner": {}, "assignee": {}, "lake:requester": {}, "lake:study": {},
		"permission": {Members: members{
			"target": {Text: target}, "action": term, "assigner": {}, "assignee": {}, "constraint": constraint,
			"duty": {Members: members{"action": term, "constraint": constraint}},
		}},

		// A message.
		"lake": {}, "card": {}, "envelope": {},
	}}
}

func oneOf(words ...string) func(string) (string, error) {
	return func(s string) (string, error) {
		for _, word := range words {
			if strings.EqualFold(s, word) {
				return word, nil
			}
		}
		return s, nil // for odrl to refuse
	}
}

func checked[T any](parse func(string) (T, error)) func(string) (string, error) {
	return func(s string) (string, error) {
		s = strings.ToLower(s)
		_, err := parse(s)
		return s, err
	}
}

func purpose(s string) (string, error) {
	s = strings.ToLower(s)
	return s, odrl.CheckPurpose(s)
}

// field refuses a near miss of a known field. Any other name may belong to
// another vocabulary, and is decided like any field that no rule allows.
func field(s string) (string, error) {
	f := model.Field(strings.ToLower(s))
	var health *model.Model
	if nearest, slip := typed.Nearest(f, health.Fields()); slip && nearest != f {
		return "", fmt.Errorf("unknown field %q; the nearest known field is %s", s, nearest)
	}
	return checked(model.ParseField)(s)
}

func target(iri string) (string, error) {
	name, ok := strings.CutPrefix(strings.ToLower(strings.Replace(iri, model.Namespace, "lake:", 1)), "lake:")
	if !ok {
		return "", fmt.Errorf("%q is not a Lake field like lake:age_band", iri)
	}
	name, err := field(name)
	return "lake:" + name, err
}

func operand(s string) (string, error) {
	return oneOf("lake:event/computationEnd")(strings.ToLower(strings.Replace(s, model.Namespace, "lake:", 1)))
}

func retention(s string) (string, error) {
	if strings.EqualFold(s, "none") {
		return "none", nil
	}
	r, err := odrl.ParseRetention(strings.ToUpper(s))
	return r.String(), err
}

// literal reads an @value, which in an offer is a duration or an amount.
func literal(s string) (string, error) {
	if strings.HasPrefix(strings.ToUpper(s), "P") {
		return retention(s)
	}
	return checked(odrl.ParseMoney)(s)
}
