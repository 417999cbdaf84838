package shacl

import (
	"slices"

	"github.com/lake-go/lake/internal/turtle"
)

// shapeConstraints are SHACL §4.6, §4.7 and sh:closed: those that refer to other shapes.
func (b builder) shapeConstraints() {
	for _, node := range b.values(b.node, "property") {
		property := b.shape(node)
		if property.path == nil {
			b.fail(b.node, "a value of its sh:property has no sh:path")
		}
		b.s.properties = append(b.s.properties, property)
	}
	for _, node := range b.values(b.node, "node") {
		s := b.shape(node)
		b.add("node", constraint{each: func(v *validator, value id) bool { return v.conforms(s, value) }})
	}
	for _, node := range b.values(b.node, "not") {
		s := b.shape(node)
		b.add("not", constraint{each: func(v *validator, value id) bool { return !v.conforms(s, value) }})
	}
	b.logical("and", func(passed, of int) bool { return passed == of })
	b.logical("or", func(passed, _ int) bool { return passed > 0 })
	b.logical("xone", func(passed, _ int) bool { return passed == 1 })
	b.qualified()
	b.closed()
}

func (b builder) logical(name string, ok func(passed, of int) bool) {
	for _, head := range b.values(b.node, name) {
		var shapes []*shape
		for _, member := range b.list(b.node, name, head) {
			shapes = append(shapes, b.shape(member))
		}
		b.add(name, constraint{each: func(v *validator, value id) bool {
			passed := 0
			for _, s := range shapes {
				if v.conforms(s, value) {
					passed++
				}
			}
			return ok(passed, len(shapes))
		}})
	}
}

func (b builder) qualified() {
	b.needsPath("qualifiedValueShape")
	for _, node := range b.single(b.node, "qualifiedValueShape") {
		s, siblings := b.shape(node), b.siblings(node)
		matching := func(v *validator, values []id) (n int) {
			for _, value := range values {
				if v.conforms(s, value) && !slices.ContainsFunc(siblings, func(o *shape) bool { return v.conforms(o, value) }) {
					n++
				}
			}
			return n
		}
		if n, ok := b.count(b.node, "qualifiedMinCount"); ok {
			b.add("qualifiedMinCount", constraint{all: func(v *validator, values []id) bool { return matching(v, values) >= n }})
		}
		if n, ok := b.count(b.node, "qualifiedMaxCount"); ok {
			b.add("qualifiedMaxCount", constraint{all: func(v *validator, values []id) bool { return matching(v, values) <= n }})
		}
	}
}

// siblings returns the qualified shapes that a value must not also conform to.
func (b builder) siblings(own id) (siblings []*shape) {
	if !b.flag(b.node, "qualifiedValueShapesDisjoint") {
		return nil
	}
	for _, parent := range b.graph.Subjects(b.graph.Find(turtle.IRI(Namespace+"property")), b.node) {
		for _, property := range b.values(parent, "property") {
			for _, node := range b.values(property, "qualifiedValueShape") {
				if node != own {
					siblings = append(siblings, b.shape(node))
				}
			}
		}
	}
	return siblings
}

func (b builder) closed() {
	if !b.flag(b.node, "closed") {
		return
	}
	var allowed []constant
	for _, property := range b.s.properties {
		if property.path != nil && property.path.operator == 0 {
			allowed = append(allowed, property.path.predicate)
		}
	}
	for _, head := range b.single(b.node, "ignoredProperties") {
		for _, member := range b.list(b.node, "ignoredProperties", head) {
			allowed = append(allowed, b.nodeConstant(member))
		}
	}
	b.add("closed", constraint{faults: func(v *validator, _ id, values []id) (faults []fault) {
		for _, value := range values {
			predicates, objects := v.data.About(value)
			for i, predicate := range predicates {
				if !slices.ContainsFunc(allowed, func(c constant) bool { return v.id(c) == predicate }) {
					faults = append(faults, fault{objects[i], predicate})
				}
			}
		}
		return faults
	}})
}
