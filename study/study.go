package study

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/rrr"
)

// MaxPredicates is the most questions that §7 lets one study ask.
const MaxPredicates = 4

const (
	idPrefix  = "urn:lake:study:"
	kind      = "contingency"
	mechanism = "unary-randomized-response"
)

var errEmpty = errors.New("the study is empty: use study.New or study.Parse")

// An ID names a study: "urn:lake:study:" and the digest of its canonical JSON.
// It may hold "/" and "+", so it is no file name.
type ID string

// A Study is a valid declaration. It never changes, and keeps the members that
// this package does not know, since its ID covers them.
type Study struct {
	canonical  []byte
	id         ID
	question   string
	predicates []Predicate
	noise      rrr.Mechanism
	minTier    model.Tier
}

// declaration is a study on the wire.
type declaration struct {
	V          int                 `json:"v"`
	Question   string              `json:"question"`
	Kind       string              `json:"kind"`
	Predicates []declaredPredicate `json:"predicates"`
	Privacy    struct {
		Mechanism string  `json:"mechanism"`
		Epsilon   float64 `json:"epsilon"`
	} `json:"privacy"`
	MinTier model.Tier `json:"minTier"`
}

// New declares a study of one to four predicates over issuer-signed records.
func New(question string, epsilon float64, predicates ...Predicate) (*Study, error) {
	if _, err := rrr.New(epsilon); err != nil {
		return nil, fmt.Errorf("invalid study: %w", err)
	}
	d := declaration{V: 1, Question: question, Kind: kind, MinTier: model.IssuerSigned}
	d.Privacy.Mechanism, d.Privacy.Epsilon = mechanism, epsilon
	for _, p := range predicates {
		d.Predicates = append(d.Predicates, p.declare())
	}
	data, err := strict.JCS(d)
	if err != nil {
		return nil, fmt.Errorf("invalid study: %w", err)
	}
	return Parse(data)
}

// WithMinTier returns a study, with another ID, that counts only claims of the
// given tier or a higher one.
func (s *Study) WithMinTier(tier model.Tier) (*Study, error) {
	data, err := s.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var members map[string]any
	if err := strict.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	members["minTier"] = tier
	if data, err = strict.Marshal(members); err != nil {
		return nil, fmt.Errorf("invalid study: %w", err)
	}
	return Parse(data)
}

// IDOf returns the ID of the JSON in data, whether or not it is a valid study.
func IDOf(data []byte) (ID, error) {
	_, id, err := identify(data)
	return id, err
}

func identify(data []byte) (canonical []byte, id ID, err error) {
	// The work is linear, and the size is bounded by whatever carried the study.
	if err = (strict.Limits{Bytes: math.MaxInt}).Check(data); err == nil {
		canonical, err = strict.Canonical(data)
	}
	if err != nil {
		return nil, "", fmt.Errorf("invalid study: %w", err)
	}
	return canonical, ID(idPrefix + strict.Digest(canonical)), nil
}

// Parse reads a study, and validates all that needs no vocabulary.
// [Study.Check] does the rest.
func Parse(data []byte) (*Study, error) {
	canonical, id, err := identify(data)
	if err != nil {
		return nil, err
	}
	s := &Study{canonical: canonical, id: id}
	if err := s.read(); err != nil {
		return nil, fmt.Errorf("invalid study: %w", err)
	}
	return s, nil
}

