// Package turtle reads and writes RDF 1.1 Turtle.
//
// [Parse] turns a document into an immutable [Graph], and the Append functions
// write single terms, from which a caller lays out its own statements. Nothing
// is ever fetched, and errors give a line but never the document's data.
package turtle

// The namespaces that RDF itself uses.
const (
	RDF  = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
	RDFS = "http://www.w3.org/2000/01/rdf-schema#"
	XSD  = "http://www.w3.org/2001/XMLSchema#"
)

// A Kind is one of RDF's three sorts of term.
type Kind uint8

// The kinds. They are bits, so a set of kinds is a Kind too.
const (
	KindIRI Kind = 1 << iota
	KindBlank
	KindLiteral
)

// A Term is an IRI, a blank node or a literal. Equal terms compare with ==,
// though a blank node means something only within its own graph.
type Term struct {
	Kind     Kind
	Value    string // the IRI, the blank node's label, or the lexical form
	Datatype string // set in every literal
	Lang     string // in lower case
}

// IRI returns the term for an IRI.
func IRI(iri string) Term { return Term{Kind: KindIRI, Value: iri} }

// Literal returns the term for a lexical form of a datatype.
func Literal(lexical, datatype string) Term {
	return Term{Kind: KindLiteral, Value: lexical, Datatype: datatype}
}

// String returns the term as N-Triples writes it, safe for a terminal.
func (t Term) String() string {
	switch {
	case t.Kind == KindIRI:
		return string(AppendIRI(nil, t.Value))
	case t.Kind == KindBlank:
		return "_:" + t.Value
	case t.Lang != "":
		return string(AppendString(nil, t.Value)) + "@" + t.Lang
	case t.Datatype == XSD+"string":
		return string(AppendString(nil, t.Value))
	}
	return string(AppendIRI(append(AppendString(nil, t.Value), "^^"...), t.Datatype))
}
