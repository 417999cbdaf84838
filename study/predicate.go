package study

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/model"
)

const (
	opAgeAtLeast = "age_at_least"
	opHasCode    = "has_code"
	opPresent    = "present"
)

// A Predicate is one yes/no question about one field. Missing data answers no.
type Predicate struct {
	name, op string
	field    model.Field
	age      float64
	code     string
}

// AgeAtLeast asks whether the owner's age band starts at years or later. Bands
// are decades, up to "90+", so 65 asks the same as 70, and is named for 70.
func AgeAtLeast(years int) Predicate {
	return Predicate{op: opAgeAtLeast, field: model.AgeBand, age: float64(years)}
}

// HasCode asks whether any claim in field has the code, in any code system.
func HasCode(field model.Field, code string) Predicate {
	return Predicate{op: opHasCode, field: field, code: code}
}

// Present asks whether there is any claim in field.
func Present(field model.Field) Predicate { return Predicate{op: opPresent, field: field} }

// Named returns p with another name, for the labels of a table.
func (p Predicate) Named(name string) Predicate {
	p.name = name
	return p
}

// Name returns the name that the study's author chose, or one made from the
// question. A chosen name is a stranger's text, and need not be truthful.
func (p Predicate) Name() string {
	field := strings.ReplaceAll(string(p.field), "_", " ")
	switch {
	case p.name != "":
		return p.name
	case p.op == opAgeAtLeast:
		return p.ages()
	case p.op == opHasCode && p.field == model.Medications:
		return "prescribed " + p.code
	case p.op == opHasCode && p.field == model.Conditions:
		return "diagnosed with " + p.code
	case p.op == opHasCode:
		return "coded " + p.code + " in " + field
	case p.field == model.Readmissions:
		return "readmitted"
	}
	return "recorded in " + field
}

// Op returns the operator: "age_at_least", "has_code" or "present".
func (p Predicate) Op() string { return p.op }

// Field returns the field that p reads.
func (p Predicate) Field() model.Field { return p.field }

// Value returns the age or code that p asks about, or "" if it has neither.
func (p Predicate) Value() string {
	if p.op == opAgeAtLeast {
		return strconv.FormatFloat(p.age, 'g', -1, 64)
	}
	return p.code
}

// ages says whom age_at_least really counts.
func (p Predicate) ages() string {
	if p.age > 90 {
		return "in an age band that starts at " + p.Value() + " or later"
	}
	return fmt.Sprintf("aged %d or over", int(math.Ceil(max(p.age, 0)/10))*10)
}

func (p Predicate) describe(m *model.Model) string {
	label := strings.ReplaceAll(string(p.field), "_", " ")
	if definition, _, ok := m.Lookup(p.field); ok && definition.Label != "" {
		label = definition.Label
	}
	switch p.op {
	case opAgeAtLeast:
		return "whether you are " + p.ages()
	case opHasCode:
		return fmt.Sprintf("whether your records have the code %s under %s", text.Quote(p.code), label)
	}
	return "whether your records have anything under " + label
}

func (p Predicate) check(m *model.Model) error {
	definition, _, ok := m.Lookup(p.field)
	switch {
	case !ok:
		return fmt.Errorf("no loaded vocabulary defines the field %s", p.field)
	case definition.Class == "":
		return fmt.Errorf("no claim ever holds the field %s", p.field)
	case p.op == opHasCode && !definition.Coded:
		return fmt.Errorf("has_code does not fit the field %s, which has no codes", p.field)
	}
	return nil
}

// holds reports whether one claim makes p true.
func (p Predicate) holds(c model.Claim) bool {
	if c.Field != p.field {
		return false
	}
	switch p.op {
	case opAgeAtLeast:
		start, _, _ := strings.Cut(strings.TrimSuffix(c.Value, "+"), "-")
		years, err := strconv.Atoi(start)
		return err == nil && float64(years) >= p.age
	case opHasCode:
		return slices.Contains(c.Codes, p.code)
	}
	return true
}

// declaredPredicate is a predicate on the wire.
type declaredPredicate struct {
	Name  string `json:"name"`
	Field string `json:"field"`
	Op    string `json:"op"`
	Value any    `json:"value,omitzero"`
}

func (p Predicate) declare() declaredPredicate {
	d := declaredPredicate{Name: p.Name(), Field: string(p.field), Op: p.op}
	switch p.op {
	case opAgeAtLeast:
		d.Value = p.age
	case opHasCode:
		d.Value = p.code
	}
	return d
}

func (d declaredPredicate) parse() (Predicate, error) {
	field, err := model.ParseField(d.Field)
	if err != nil {
		return Predicate{}, err
	}
	p := Predicate{name: d.Name, op: d.Op, field: field}
	var ok bool
	switch d.Op {
	case opAgeAtLeast:
		if field != model.AgeBand {
			return p, fmt.Errorf("age_at_least reads %s, not %s", model.AgeBand, field)
		}
		if p.age, ok = d.Value.(float64); !ok {
			return p, errors.New("age_at_least needs a number as its value")
		}
	case opHasCode:
		if p.code, _ = d.Value.(string); p.code == "" {
			return p, errors.New("has_code needs a code, as a string, for its value")
		}
	case opPresent:
		if d.Value != nil {
			return p, errors.New("present takes no value")
		}
	default:
		return p, fmt.Errorf("the operator %s is not age_at_least, has_code or present", text.Quote(d.Op))
	}
	return p, nil
}
