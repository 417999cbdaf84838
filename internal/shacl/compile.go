package shacl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/internal/turtle"
)

const maxDepth = 64 // of shapes within shapes

// Compile reads the shapes in g. The rdfs:subClassOf statements of ontology,
// which may be nil, count as part of all data that the shapes validate.
func Compile(g, ontology *turtle.Graph) (*Shapes, error) {
	c := compiler{
		Shapes:  &Shapes{graph: g, blanks: map[turtle.Term]id{}, subclasses: map[turtle.Term][]constant{}},
		indexes: map[turtle.Term]constant{},
		shapes:  map[id]*shape{},
		open:    map[id]bool{},
	}
	c.constant(turtle.IRI(turtle.RDF + "type"))
	c.constant(turtle.IRI(turtle.RDFS + "subClassOf"))
	if ontology != nil {
		predicate := ontology.Find(c.constants[subClassOf])
		for _, t := range ontology.Triples() {
			if super := ontology.Term(t.Object); t.Predicate == predicate {
				c.subclasses[super] = append(c.subclasses[super], c.constant(ontology.Term(t.Subject)))
			}
		}
	}
	// Every shape is compiled, targeted or not, so that no mistake lies in wait.
	for _, t := range g.Triples() {
		name, ours := strings.CutPrefix(g.Term(t.Predicate).Value, Namespace)
		switch {
		case t.Predicate == g.Find(c.constants[rdfType]):
			c.checkType(t.Subject, g.Term(t.Object).Value)
		case g.Term(t.Predicate).Value == "http://www.w3.org/2002/07/owl#imports":
			c.fail(t.Subject, "owl:imports is not supported")
		case !ours || isAnnotation(name) || isForOtherNodes(name):
		case isParameter(name):
			c.shape(t.Subject)
		default:
			c.fail(t.Subject, "sh:%s is not part of SHACL Core", text.Plain(text.Cut(name, 100)))
		}
	}
	if c.err != nil {
		return nil, c.err
	}
	return c.Shapes, nil
}

// A compiler keeps its first error, and carries on harmlessly after it.
type compiler struct {
	*Shapes
	indexes map[turtle.Term]constant
	shapes  map[id]*shape
	open    map[id]bool // the shapes being compiled
	err     error
}

func (c *compiler) fail(node id, format string, args ...any) {
	if c.err != nil {
		return
	}
	name := c.graph.Term(node).String()
	if paths := c.values(node, "path"); c.graph.Term(node).Kind == turtle.KindBlank && len(paths) > 0 {
		name = "with the path " + c.graph.Term(paths[0]).String()
	}
	c.err = fmt.Errorf("shape %s: %s", text.Cut(name, 200), fmt.Sprintf(format, args...))
}

func (c *compiler) checkType(node id, class string) {
	switch name, ours := strings.CutPrefix(class, Namespace); {
	case name == "NodeShape" && ours && len(c.values(node, "path")) > 0:
		c.fail(node, "a sh:NodeShape cannot have a sh:path")
	case name == "PropertyShape" && ours && len(c.values(node, "path")) == 0:
		c.fail(node, "a sh:PropertyShape needs a sh:path")
	case ours && !slices.Contains([]string{
		"Shape", "NodeShape", "PropertyShape", "PropertyGroup", "PrefixDeclaration", "Severity", "ValidationReport", "ValidationResult",
	}, name):
		c.fail(node, "sh:%s is not part of SHACL Core", text.Plain(text.Cut(name, 100)))
	}
}

func (c *compiler) shape(node id) *shape {
	if s := c.shapes[node]; s != nil && !c.open[node] {
		return s
	}
	predicates, _ := c.graph.About(node)
	for _, predicate := range predicates {
		if name, ours := strings.CutPrefix(c.graph.Term(predicate).Value, Namespace); ours && isForOtherNodes(name) {
			c.fail(node, "sh:%s means nothing in a shape", name)
		}
	}
	switch {
	case c.open[node]:
		c.fail(node, "it refers to itself, and recursive shapes are not supported")
	case len(c.open) == maxDepth:
		c.fail(node, "it is nested past the limit of depth %d", maxDepth)
	case len(predicates) == 0 && c.graph.Term(node).Kind != turtle.KindBlank:
		c.fail(node, "it is used but not defined")
	}
	s := &shape{name: c.graph.Term(node), severity: turtle.IRI(Namespace + "Violation")}
	if c.err != nil {
		return s
	}
	c.shapes[node], c.open[node] = s, true
	defer delete(c.open, node)

	for _, severity := range c.single(node, "severity") {
		s.severity = c.graph.Term(severity)
	}
	for _, message := range c.values(node, "message") {
		s.messages = append(s.messages, c.graph.Term(message))
	}
	for _, path := range c.single(node, "path") {
		budget := maxPathSize
		s.path = c.path(node, path, &budget)
	}
	b := builder{c, s, node}
	b.targets()
	b.valueConstraints()
	b.stringConstraints()
	b.pairConstraints()
	b.shapeConstraints()
	if c.flag(node, "deactivated") {
		s.constraints, s.properties = nil, nil
	} else if len(s.targets) > 0 {
		c.targeted = append(c.targeted, s)
	}
	return s
}

func (c *compiler) constant(t turtle.Term) constant {
	index, ok := c.indexes[t]
	if !ok {
		index = constant(len(c.constants))
		c.indexes[t], c.constants = index, append(c.constants, t)
	}
	return index
}

// nodeConstant is constant for a node of the shapes graph.
func (c *compiler) nodeConstant(node id) constant {
	t := c.graph.Term(node)
	if t.Kind == turtle.KindBlank {
		c.blanks[t] = node
	}
	return c.constant(t)
}
