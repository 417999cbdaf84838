package shacl_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/shacl"
	"github.com/lake-go/lake/internal/turtle"
)

const prefixes = `@prefix : <urn:x:> . @prefix sh: <` + sh + `> . @prefix xsd: <` + turtle.XSD + `> .
@prefix rdfs: <` + turtle.RDFS + `> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
`

func parse(t *testing.T, document string) *turtle.Graph {
	t.Helper()
	g, err := turtle.Parse([]byte(prefixes+document), turtle.Options{})
	require.NoError(t, err)
	return g
}

func validate(t *testing.T, shapes, data string) []shacl.Result {
	t.Helper()
	s, err := shacl.Compile(parse(t, shapes), nil)
	require.NoError(t, err)
	return slices.Collect(s.Validate(parse(t, data)))
}

func TestAShapeThatUsesWhatWeLackIsAnError(t *testing.T) {
	var chain strings.Builder
	for i := range 640 {
		fmt.Fprintf(&chain, "sh:node :s%d . :s%d ", i, i)
	}
	for shape, cause := range map[string]string{
		`sh:sparql [ ]`:                                  "sh:sparql is not part of SHACL Core",
		`sh:target [ ]`:                                  "sh:target is not part",
		`sh:entailment rdfs:`:                            "sh:entailment is not part",
		`sh:path :p ; sh:mincount 1`:                     "sh:mincount is not part",
		`a sh:ConstraintComponent`:                       "sh:ConstraintComponent is not part",
		`owl:imports :more`:                              "owl:imports is not supported",
		`sh:path :p ; sh:value 1`:                        "sh:value means nothing in a shape",
		`sh:node :typo`:                                  "<urn:x:typo>: it is used but not defined",
		`sh:not [ sh:node :s ]`:                          "recursive shapes",
		chain.String() + `sh:class :C`:                   "limit of depth 64",
		`sh:path _:p . _:p sh:inversePath _:p`:           "its path is recursive",
		`sh:path [ ]`:                                    "its path is ill-formed",
		`sh:path "p"`:                                    "its path is ill-formed",
		`sh:path ( :p )`:                                 "two members or more",
		`sh:path ( )`:                                    "two members or more",
		`sh:minCount 1`:                                  "sh:minCount needs a sh:path",
		`a sh:PropertyShape`:                             "needs a sh:path",
		`a sh:NodeShape ; sh:path :p`:                    "cannot have a sh:path",
		`sh:property [ sh:class :C ]`:                    "has no sh:path",
		`sh:property [ sh:path :p ; sh:maxCount "1" ]`:   "with the path <urn:x:p>: sh:maxCount must be an xsd:integer",
		`sh:minLength -1`:                                "out of range",
		`sh:maxLength 1, 2`:                              "sh:maxLength is repeated",
		`sh:closed "true"`:                               "must be an xsd:boolean",
		`sh:class "C"`:                                   "sh:class must be an IRI",
		`sh:in :a`:                                       "sh:in must be a list",
		`sh:nodeKind sh:Iri`:                             "not one of SHACL's six",
		`sh:datatype xsd:datetime`:                       "datetime> is not supported",
		`sh:maxInclusive "P1D"^^xsd:duration`:            "must be a number, string, boolean, date or time",
		`sh:pattern "(a)\\1"`:                            "sh:pattern: error parsing",
		`sh:pattern "[a-z-[aeiou]]"`:                     "subtraction",
		`sh:pattern "a" ; sh:flags "g"`:                  `the flags "g"`,
		`sh:deactivated true ; sh:property [ sh:js [] ]`: "sh:property has no sh:path",
	} {
		t.Run(cause, func(t *testing.T) {
			_, err := shacl.Compile(parse(t, ":s "+shape+" ."), nil)
			require.ErrorContains(t, err, cause)
		})
	}
}

