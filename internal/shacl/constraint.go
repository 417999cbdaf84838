package shacl

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lake-go/lake/internal/turtle"
)

// add adds the constraint that the parameter called name declares.
func (b builder) add(name string, c constraint) {
	c.component = strings.ToUpper(name[:1]) + name[1:]
	b.s.constraints = append(b.s.constraints, c)
}

// eachTerm adds a constraint that judges each value by itself.
func (b builder) eachTerm(name string, ok func(turtle.Term) bool) {
	b.add(name, constraint{each: func(v *validator, value id) bool { return ok(v.term(value)) }})
}

// needsPath refuses a parameter that means nothing in a node shape.
func (b builder) needsPath(names ...string) {
	for _, name := range names {
		if b.s.path == nil && len(b.values(b.node, name)) > 0 {
			b.fail(b.node, "sh:%s needs a sh:path", name)
		}
	}
}

// valueConstraints are SHACL §4.1 to §4.3, sh:hasValue and sh:in.
func (b builder) valueConstraints() {
	b.needsPath("minCount", "maxCount")
	if n, ok := b.count(b.node, "minCount"); ok {
		b.add("minCount", constraint{all: func(_ *validator, values []id) bool { return len(values) >= n }})
	}
	if n, ok := b.count(b.node, "maxCount"); ok {
		b.add("maxCount", constraint{all: func(_ *validator, values []id) bool { return len(values) <= n }})
	}
	for _, class := range b.iris(b.node, "class") {
		b.add("class", constraint{each: func(v *validator, value id) bool {
			return slices.ContainsFunc(v.data.Objects(value, v.id(rdfType)), v.class(class).has)
		}})
	}
	b.single(b.node, "datatype")
	for _, c := range b.iris(b.node, "datatype") {
		datatype := b.constants[c].Value
		if name, ok := strings.CutPrefix(datatype, turtle.XSD); ok && lexicalSpace(name) == nil {
			b.fail(b.node, "the datatype %s is not supported", b.constants[c])
		}
		b.eachTerm("datatype", func(t turtle.Term) bool { return t.Datatype == datatype && wellFormed(t) })
	}
	for _, value := range b.single(b.node, "nodeKind") {
		const iri, blank, literal = turtle.KindIRI, turtle.KindBlank, turtle.KindLiteral
		kinds := map[string]turtle.Kind{
			Namespace + "IRI": iri, Namespace + "BlankNode": blank, Namespace + "Literal": literal,
			Namespace + "BlankNodeOrIRI": blank | iri, Namespace + "BlankNodeOrLiteral": blank | literal, Namespace + "IRIOrLiteral": iri | literal,
		}[b.graph.Term(value).Value]
		if kinds == 0 {
			b.fail(b.node, "sh:nodeKind is not one of SHACL's six")
		}
		b.eachTerm("nodeKind", func(t turtle.Term) bool { return t.Kind&kinds != 0 })
	}
	b.bound("minExclusive", greater)
	b.bound("minInclusive", greater|equal)
	b.bound("maxExclusive", less)
	b.bound("maxInclusive", less|equal)

	for _, value := range b.values(b.node, "hasValue") {
		want := b.nodeConstant(value)
		b.add("hasValue", constraint{all: func(v *validator, values []id) bool { return slices.Contains(values, v.id(want)) }})
	}
	for _, head := range b.single(b.node, "in") {
		allowed := map[turtle.Term]constant{}
		for _, member := range b.list(b.node, "in", head) {
			allowed[b.graph.Term(member)] = b.nodeConstant(member)
		}
		b.add("in", constraint{each: func(v *validator, value id) bool {
			c, ok := allowed[v.term(value)]
			return ok && v.id(c) == value // two graphs' blank nodes may share a label
		}})
	}
}

func (b builder) bound(name string, want order) {
	for _, node := range b.single(b.node, name) {
		limit := valueOf(b.graph.Term(node))
		if limit.compare(limit) != equal {
			b.fail(b.node, "sh:%s must be a number, string, boolean, date or time", name)
		}
		b.eachTerm(name, func(t turtle.Term) bool { return valueOf(t).compare(limit)&want != 0 })
	}
}

// stringConstraints are SHACL §4.4.
func (b builder) stringConstraints() {
	eachString := func(name string, ok func(string) bool) {
		b.eachTerm(name, func(t turtle.Term) bool { return t.Kind != turtle.KindBlank && ok(t.Value) })
	}
	if n, ok := b.count(b.node, "minLength"); ok {
		eachString("minLength", func(s string) bool { return utf8.RuneCountInString(s) >= n })
	}
	if n, ok := b.count(b.node, "maxLength"); ok {
		eachString("maxLength", func(s string) bool { return utf8.RuneCountInString(s) <= n })
	}
	flags := ""
	for _, value := range b.single(b.node, "flags") {
		flags = b.literal(b.node, "flags", value, "string")
	}
	for _, value := range b.values(b.node, "pattern") {
		pattern, err := compilePattern(b.literal(b.node, "pattern", value, "string"), flags)
		if err != nil {
			b.fail(b.node, "sh:pattern: %v", err)
		}
		eachString("pattern", pattern.MatchString)
	}
	for _, head := range b.single(b.node, "languageIn") {
		var ranges []string
		for _, member := range b.list(b.node, "languageIn", head) {
			ranges = append(ranges, strings.ToLower(b.literal(b.node, "languageIn", member, "string")))
		}
		b.eachTerm("languageIn", func(t turtle.Term) bool {
			return t.Lang != "" && slices.ContainsFunc(ranges, func(r string) bool { return r == "*" || strings.HasPrefix(t.Lang+"-", r+"-") })
		})
	}
	b.needsPath("uniqueLang")
	if b.flag(b.node, "uniqueLang") {
		b.add("uniqueLang", constraint{faults: func(v *validator, _ id, values []id) (faults []fault) {
			uses := map[string]int{}
			for _, value := range values {
				lang := v.term(value).Lang
				if uses[lang]++; lang != "" && uses[lang] == 2 {
					faults = append(faults, fault{})
				}
			}
			return faults
		}})
	}
}

// pairConstraints are SHACL §4.5: they compare the values with those of
// another property of the focus node.
func (b builder) pairConstraints() {
	pair := func(name string, test func(v *validator, values, others []id) []fault) {
		for _, predicate := range b.iris(b.node, name) {
			b.add(name, constraint{faults: func(v *validator, focus id, values []id) []fault {
				return test(v, values, v.data.Objects(focus, v.id(predicate)))
			}})
		}
	}
	pair("equals", func(_ *validator, values, others []id) []fault {
		return append(among(values, others, false), among(others, values, false)...)
	})
	pair("disjoint", func(_ *validator, values, others []id) []fault { return among(values, others, true) })

	ordered := func(want order) func(*validator, []id, []id) []fault {
		return func(v *validator, values, others []id) (faults []fault) {
			for _, node := range values {
				value := valueOf(v.term(node))
				for _, other := range others {
					if value.compare(valueOf(v.term(other)))&want == 0 {
						faults = append(faults, fault{value: node})
					}
				}
			}
			return faults
		}
	}
	b.needsPath("lessThan", "lessThanOrEquals")
	pair("lessThan", ordered(less))
	pair("lessThanOrEquals", ordered(less|equal))
}

// among returns as faults the values that are, or that are not, among others.
func among(values, others []id, are bool) (faults []fault) {
	set := setOf(others)
	for _, value := range values {
		if set.has(value) == are {
			faults = append(faults, fault{value: value})
		}
	}
	return faults
}
