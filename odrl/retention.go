package odrl

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lake-go/lake/internal/text"
)

// Retention is how long a visitor may keep what it learns from one house. The
// zero value is "none": only until the computation ends. It keeps its spelling,
// because agreements are signed, so P1D and PT24H are not ==.
type Retention struct {
	text    string
	months  int64
	seconds int64
	nanos   int64
}

const (
	day      = 24 * 60 * 60
	maxYears = 1000
)

var duration = regexp.MustCompile(
	`^P(?:(\d{1,11})Y)?(?:(\d{1,11})M)?(?:(\d{1,11})W)?(?:(\d{1,11})D)?` +
		`(?:T(?:(\d{1,11})H)?(?:(\d{1,11})M)?(?:(\d{1,11})(?:\.(\d{1,9}))?S)?)?$`)

// ParseRetention reads "none" or an ISO 8601 duration, such as "P30D" or "PT1H",
// of more than no time and at most 1,000 years.
func ParseRetention(s string) (Retention, error) {
	if s == "none" {
		return Retention{}, nil
	}
	parts := duration.FindStringSubmatch(s)
	if parts == nil || s == "P" || strings.HasSuffix(s, "T") {
		return Retention{}, fmt.Errorf("the retention %s is not none or an ISO 8601 duration like P30D or PT12H", text.Quote(s))
	}
	parts[8] = (parts[8] + "000000000")[:9]
	var n [9]int64
	for i := 1; i < len(n); i++ {
		n[i], _ = strconv.ParseInt(cmp.Or(parts[i], "0"), 10, 64) // at most 11 digits
	}
	r := Retention{text: s, months: 12*n[1] + n[2], seconds: (7*n[3]+n[4])*day + 3600*n[5] + 60*n[6] + n[7], nanos: n[8]}
	switch {
	case r.months == 0 && r.seconds == 0 && r.nanos == 0:
		return Retention{}, fmt.Errorf("the retention %s is no time at all: write none", text.Quote(s))
	case r.months*(366*day/12)+r.seconds > maxYears*366*day:
		return Retention{}, fmt.Errorf("the retention %s is over %d years", text.Quote(s), maxYears)
	}
	return r, nil
}

// String returns "none" or the duration as it was written.
func (r Retention) String() string { return cmp.Or(r.text, "none") }

// IsNone reports whether nothing may be kept once the computation ends.
func (r Retention) IsNone() bool { return r.text == "" }

// End returns when a retention that starts at from runs out, in UTC: for none,
// from itself. A month after 31 January is the last day of February.
func (r Retention) End(from time.Time) time.Time {
	from = from.UTC()
	end := from.AddDate(0, int(r.months), 0)
	if end.Day() != from.Day() {
		end = end.AddDate(0, 0, -end.Day())
	}
	return time.Unix(end.Unix()+r.seconds, int64(end.Nanosecond())+r.nanos).UTC()
}

// Within reports whether r ends no later than limit, whenever the two start. So
// P28D is within P1M, but P30D is not, and nor is P1M within P30D.
func (r Retention) Within(limit Retention) bool {
	// XML Schema orders durations by these four dates, which begin the shortest
	// and the longest runs of months.
	for _, start := range [][2]int{{1696, 9}, {1697, 2}, {1903, 3}, {1903, 7}} {
		from := time.Date(start[0], time.Month(start[1]), 1, 0, 0, 0, 0, time.UTC)
		if r.End(from).After(limit.End(from)) {
			return false
		}
	}
	return true
}

// MarshalText is [Retention.String].
func (r Retention) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is [ParseRetention].
func (r *Retention) UnmarshalText(data []byte) error {
	parsed, err := ParseRetention(string(data))
	if err == nil {
		*r = parsed
	}
	return err
}