func TestJudgesValues(t *testing.T) {
	for _, c := range []struct{ constraint, good, bad string }{
		{`sh:datatype xsd:unsignedByte`, `"0" "+255" "007"`, `"256" "-1" "1.0" ""`},
		{`sh:datatype xsd:long`, `"-9223372036854775808"`, `"9223372036854775808"`},
		{`sh:datatype xsd:negativeInteger`, `"-1"`, `"-0"`},
		{`sh:datatype xsd:decimal`, `"4.50" ".5" "5."`, `"4,50" "." "1e3" "NaN"`},
		{`sh:datatype xsd:double`, `"1E-3" "-INF" "NaN" "1e999"`, `"nan" "Infinity" "0x1p2" "1_0" "1e"`},
		{`sh:datatype xsd:boolean`, `"1" "false"`, `"True"`},
		{`sh:datatype xsd:dateTime`, `"2024-02-29T24:00:00" "2024-01-01T00:00:00.5-14:00"`,
			`"2023-02-29T00:00:00Z" "2024-01-01" "2024-01-01T9:00:00Z" "2024-01-01T00:00:00,5" "2024-01-01T00:00:00+15:00" "2024-01-01T24:00:00.1"`},
		{`sh:datatype xsd:dateTimeStamp`, `"2024-01-01T00:00:00Z"`, `"2024-01-01T00:00:00"`},
		{`sh:datatype xsd:date`, `"2024-01-01" "2024-01-01+01:00"`, `"2024-1-1"`},
		{`sh:datatype xsd:time`, `"23:59:59Z"`, `"23:59"`},
		{`sh:datatype xsd:gYearMonth`, `"2024-12"`, `"2024-13"`},
		{`sh:datatype xsd:gMonthDay`, `"--02-29"`, `"--02-30"`},
		{`sh:datatype xsd:duration`, `"P1Y2M3DT4H5M6.5S" "-PT30M"`, `"P" "P1DT" "P1H" "P1D1Y" "P1.5D" "PTS"`},
		{`sh:datatype xsd:token`, `"a-b" ""`, `"a\tb" "\u0020a"`},
		{`sh:datatype xsd:hexBinary`, `"0aFF"`, `"0" "0gg0"`},
		{`sh:datatype xsd:base64Binary`, `"YQ=="`, `"YQ"`},
		{`sh:maxExclusive 9007199254740993`, `9007199254740992 -1e0 0.1`, `9007199254740993.0 "1" "NaN"^^xsd:double :a`},
		{`sh:minInclusive -0.5`, `-0.50 -0.45 0 "-0.5"^^xsd:float`, `-0.51 -10`},
		{`sh:minExclusive false`, `true`, `"0"^^xsd:boolean`},
		{`sh:maxInclusive "2024-01-01"^^xsd:date`, `"2023-12-31Z"^^xsd:date`, `"2024-01-01Z"^^xsd:date "2020"^^xsd:gYear`},
		{`sh:pattern "^\\d[\\w]\\W\\D$"`, `"٣é-x"`, `"3_-x" "3a-3" []`},
		{`sh:pattern "^a . c$" ; sh:flags "xi"`, `"ABC"`, `"a\rc"`},
		{`sh:pattern "a.c" ; sh:flags "q"`, `"a.c"`, `"abc"`},
		{`sh:languageIn ( "EN" )`, `"a"@en-GB`, `"a"@eng "a"`},
		{`sh:in ( [] 1 )`, `1`, `[] 01`},
	} {
		t.Run(c.constraint, func(t *testing.T) {
			suffix := ""
			if datatype, ok := strings.CutPrefix(c.constraint, "sh:datatype "); ok {
				suffix = "^^" + datatype
			}
			for results, values := range []string{c.good, c.bad} {
				for value := range strings.FieldsSeq(values) {
					require.Len(t, validate(t, ":s sh:targetObjectsOf :p ; "+c.constraint+" .", ":a :p "+value+suffix+" ."), results, value)
				}
			}
		})
	}
}

func TestPathsRunBackwardsAndSurviveCycles(t *testing.T) {
	var ring strings.Builder
	for i := range 100 {
		fmt.Fprintf(&ring, ":n%d :p :m%d . :m%d :q :n%d . ", i, i, i, (i+1)%100)
	}
	results := validate(t, `:s sh:targetNode :n0 ; sh:path [ sh:inversePath [ sh:oneOrMorePath ( :p :q ) ] ] ; sh:class :C .`, ring.String())
	require.Len(t, results, 100)
	require.Equal(t, "urn:x:n99", results[0].Value.Value)
}

func TestAnOntologysHierarchyAppliesToAllData(t *testing.T) {
	s, err := shacl.Compile(parse(t, `:A a owl:Class ; sh:nodeKind sh:BlankNode .`), parse(t, `:B rdfs:subClassOf :A . :C rdfs:subClassOf :B .`))
	require.NoError(t, err)
	results := slices.Collect(s.Validate(parse(t, `:D rdfs:subClassOf :C . :d a :D . :e a :E .`)))
	require.Len(t, results, 1)
	require.Equal(t, "urn:x:d", results[0].Focus.Value)
}

// Whatever compiles can validate, and a caller who stops early sees the same first result.
func FuzzCompile(f *testing.F) {
	f.Add(`:s sh:targetNode :s ; sh:closed true ; sh:property [ sh:path ( :p [ sh:zeroOrMorePath :q ] ) ; sh:minCount 1 ] .`)
	f.Add(`:s sh:targetObjectsOf :p ; sh:xone ( [ sh:pattern "\\d" ] [ sh:minInclusive "2024-01-01T00:00:00Z"^^xsd:dateTime ] ) ; :p 1, "a"@en, [] .`)
	f.Fuzz(func(t *testing.T, document string) {
		g, err := turtle.Parse([]byte(prefixes+document), turtle.Options{})
		if err != nil {
			return
		}
		s, err := shacl.Compile(g, g)
		if err != nil {
			return
		}
		all := slices.Collect(s.Validate(g))
		for first := range s.Validate(g) {
			require.Equal(t, all[0], first)
			require.NotZero(t, first.Focus)
			return
		}
		require.Empty(t, all)
	})
}
