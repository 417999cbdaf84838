package odrl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/piprate/json-gold/ld"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
)

// RDF returns [Offer.Policy] as sorted N-Triples, which are Turtle too.
//
// context is the JSON-LD document to use for http://www.w3.org/ns/odrl.jsonld.
// If nil, a built-in one defines the terms that the Lake uses, as the W3C's does.
// Nothing is fetched, and a context under which a term would be lost is an error.
func (o Offer) RDF(context []byte) ([]byte, error) {
	policy, err := o.Policy()
	if err != nil {
		return nil, err
	}
	return export(policy, context)
}

// RDF returns the agreement, without its signatures, as [Offer.RDF] does an offer.
func (a *Agreement) RDF(context []byte) ([]byte, error) {
	if a == nil || a.canonical == nil {
		return nil, errNoAgreement
	}
	for _, iri := range []string{a.uid, a.assigner, a.assignee} {
		if !ld.IsAbsoluteIri(iri) || strings.HasPrefix(iri, "_:") || text.Plain(iri) != iri || strings.ContainsAny(iri, " <>\"{}|^`\\") {
			return nil, fmt.Errorf("exporting RDF: %s is not an IRI", text.Quote(iri))
		}
	}
	return export(a.canonical, context)
}

func export(policy, context []byte) ([]byte, error) {
	triples, err := toRDF(policy, ownContext())
	if err == nil && context != nil {
		triples, err = underContext(policy, context, len(triples))
	}
	if err != nil {
		return nil, fmt.Errorf("exporting RDF: %w", err)
	}
	return []byte(strings.Join(triples, "")), nil
}

// underContext counts triples, because JSON-LD drops in silence a value that its
// context leaves undefined.
func underContext(policy, context []byte, want int) ([]string, error) {
	var document map[string]any
	if err := shape.Decode(context, &document); err != nil {
		return nil, fmt.Errorf("the context: %w", err)
	}
	triples, err := toRDF(policy, document)
	if err == nil && len(triples) != want {
		err = fmt.Errorf("the context loses terms: it gives %d triples of %d", len(triples), want)
	}
	return triples, err
}

func toRDF(policy []byte, context map[string]any) (triples []string, err error) {
	defer func() {
		if cause := recover(); cause != nil { // json-gold trusts a context's types
			triples, err = nil, fmt.Errorf("the context is not valid JSON-LD: %v", cause)
		}
	}()
	var document map[string]any
	if err := strict.Unmarshal(policy, &document); err != nil {
		return nil, err
	}
	// The typed decoder takes "lake:" as given, even from a policy that omits it.
	document["@context"] = []any(lakeContext())
	options := ld.NewJsonLdOptions("")
	options.DocumentLoader, options.Format = offline(context), "application/n-quads"
	quads, err := ld.NewJsonLdProcessor().ToRDF(document, options)
	if err != nil {
		return nil, err
	}
	lines, _ := quads.(string)
	return slices.Sorted(strings.Lines(lines)), nil
}

// offline serves the ODRL context, and nothing else.
type offline map[string]any

func (o offline) LoadDocument(url string) (*ld.RemoteDocument, error) {
	if url != odrlContext {
		return nil, errors.New("remote contexts are never fetched")
	}
	return &ld.RemoteDocument{DocumentURL: url, Document: map[string]any(o)}, nil
}

// ownContext defines the ODRL terms that a Lake policy can hold.
func ownContext() map[string]any {
	terms := map[string]any{"odrl": "http://www.w3.org/ns/odrl/2/", "xsd": "http://www.w3.org/2001/XMLSchema#", "uid": "@id"}
	for coercion, names := range map[string]string{
		"":       "Offer Agreement use compensate delete purpose dateTime payAmount event elapsedTime eq lt lteq gteq rightOperand unit",
		"@id":    "permission duty constraint target assigner assignee",
		"@vocab": "action leftOperand operator",
	} {
		for name := range strings.FieldsSeq(names) {
			definition := map[string]any{"@id": "odrl:" + name}
			if coercion != "" {
				definition["@type"] = coercion
			}
			terms[name] = definition
		}
	}
	return map[string]any{"@context": terms}
}
