package turtle_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/turtle"
)

func parse(t *testing.T, document string) *turtle.Graph {
	t.Helper()
	g, err := turtle.Parse([]byte(document), turtle.Options{})
	require.NoError(t, err)
	return g
}

func TestRefusesBadInputByLineWithoutQuotingIt(t *testing.T) {
	for name, c := range map[string]struct{ document, cause string }{
		"cut off":           {"<s> <p> <o> .\r\n<s> <p> \"secret", "line 2: it is cut off: a string is not closed"},
		"open collection":   {"<s> <p> ( 1 2", "cut off"},
		"undeclared prefix": {"\n\n<s> secret:p 1 .", "line 3: a prefix is used but not declared"},
		"literal subject":   {`"secret" <p> 1 .`, "a literal cannot be a subject"},
		"bad escape":        {`<s> <p> "secret\q" .`, "no valid escape"},
		"surrogate":         {`<s> <p> "\uD800" .`, "no valid escape"},
		"bad UTF-8":         {"<s> <p> \"secret\xff\" .", "not valid UTF-8"},
		"NUL":               {"<s> <p> 1 .\x00 secret", "line 1: expected an IRI"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := turtle.Parse([]byte(c.document), turtle.Options{})
			require.ErrorContains(t, err, c.cause)
			require.NotContains(t, err.Error(), "secret")
		})
	}
}

func TestRefusesInputPastItsLimits(t *testing.T) {
	t.Run("size", func(t *testing.T) {
		huge := make([]byte, 10*turtle.MaxBytes) // never touched, so never resident
		for _, size := range []int{turtle.MaxBytes + 1, len(huge)} {
			_, err := turtle.Parse(huge[:size], turtle.Options{})
			require.ErrorContains(t, err, "limit of 67108864 bytes")
		}
		_, err := turtle.Parse(huge[:turtle.MaxBytes+1], turtle.Options{MaxBytes: turtle.MaxBytes + 1})
		require.ErrorContains(t, err, "line 1", "a raised limit lets the parser start")
	})
	t.Run("depth", func(t *testing.T) {
		for open, end := range map[string]string{"[ <p> ": "]", "(": ")"} {
			nest := func(n int) string { return "<s> <p> " + strings.Repeat(open, n) + "1" + strings.Repeat(end, n) + "." }
			parse(t, nest(128))
			for _, depth := range []int{129, 1280, 100_000} {
				_, err := turtle.Parse([]byte(nest(depth)), turtle.Options{})
				require.ErrorContains(t, err, "limit of depth 128")
			}
		}
	})
	t.Run("triples", func(t *testing.T) {
		dense := []byte("<s> <p> (" + strings.Repeat("1 ", 500) + ") .")
		_, err := turtle.Parse(dense, turtle.Options{MaxBytes: 1600})
		require.ErrorContains(t, err, "limit of 100 triples")
		_, err = turtle.Parse(dense, turtle.Options{MaxBytes: 16 * 1001})
		require.NoError(t, err)
	})
	t.Run("a long IRI used many times", func(t *testing.T) {
		long := "<http://a.example/" + strings.Repeat("x", 50_000) + "/>"
		for directive, use := range map[string]string{"@prefix : ": ", :n%d", "@base ": ", <n%d>", "@prefix t: ": `, "%d"^^t:t`} {
			var b strings.Builder
			b.WriteString(directive + long + " . <s> <p> 0")
			for i := range 5000 {
				fmt.Fprintf(&b, use, i)
			}
			_, err := turtle.Parse([]byte(b.String()+" ."), turtle.Options{})
			require.ErrorContains(t, err, "expand past the limit")
		}
	})
}

func TestAGraphIsASetThatKeepsItsOrder(t *testing.T) {
	g := parse(t, `<t> <q> "a" . <s> <p> "c", "a", "c" ; <q> 1 ; <p> "b" .`)
	id := func(iri string) turtle.ID { return g.Find(turtle.IRI(iri)) }
	var values []string
	for _, o := range g.Objects(id("s"), id("p")) {
		values = append(values, g.Term(o).Value)
	}
	require.Equal(t, []string{"c", "a", "b"}, values)
	require.Equal(t, []turtle.ID{id("t")}, g.Subjects(id("q"), g.Find(turtle.Literal("a", turtle.XSD+"string"))))
	require.Empty(t, g.Objects(id("absent"), id("p")))
	require.Empty(t, g.Objects(id("s"), id("absent")))
	require.Empty(t, g.Objects(-1, -2))
}

func TestMergeKeepsBlankNodesApart(t *testing.T) {
	g := parse(t, `_:a <p> 1 . <s> <p> 1 .`)
	require.Equal(t, canonical(parse(t, `_:a <p> 1 . _:b <p> 1 . <s> <p> 1 .`)), canonical(turtle.Merge(g, g)))
}

func TestAnIllFormedListIsNoList(t *testing.T) {
	for name, list := range map[string]string{
		"cycle":   "<l> r:first 1 ; r:rest <l> .",
		"fork":    "<l> r:first 1, 2 ; r:rest r:nil .",
		"unended": "<l> r:first 1 .",
	} {
		g := parse(t, "@prefix r: <"+turtle.RDF+"> ."+list)
		_, ok := g.List(g.Find(turtle.IRI("l")))
		require.False(t, ok, name)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`@prefix : <http://a.example/> . :s a :C ; :p 1, -2.5, 3.e4, true, "x"@en-GB, 'y'^^:t .`,
		"BASE <http://a.example/b/c?q> PREFIX p: <../d#> p:a\\.b%20 <//h/./x> ( [] [ <p> _:b.c ] () ) .",
		"<s> <p> \"\"\"a\n\"b\"\\u00e9\\U0001F600\"\"\" ;; . # note",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		if g, err := turtle.Parse([]byte(document), turtle.Options{}); err == nil {
			requireRoundTrip(t, g)
		}
	})
}

func FuzzAppendString(f *testing.F) {
	f.Add("\" . <s> <p> \"\\\r\n\x1b\u202e\U000e0001")
	f.Fuzz(func(t *testing.T, s string) {
		s = strings.ToValidUTF8(s, "?")
		quoted := string(turtle.AppendString(nil, s))
		require.False(t, strings.ContainsAny(quoted, "\r\n\x1b\u202e"))
		g := parse(t, "<s> <p> "+quoted+" .")
		require.Len(t, g.Triples(), 1)
		require.Equal(t, s, g.Term(g.Triples()[0].Object).Value)
	})
}
