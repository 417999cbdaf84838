// Package shacl validates RDF graphs against SHACL Core shapes.
//
// [Compile] reads a shapes graph once. It refuses whatever it would otherwise
// have to ignore: SPARQL and other extensions, a misspelt sh: property, an
// ill-formed parameter, a reference to a shape that is not there, and recursive
// shapes, whose meaning SHACL leaves open. [Shapes.Validate] then cannot fail.
package shacl

import (
	"iter"

	"github.com/lake-go/lake/internal/turtle"
)

// Namespace is the prefix of SHACL's own IRIs.
const Namespace = "http://www.w3.org/ns/shacl#"

type id = turtle.ID

// Shapes are a compiled shapes graph, immutable and safe for concurrent use.
type Shapes struct {
	graph     *turtle.Graph
	constants []turtle.Term // the terms that the shapes look for in data
	targeted  []*shape
	blanks    map[turtle.Term]id // those that are blank nodes, for data that is the shapes graph itself

	// The class hierarchy that holds in all data: superclass → subclasses.
	subclasses map[turtle.Term][]constant
}

// A constant is an index of Shapes.constants.
type constant int

// The first two constants.
const (
	rdfType constant = iota
	subClassOf
)

// A Result is one way in which data does not conform.
type Result struct {
	Focus     turtle.Term
	Value     turtle.Term // zero if no one value is at fault
	Path      string      // in SPARQL's syntax; empty for a node shape
	Component string      // such as "MinCount", for sh:MinCountConstraintComponent
	Shape     turtle.Term
	Severity  turtle.Term
	Messages  []turtle.Term // the shape's sh:message
}

// Validate yields the results of validating data, which conforms if there are
// none. It works only as far as the caller reads.
func (s *Shapes) Validate(data *turtle.Graph) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		v := &validator{shapes: s, data: data, ids: make([]id, len(s.constants))}
		report := func(f failure) bool {
			r := Result{
				Focus: v.term(f.focus), Value: v.term(f.value), Component: f.component,
				Shape: f.shape.name, Severity: f.shape.severity, Messages: f.shape.messages,
			}
			if f.predicate != 0 {
				r.Path = v.term(f.predicate).String()
			} else if f.shape.path != nil {
				r.Path = f.shape.path.text
			}
			return yield(r)
		}
		for _, shape := range s.targeted {
			for _, focus := range v.focusNodes(shape) {
				if !v.check(shape, focus, report) {
					return
				}
			}
		}
	}
}
