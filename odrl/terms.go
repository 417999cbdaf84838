package odrl

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/model"
)

// Terms are what an offer proposes and an agreement fixes.
type Terms struct {
	Purpose   string        `json:"purpose"` // a lower-case token, such as "research"
	Fields    []model.Field `json:"fields"`
	Retention Retention     `json:"retention"`
	Price     Money         `json:"priceUsd"`         // for each house
	MinTier   model.Tier    `json:"minTier,omitzero"` // optional
}

// Equal reports whether t and u say the same. The order of fields is no term.
func (t Terms) Equal(u Terms) bool { return t.differs(u) == "" }

// differs names the first term in which t and u differ.
func (t Terms) differs(u Terms) string {
	switch {
	case t.Purpose != u.Purpose:
		return "purpose"
	case !slices.Equal(t.Fields, u.Fields) && !slices.Equal(sorted(t.Fields), sorted(u.Fields)):
		return "fields"
	case t.Retention != u.Retention:
		return "retention"
	case t.Price != u.Price:
		return "price"
	case t.MinTier != u.MinTier:
		return "minTier"
	}
	return ""
}

func sorted(fields []model.Field) []model.Field {
	fields = slices.Clone(fields)
	slices.Sort(fields)
	return fields
}

// Validate checks that the terms are well formed: a purpose, at least one field
// and none twice, and a price and tier in range. It needs no vocabulary.
func (t Terms) Validate() error {
	if err := CheckPurpose(t.Purpose); err != nil {
		return err
	}
	if len(t.Fields) == 0 {
		return errors.New("it names no fields")
	}
	fields := sorted(t.Fields)
	for i, f := range fields {
		if _, err := model.ParseField(string(f)); err != nil {
			return err
		}
		if i > 0 && f == fields[i-1] {
			return fmt.Errorf("the field %s is listed twice", f)
		}
	}
	if t.MinTier != 0 {
		if _, err := t.MinTier.MarshalText(); err != nil {
			return err
		}
	}
	return t.Price.check()
}

// CheckPurpose checks that purpose is a token: a lower-case ASCII letter, then at
// most 63 such letters, digits, hyphens and underscores. With one spelling each,
// no purpose can slip past the rule that names it.
func CheckPurpose(purpose string) error {
	if purpose == "" {
		return errors.New("the purpose is missing")
	}
	ok := len(purpose) <= 64
	for i := 0; ok && i < len(purpose); i++ {
		c := purpose[i]
		ok = 'a' <= c && c <= 'z' || i > 0 && ('0' <= c && c <= '9' || c == '-' || c == '_')
	}
	if !ok {
		return fmt.Errorf("the purpose %s is not a lower-case token like academic-research", text.Quote(purpose))
	}
	return nil
}
