package shacl

import (
	"slices"

	"github.com/lake-go/lake/internal/turtle"
)

// A shape is a node shape or, if it has a path, a property shape.
type shape struct {
	name, severity turtle.Term
	messages       []turtle.Term
	targets        []target
	path           *path
	constraints    []constraint
	properties     []*shape
}

// A target appends focus nodes.
type target func(v *validator, nodes []id) []id

// A constraint has one of its three tests.
type constraint struct {
	component string
	each      func(v *validator, value id) bool                 // of each value
	all       func(v *validator, values []id) bool              // of the values together
	faults    func(v *validator, focus id, values []id) []fault // anything else
}

// A fault is a value, if any, that breaks a constraint, and the predicate that
// leads to it if that is not the shape's path.
type fault struct {
	value, predicate id
}

type failure struct {
	fault
	shape     *shape
	focus     id
	component string
}

// A validator holds what is learnt during one validation. It speaks of nodes by
// their IDs in the data graph, and gives a negative ID to a constant that the
// data lacks.
type validator struct {
	shapes   *Shapes
	data     *turtle.Graph
	ids      []id // by constant; 0 until looked up
	classes  map[constant]*set
	verdicts map[verdict]bool
}

type verdict struct {
	shape *shape
	node  id
}

func (v *validator) id(c constant) id {
	if v.ids[c] == 0 {
		t := v.shapes.constants[c]
		if v.ids[c] = v.data.Find(t); v.ids[c] == 0 && v.data == v.shapes.graph {
			v.ids[c] = v.shapes.blanks[t]
		}
		if v.ids[c] == 0 {
			v.ids[c] = id(-1 - c)
		}
	}
	return v.ids[c]
}

func (v *validator) term(node id) turtle.Term {
	if node < 0 {
		return v.shapes.constants[-1-node]
	}
	return v.data.Term(node)
}

func (v *validator) focusNodes(s *shape) []id {
	var nodes []id
	for _, t := range s.targets {
		nodes = t(v, nodes)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// check reports each failure of focus against s, and returns false as soon as
// report does.
func (v *validator) check(s *shape, focus id, report func(failure) bool) bool {
	var values []id
	if s.path == nil {
		values = []id{focus}
	} else {
		values = s.path.values(v, focus)
	}
	for _, c := range s.constraints {
		switch {
		case c.each != nil:
			for _, value := range values {
				if !c.each(v, value) && !report(failure{fault{value: value}, s, focus, c.component}) {
					return false
				}
			}
		case c.all != nil:
			if !c.all(v, values) && !report(failure{fault{}, s, focus, c.component}) {
				return false
			}
		default:
			for _, f := range c.faults(v, focus, values) {
				if !report(failure{f, s, focus, c.component}) {
					return false
				}
			}
		}
	}
	for _, property := range s.properties {
		for _, value := range values {
			if !v.check(property, value, report) {
				return false
			}
		}
	}
	return true
}

// conforms remembers its answers, so that a node which many others share, as
// claims share their provenance, is checked once.
func (v *validator) conforms(s *shape, node id) bool {
	ok, known := v.verdicts[verdict{s, node}]
	if !known {
		ok = v.check(s, node, func(failure) bool { return false })
		if v.verdicts == nil {
			v.verdicts = map[verdict]bool{}
		}
		v.verdicts[verdict{s, node}] = ok
	}
	return ok
}

// class returns a class and all its subclasses.
func (v *validator) class(c constant) *set {
	if known := v.classes[c]; known != nil {
		return known
	}
	classes := new(set)
	classes.add(v.id(c))
	for i := 0; i < len(classes.members); i++ {
		class := classes.members[i]
		classes.add(v.data.Subjects(v.id(subClassOf), class)...)
		for _, sub := range v.shapes.subclasses[v.term(class)] {
			classes.add(v.id(sub))
		}
	}
	if v.classes == nil {
		v.classes = map[constant]*set{}
	}
	v.classes[c] = classes
	return classes
}

// A set keeps its members in order. Most are tiny, and need no map.
type set struct {
	members []id
	index   map[id]bool
}

func setOf(nodes []id) *set {
	s := new(set)
	s.add(nodes...)
	return s
}

func (s *set) has(node id) bool {
	if s.index != nil {
		return s.index[node]
	}
	return slices.Contains(s.members, node)
}

func (s *set) add(nodes ...id) {
	for _, node := range nodes {
		if s.has(node) {
			continue
		}
		s.members = append(s.members, node)
		if s.index != nil {
			s.index[node] = true
		} else if len(s.members) > 16 {
			s.index = map[id]bool{}
			for _, member := range s.members {
				s.index[member] = true
			}
		}
	}
}
