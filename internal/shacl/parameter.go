package shacl

import (
	"slices"
	"strconv"

	"github.com/lake-go/lake/internal/turtle"
)

// isParameter reports whether a property makes its subject a shape.
func isParameter(name string) bool {
	return slices.Contains([]string{
		"targetNode", "targetClass", "targetSubjectsOf", "targetObjectsOf", "path", "deactivated", "severity",
		"class", "datatype", "nodeKind", "minCount", "maxCount", "minExclusive", "minInclusive", "maxExclusive", "maxInclusive",
		"minLength", "maxLength", "pattern", "flags", "languageIn", "uniqueLang", "equals", "disjoint", "lessThan", "lessThanOrEquals",
		"not", "and", "or", "xone", "node", "property", "closed", "ignoredProperties", "hasValue", "in",
		"qualifiedValueShape", "qualifiedMinCount", "qualifiedMaxCount", "qualifiedValueShapesDisjoint",
	}, name)
}

// isAnnotation reports whether a property only describes a shape.
func isAnnotation(name string) bool {
	return slices.Contains([]string{"message", "name", "description", "order", "group", "defaultValue"}, name)
}

// isForOtherNodes reports whether a property belongs to paths, ontologies,
// reports or data, which may share a graph with shapes. (The W3C's own tests
// have data with a draft's sh:nodeShape.)
func isForOtherNodes(name string) bool {
	return slices.Contains([]string{
		"inversePath", "alternativePath", "zeroOrMorePath", "oneOrMorePath", "zeroOrOnePath",
		"declare", "prefix", "namespace", "shapesGraph", "suggestedShapesGraph", "nodeShape",
		"conforms", "result", "detail", "focusNode", "value", "resultPath", "resultMessage", "resultSeverity",
		"sourceShape", "sourceConstraintComponent",
	}, name)
}

// values returns the values of a node's sh: property.
func (c *compiler) values(node id, name string) []id {
	return c.graph.Objects(node, c.graph.Find(turtle.IRI(Namespace+name)))
}

// single is values for a property that may not repeat.
func (c *compiler) single(node id, name string) []id {
	values := c.values(node, name)
	if len(values) > 1 {
		c.fail(node, "sh:%s is repeated", name)
	}
	return values
}

// iris is values for a property whose values must be IRIs.
func (c *compiler) iris(node id, name string) (constants []constant) {
	for _, value := range c.values(node, name) {
		if c.graph.Term(value).Kind != turtle.KindIRI {
			c.fail(node, "sh:%s must be an IRI", name)
		}
		constants = append(constants, c.nodeConstant(value))
	}
	return constants
}

// literal returns the lexical form of a value that must have an XSD datatype.
func (c *compiler) literal(node id, name string, value id, datatype string) string {
	t := c.graph.Term(value)
	if t.Datatype != turtle.XSD+datatype || !wellFormed(t) {
		c.fail(node, "sh:%s must be an xsd:%s", name, datatype)
	}
	return t.Value
}

// flag is set only by the literal true, as SHACL says; "1" does not count.
func (c *compiler) flag(node id, name string) bool {
	values := c.single(node, name)
	return len(values) > 0 && c.literal(node, name, values[0], "boolean") == "true"
}

func (c *compiler) count(node id, name string) (n int, ok bool) {
	values := c.single(node, name)
	if len(values) == 0 {
		return 0, false
	}
	n, err := strconv.Atoi(c.literal(node, name, values[0], "integer"))
	if err != nil || n < 0 {
		c.fail(node, "sh:%s is out of range", name)
	}
	return n, true
}

func (c *compiler) list(node id, name string, head id) []id {
	members, ok := c.graph.List(head)
	if !ok {
		c.fail(node, "sh:%s must be a list", name)
	}
	return members
}
