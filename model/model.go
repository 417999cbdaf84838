package model

import (
	"fmt"
	"slices"
	"sync"

	"github.com/lake-go/lake/internal/turtle"
)

// A Model is the core classes and some vocabularies.
type Model struct {
	fields   []Field
	byField  map[Field]entry
	byClass  map[turtle.Term]Field
	maxBytes int
}

type entry struct {
	Definition
	vocabulary string
}

var healthModel = sync.OnceValue(func() *Model {
	m, _ := New(Health())
	return m
})

// New returns the model of the given vocabularies.
func New(vocabularies ...Vocabulary) (*Model, error) {
	m := &Model{byField: map[Field]entry{}, byClass: map[turtle.Term]Field{}}
	for _, v := range vocabularies {
		for _, d := range v.Fields {
			if _, dup := m.byField[d.Field]; dup {
				return nil, fmt.Errorf("field %s is defined twice", d.Field)
			}
			m.byField[d.Field] = entry{d, v.Name}
			if d.Class != "" {
				m.byClass[turtle.IRI(Namespace+d.Class)] = d.Field
			}
			m.fields = append(m.fields, d.Field)
		}
	}
	return m, nil
}

func (m *Model) orHealth() *Model {
	if m == nil {
		return healthModel()
	}
	return m
}

// Lookup returns a field's definition and the name of its vocabulary.
func (m *Model) Lookup(f Field) (def Definition, vocabulary string, ok bool) {
	e, ok := m.orHealth().byField[f]
	return e.Definition, e.vocabulary, ok
}

// Fields returns every field, in the order of definition.
func (m *Model) Fields() []Field { return slices.Clone(m.orHealth().fields) }

// Validate checks that a document can be decoded.
func (m *Model) Validate(document []byte) error {
	_, _, err := m.Decode(document)
	return err
}

// WithMaxBytes returns a model like m whose documents may hold up to n bytes,
// in place of 64 MiB.
func (m *Model) WithMaxBytes(n int) *Model {
	raised := *m.orHealth()
	raised.maxBytes = n
	return &raised
}
