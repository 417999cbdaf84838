package shacl

import (
	"slices"
	"strings"

	"github.com/lake-go/lake/internal/turtle"
)

const maxPathSize = 256 // parts in one path; a path that contains itself runs past it

// A path is a predicate, or an operator of SPARQL's property paths and its operands.
type path struct {
	operator  byte // one of / | ^ * + ?, or 0 for a predicate
	predicate constant
	operands  []*path
	text      string
}

func (c *compiler) path(shape, node id, budget *int) *path {
	p := new(path)
	if *budget--; *budget < 0 {
		c.fail(shape, "its path is recursive, or is over the limit of %d parts", maxPathSize)
		return p
	}
	if t := c.graph.Term(node); t.Kind == turtle.KindIRI && t.Value != turtle.RDF+"nil" {
		return &path{predicate: c.constant(t), text: t.String()}
	}
	operands, isList := c.graph.List(node)
	if isList {
		p.operator = '/'
	} else {
		for i, name := range []string{"alternativePath", "inversePath", "zeroOrMorePath", "oneOrMorePath", "zeroOrOnePath"} {
			if values := c.values(node, name); len(values) > 0 {
				p.operator, operands = "|^*+?"[i], append(operands, values...)
			}
		}
		if len(operands) != 1 {
			c.fail(shape, "its path is ill-formed")
			return p
		}
		if p.operator == '|' {
			operands = c.list(shape, "alternativePath", operands[0])
		}
	}
	var texts []string
	for _, operand := range operands {
		inner := c.path(shape, operand, budget)
		p.operands, texts = append(p.operands, inner), append(texts, inner.text)
	}
	switch operator := string(p.operator); {
	case operator == "^":
		p.text = "(^" + texts[0] + ")"
	case operator != "/" && operator != "|":
		p.text = "(" + texts[0] + operator + ")"
	case len(operands) < 2:
		c.fail(shape, "a list in its path needs two members or more")
	default:
		p.text = "(" + strings.Join(texts, operator) + ")"
	}
	return p
}

// values returns the distinct nodes that p leads to from focus.
func (p *path) values(v *validator, focus id) []id {
	if p.operator == 0 {
		return v.data.Objects(focus, v.id(p.predicate))
	}
	return p.follow(v, []id{focus}, false)
}

// follow takes a whole set of nodes along p at once, so that no step is
// repeated for each way of reaching it.
func (p *path) follow(v *validator, from []id, backwards bool) []id {
	var to set
	switch p.operator {
	case 0:
		for _, node := range from {
			if backwards {
				to.add(v.data.Subjects(v.id(p.predicate), node)...)
			} else {
				to.add(v.data.Objects(node, v.id(p.predicate))...)
			}
		}
	case '^':
		return p.operands[0].follow(v, from, !backwards)
	case '/':
		steps := slices.All(p.operands)
		if backwards {
			steps = slices.Backward(p.operands)
		}
		for _, step := range steps {
			from = step.follow(v, from, backwards)
		}
		return from
	case '|':
		for _, choice := range p.operands {
			to.add(choice.follow(v, from, backwards)...)
		}
	default:
		if p.operator != '+' {
			to.add(from...)
		}
		for len(from) > 0 {
			known := len(to.members)
			to.add(p.operands[0].follow(v, from, backwards)...)
			if from = to.members[known:]; p.operator == '?' {
				break
			}
		}
	}
	return to.members
}
