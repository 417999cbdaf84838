package jsonfile_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/model/fhir/internal/jsonfile"
)

// read picks a status and some flags out of each value in a file.
func read(data string) (got []any, err error) {
	f := jsonfile.New([]byte(data))
	for v := range f.Values() {
		o := v.Object("status", "flags")
		got = append(got, o.Get("status").Text())
		for item := range o.Get("flags").Items() {
			got = append(got, item.Member("on").Bool())
		}
	}
	return slices.Clip(got), f.Err()
}

func TestPicksMembersFromEachValue(t *testing.T) {
	got, err := read(`{ "x": {"status": 1}, "STATUS" : " \u0061 ", "statu": 0, "flags": [ {"a":[], "On":true}, null, {} ] }
		{"_status": {}, "stages": 1, "flags": null}`)
	require.NoError(t, err)
	require.Equal(t, []any{"a", true, false, ""}, got)
}

func TestNamesTheLineAndMemberAtFault(t *testing.T) {
	for data, cause := range map[string]string{
		`{"status":1}`:               "status must be a string",
		`{"flags":[{"on":"yes"}]}`:   "on must be true or false",
		`{"a":1,"a":2}`:              `the member "a" is repeated`,
		`{"status":"","Status":""}`:  "status is repeated in another letter case",
		`{"staus":""}`:               `the member "staus" is unknown: did you mean status?`,
		`{"sttaus":""}`:              `the member "sttaus" is unknown: did you mean status?`,
		`{"flags":[{"on":private}]}`: `this is not valid JSON in UTF-8, in "flags/0/on"`,
		`{"status":"priv`:            "the JSON is cut off",
	} {
		_, err := read("{}\r\n" + data)
		require.EqualError(t, err, "line 2: "+cause)
	}
}
