package shacl

import (
	"slices"

	"github.com/lake-go/lake/internal/turtle"
)

// A builder adds targets and constraints to one shape.
type builder struct {
	*compiler
	s    *shape
	node id
}

func (b builder) targets() {
	add := func(t target) { b.s.targets = append(b.s.targets, t) }
	for _, node := range b.values(b.node, "targetNode") {
		focus := b.nodeConstant(node)
		add(func(v *validator, nodes []id) []id { return append(nodes, v.id(focus)) })
	}
	classes := b.iris(b.node, "targetClass")
	if b.isClass() {
		classes = append(classes, b.nodeConstant(b.node))
	}
	for _, class := range classes {
		add(func(v *validator, nodes []id) []id {
			for _, member := range v.class(class).members {
				nodes = append(nodes, v.data.Subjects(v.id(rdfType), member)...)
			}
			return nodes
		})
	}
	for _, predicate := range b.iris(b.node, "targetSubjectsOf") {
		add(ends(predicate, func(t turtle.Triple) id { return t.Subject }))
	}
	for _, predicate := range b.iris(b.node, "targetObjectsOf") {
		add(ends(predicate, func(t turtle.Triple) id { return t.Object }))
	}
}

// ends targets one end of each triple with the given predicate.
func ends(predicate constant, end func(turtle.Triple) id) target {
	return func(v *validator, nodes []id) []id {
		p := v.id(predicate)
		for _, t := range v.data.Triples() {
			if t.Predicate == p {
				nodes = append(nodes, end(t))
			}
		}
		return nodes
	}
}

// isClass reports whether the shape is also a class, and so targets its own
// instances. An owl:Class counts, as it would once OWL's ontology was imported.
func (b builder) isClass() bool {
	g := b.graph
	types := setOf(g.Objects(b.node, g.Find(b.constants[rdfType])))
	for i := 0; i < len(types.members); i++ {
		types.add(g.Objects(types.members[i], g.Find(b.constants[subClassOf]))...)
	}
	return slices.ContainsFunc([]string{turtle.RDFS + "Class", "http://www.w3.org/2002/07/owl#Class"}, func(class string) bool {
		return types.has(g.Find(turtle.IRI(class)))
	})
}
