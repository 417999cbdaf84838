package odrl_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/odrl"
)

func retention(t testing.TB, s string) odrl.Retention {
	r, err := odrl.ParseRetention(s)
	require.NoError(t, err)
	return r
}

func TestRetentionEndsByTheCalendar(t *testing.T) {
	from := time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)
	for s, want := range map[string]string{
		"none": "2027-01-31T12:00:00Z", "PT1H": "2027-01-31T13:00:00Z", "PT1M": "2027-01-31T12:01:00Z",
		"P1M": "2027-02-28T12:00:00Z", "P1Y1M": "2028-02-29T12:00:00Z", "P1M1D": "2027-03-01T12:00:00Z",
		"P2W": "2027-02-14T12:00:00Z", "PT0.5S": "2027-01-31T12:00:00.5Z", "P1000Y": "3027-01-31T12:00:00Z",
	} {
		require.Equal(t, want, retention(t, s).End(from).Format(time.RFC3339Nano), s)
	}
	require.Equal(t, odrl.Retention{}, retention(t, "none"))
}

func TestARetentionIsWithinALimitOnlyIfItAlwaysIs(t *testing.T) {
	for _, c := range []struct {
		r, limit string
		within   bool
	}{
		{"none", "none", true}, {"none", "PT1S", true}, {"PT1S", "none", false}, {"PT24H", "P1D", true}, {"PT25H", "P1D", false},
		{"P28D", "P1M", true}, {"P29D", "P1M", false}, {"P1M", "P30D", false}, {"P1M", "P31D", true},
		{"P12M", "P1Y", true}, {"P365D", "P1Y", true}, {"P1Y", "P365D", false}, {"P1Y", "P366D", true},
	} {
		require.Equal(t, c.within, retention(t, c.r).Within(retention(t, c.limit)), "%s within %s", c.r, c.limit)
	}
}

func TestWhatIsNoRetentionIsRefused(t *testing.T) {
	for cause, cases := range map[string][]string{
		"ISO 8601":        {"", "P", "PT", "P1DT", "30 days", "p1d", "None", "-P1D", "P1H", "P1.5D", "P1D\n", "P999999999999999999999D"},
		"write none":      {"P0D", "PT0.0S"},
		"over 1000 years": {"P1001Y", "P99999999999W"},
	} {
		for _, s := range cases {
			require.ErrorContains(t, new(odrl.Retention).UnmarshalText([]byte(s)), cause, s)
		}
	}
}

func FuzzParseRetention(f *testing.F) {
	for _, s := range []string{"none", "P30D", "P1Y2M3W4DT5H6M7.8S", "PT", "P99999999999Y"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		r, err := odrl.ParseRetention(s)
		if err != nil {
			return
		}
		from := time.Date(2028, 1, 31, 0, 0, 0, 0, time.UTC)
		require.Equal(t, s, r.String())
		require.Equal(t, !r.IsNone(), r.End(from).After(from))
		require.Less(t, r.End(from).Year(), 3032)
		require.True(t, r.Within(r))
	})
}