// read fills s from its canonical bytes, so that it acts on what its ID covers.
func (s *Study) read() (err error) {
	var d declaration
	if err := strict.Unmarshal(s.canonical, &d); err != nil {
		return err
	}
	switch {
	case d.V != 1:
		return fmt.Errorf("v must be 1, not %d", d.V)
	case d.Kind != kind:
		return fmt.Errorf("kind must be %q, not %s", kind, text.Quote(d.Kind))
	case d.Privacy.Mechanism != mechanism:
		return fmt.Errorf("the mechanism must be %q, not %s", mechanism, text.Quote(d.Privacy.Mechanism))
	case len(d.Predicates) == 0 || len(d.Predicates) > MaxPredicates:
		return fmt.Errorf("it must have 1 to %d predicates, not %d", MaxPredicates, len(d.Predicates))
	case d.MinTier == 0:
		return errors.New("minTier must be self-reported, device-signed or issuer-signed")
	}
	if s.noise, err = rrr.New(d.Privacy.Epsilon); err != nil {
		return err
	}
	s.question, s.minTier = d.Question, d.MinTier
	s.predicates = make([]Predicate, len(d.Predicates))
	for i, p := range d.Predicates {
		if s.predicates[i], err = p.parse(); err != nil {
			return fmt.Errorf("predicate %d: %w", i+1, err)
		}
	}
	return nil
}

// Check reports whether a house with the model m could answer s: each field is
// one that claims can have, and fits its operator. A nil m is the health model.
func (s *Study) Check(m *model.Model) error {
	if s == nil || s.canonical == nil {
		return errEmpty
	}
	for i, p := range s.predicates {
		if err := p.check(m); err != nil {
			return fmt.Errorf("invalid study: predicate %d: %w", i+1, err)
		}
	}
	return nil
}

// ID returns the study's id.
func (s *Study) ID() ID { return s.id }

// Question returns the author's own words, which nothing checks.
func (s *Study) Question() string { return s.question }

// Epsilon returns ε, the privacy that one answer costs.
func (s *Study) Epsilon() float64 { return s.noise.Epsilon() }

// MinTier returns the lowest provenance tier whose claims count.
func (s *Study) MinTier() model.Tier { return s.minTier }

// Predicates returns the study's questions, in order.
func (s *Study) Predicates() []Predicate { return slices.Clone(s.predicates) }

// Fields returns the fields that the study reads, each once, in order.
func (s *Study) Fields() []model.Field {
	fields := make([]model.Field, 0, len(s.predicates))
	for _, p := range s.predicates {
		if !slices.Contains(fields, p.field) {
			fields = append(fields, p.field)
		}
	}
	return fields
}

// NumCells returns the number of cells, which is the length of a fragment.
func (s *Study) NumCells() int { return 1 << len(s.predicates) }

// Label names a cell by the predicates' names, as in "over 60 · not readmitted".
// The names are the author's text: escape them for wherever they are shown.
func (s *Study) Label(cell int) string {
	names := make([]string, len(s.predicates))
	for i, p := range s.predicates {
		if names[i] = p.Name(); cell>>i&1 == 0 {
			names[i] = "not " + names[i]
		}
	}
	return strings.Join(names, " · ")
}

// Describe tells an owner what each predicate asks. It is made from operators,
// fields and quoted codes, so a misleading name or question cannot colour it.
func (s *Study) Describe(m *model.Model) []string {
	lines := make([]string, len(s.predicates))
	for i, p := range s.predicates {
		lines[i] = p.describe(m)
	}
	return lines
}

// Margin returns the half-width, in houses, that each cell's 95% interval will
// have if that many houses answer.
func (s *Study) Margin(houses int) float64 { return s.noise.Margin(houses) }

// HousesFor returns how many houses must answer for each cell's margin to be
// the given share of them: 0.05 asks for five percentage points either way.
func (s *Study) HousesFor(share float64) (int, error) { return s.noise.Houses(share) }

// MarshalJSON returns the canonical JSON.
func (s *Study) MarshalJSON() ([]byte, error) {
	if s == nil || s.canonical == nil {
		return nil, errEmpty
	}
	return bytes.Clone(s.canonical), nil
}

// UnmarshalJSON is [Parse].
func (s *Study) UnmarshalJSON(data []byte) error {
	parsed, err := Parse(data)
	if err == nil {
		*s = *parsed
	}
	return err
}
