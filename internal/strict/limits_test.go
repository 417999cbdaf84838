package strict_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/strict"
)

func TestJSONIsAcceptedAtEachLimitAndRefusedByNamePastIt(t *testing.T) {
	size := func(n int) string { return strings.Repeat(" ", n-1) + "0" }
	depth := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	members := func(n int) string { return "{" + strings.Repeat(`"a":{"b":[0]},`, n-1) + `"z":0}` }
	items := func(n int) string { return "[" + strings.Repeat(`{"a":0,"b":0,"c":0,"d":[0,0]},`, n-1) + "0]" }
	for _, c := range []struct {
		limits strict.Limits
		limit  int
		json   func(int) string
		cause  string
	}{
		{strict.Limits{}, 512 << 10, size, "limit of 524288 bytes"},
		{strict.Limits{}, 32, depth, "limit of depth 32"},
		{strict.Limits{}, 1024, members, "limit of 1024 members"},
		{strict.Limits{Bytes: 1 << 20}, 1 << 20, size, "limit of 1048576 bytes"},
		{strict.Limits{Depth: 64}, 64, depth, "limit of depth 64"},
		{strict.Limits{Members: 2000}, 2000, members, "limit of 2000 members"},
		{strict.Limits{Items: 3}, 3, items, "limit of 3 items"},
	} {
		require.NoError(t, c.limits.Check([]byte(c.json(c.limit))), c.cause)
		for _, n := range []int{c.limit + 1, 10 * c.limit} {
			require.ErrorContains(t, c.limits.Decode([]byte(c.json(n)), new(any)), c.cause)
		}
	}
}

func TestWhatIsInsideAStringCountsTowardsNoLimit(t *testing.T) {
	tight := strict.Limits{Depth: 1, Members: 1}
	require.NoError(t, tight.Decode([]byte(`{"[[::":"\"[[:1e400\\"}`), new(any)))
	require.ErrorContains(t, tight.Check([]byte(`["\\",[]]`)), "depth")
	require.ErrorContains(t, tight.Check([]byte(`]]]][[`)), "depth")
	require.ErrorContains(t, tight.Decode([]byte(`["[[`), new(any)), "cut off")
}

func TestANumberWhoseValueJCSWouldChangeIsRefused(t *testing.T) {
	for _, number := range strings.Fields("0 -0 0e999 4.50 1E2 1e-7 9007199254740992 0.30000000000000004 100000000000000000000000 1.7976931348623157e308 5e-324") {
		require.NoError(t, strict.Limits{}.Check([]byte("["+number+"]")), number)
	}
	// Go reads the last as 1, and JavaScript as infinity.
	for _, number := range append(strings.Fields("9007199254740993 -9007199254740993 1e400 1e-400 3e-324 0.1000000000000000000001"), "0."+strings.Repeat("0", 9999)+"1e100000") {
		require.ErrorContains(t, strict.Limits{}.Check([]byte("["+number+"]")), "is not one that JCS keeps exactly")
	}
}
