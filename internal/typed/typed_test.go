package typed_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/typed"
)

func TestNearestTellsASlipFromAnotherWord(t *testing.T) {
	known := []string{"dob", "name", "postcode"}
	for word, want := range map[string]bool{"postcode": true, "post_code": true, "psotcode": true, "dbo": false, "passport": false} {
		_, slip := typed.Nearest(word, known)
		require.Equal(t, want, slip, word)
	}
	nearest, _ := typed.Nearest("zipcode", known)
	require.Equal(t, "postcode", nearest)
	_, slip := typed.Nearest("x", nil)
	require.False(t, slip)
}

var shape = typed.Shape{Members: map[string]typed.Shape{
	"asIs":  {},
	"words": {Text: func(s string) (string, error) { return strings.ToLower(s), nil }},
	"count": {Check: func(raw []byte) error { return strict.Unmarshal(raw, new(int)) }},
}}

func TestJSONIsRespeltOnlyWhereItsShapeSays(t *testing.T) {
	out, err := typed.JSON("f", []byte("\ufeff{\"ASIS\": {\"A\": \"B\"},\r\n\"Words\": [\" C \", \"D\"], \"count\": 1}"), shape)
	require.NoError(t, err)
	require.JSONEq(t, `{"asIs":{"A":"B"},"words":["c","d"],"count":1}`, string(out))
}

func TestErrorsCiteTheLineAndKey(t *testing.T) {
	for file, want := range map[string]string{
		" \n":                             "f is empty",
		"{\n\"cuont\": 1}":                `f:2: unknown key "cuont"; the nearest known key is count`,
		"{\"count\": 1,\n\"Count\": 2}":   "f:2: count: the key is repeated",
		"{\"asIs\": {\"a\":1,\n\"a\":2}}": `f:2: "a": the key is repeated`,
		"{\n\n\"count\": true}":           "f:3: count: wrong type",
		"{\"words\": [\n":                 "words: not JSON",
		"{}\n{}":                          "f:2: there is more",
		strings.Repeat("[", 1<<20):        "depth",
	} {
		_, err := typed.JSON("f", []byte(file), shape)
		require.ErrorContains(t, err, want)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"Words": ["A"], "COUNT": 1, "asis": [{"x": null}]}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		out, err := typed.JSON("f", file, shape)
		if err != nil {
			return
		}
		again, err := typed.JSON("f", out, shape)
		require.NoError(t, err)
		require.Equal(t, string(out), string(again))
	})
}
