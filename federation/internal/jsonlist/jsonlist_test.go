package jsonlist_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/federation/internal/jsonlist"
)

// FuzzSplit holds Split to what encoding/json makes of the same array.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{`[]`, ` [ 1 , {"a":1,"a":2} ] `, `[1,2,3,4]`, `[1,`, `[1,]`, `[] []`, `{}`, `null`, "[\"\xff\"]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := jsonlist.Split(data, 3)
		var want []json.RawMessage
		if json.Unmarshal(data, &want) != nil || want == nil || len(want) > 3 {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		require.Len(t, got, len(want))
		for i := range want {
			require.Equal(t, string(want[i]), string(got[i]))
		}
	})
}
