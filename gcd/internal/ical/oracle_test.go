package ical

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/teambition/rrule-go"
)

const basic = "20060102T150405"

// randomRule returns a rule that has occurrences, since the oracle searches for
// one without end.
func randomRule(r *rand.Rand, start time.Time) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	some := func(choices ...string) string {
		r.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
		return strings.Join(choices[:1+r.IntN(3)], ",")
	}
	frequency := pick("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
	parts := []string{"FREQ=" + frequency, "INTERVAL=" + pick("1", "1", "2", "3", "5"), "WKST=" + pick("MO", "SU", "TH")}
	maybe := func(part string) {
		if r.IntN(3) == 0 {
			parts = append(parts, part)
		}
	}
	long := frequency == "MONTHLY" || frequency == "YEARLY"
	switch choice := r.IntN(6); {
	case choice == 0 && frequency == "YEARLY":
		parts = append(parts, "BYYEARDAY="+some("1", "60", "68", "300", "366", "-1", "-300"))
	case choice == 1 && frequency != "WEEKLY":
		parts = append(parts, "BYMONTHDAY="+some("1", "8", "29", "31", "-1", "-7")+",13")
		maybe("BYDAY=FR,SU")
	case choice == 2 && long:
		parts = append(parts, "BYDAY="+some("1SU", "2SU", "-1SU", "+3WE", "-2FR", "4MO"))
		maybe(fmt.Sprintf("BYMONTH=3,10,%d", start.Month()))
	case choice == 3:
		parts = append(parts, "BYDAY="+some("MO", "TU", "WE", "TH", "FR", "SA", "SU"))
		fallthrough
	default:
		maybe(fmt.Sprintf("BYMONTH=%s,%d", some("2", "3", "4", "10", "11"), start.Month()))
	}
	maybe("BYHOUR=" + some("0", "4", "9", "17", "23"))
	maybe("BYMINUTE=" + some("0", "15", "30", "59"))
	maybe("BYSECOND=" + some("0", "1", "30", "59"))
	if frequency != "WEEKLY" || start.Weekday() == time.Monday && parts[2] == "WKST=MO" { // the oracle cuts a first week short
		maybe("BYSETPOS=" + pick("1", "-1") + "," + some("2", "3", "-2", "7"))
	}
	maybe(pick(fmt.Sprint("COUNT=", 1+r.IntN(30)), "UNTIL="+start.AddDate(0, 0, r.IntN(900)).UTC().Format(basic)+"Z"))
	return strings.Join(parts, ";")
}

// The oracle moves a time that the clocks skip, where RFC 5545 drops it. So the
// rules here keep clear of 01:00 to 03:00, which TestOccurrences covers.
func TestRecurrenceAgreesWithRRuleGo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var matched, missed, acrossChange int
	for range 400 {
		zone, err := time.LoadLocation([]string{"America/New_York", "Europe/London", "Australia/Lord_Howe", "Pacific/Auckland", "Asia/Kolkata"}[r.IntN(5)])
		require.NoError(t, err)
		start := time.Date(2023+r.IntN(3), 1, 1+r.IntN(365), 4+r.IntN(20), r.IntN(60), 0, 0, zone)
		length := []time.Duration{time.Second, 45 * time.Minute, 30 * time.Hour}[r.IntN(3)]
		rule := randomRule(r, start)

		option, err := rrule.StrToROption(rule)
		require.NoError(t, err)
		option.Dtstart = start
		oracle, err := rrule.NewRRule(*option)
		require.NoError(t, err)
		var occurrences []time.Time
		for next := oracle.Iterator(); len(occurrences) < 200; {
			o, ok := next()
			if !ok {
				break
			}
			occurrences = append(occurrences, o)
		}
		horizon := start.AddDate(12, 0, 0)
		if len(occurrences) == 200 {
			horizon = occurrences[199]
		}

		fragment := fmt.Sprintf("DTSTART;TZID=%s:%s\nDTEND:%sZ\nRRULE:%s", zone, start.Format(basic), start.Add(length).UTC().Format(basic), rule)
		probes := []time.Time{start, start.Add(-time.Second)}
		for i := 0; i < 8 && len(occurrences) > 0; i++ {
			o := occurrences[r.IntN(len(occurrences))]
			probes = append(probes, o, o.Add(-time.Second), o.Add(length-time.Second), o.Add(length), o.Add(time.Hour),
				o.AddDate(0, 0, 1+r.IntN(14)), o.AddDate(0, 1+r.IntN(12), 0))
		}
		if len(occurrences) > 1 && r.IntN(2) == 0 {
			fragment += "\nEXDATE:" + occurrences[1].UTC().Format(basic) + "Z"
			probes, occurrences = append(probes, occurrences[1]), slices.Delete(occurrences, 1, 2)
		}
		e := parsed(t, fragment)
		for _, probe := range slices.DeleteFunc(probes, func(p time.Time) bool { return !p.Before(horizon) }) {
			want := ErrTime
			if missed++; slices.ContainsFunc(occurrences, func(o time.Time) bool { return !probe.Before(o) && probe.Sub(o) < length }) {
				want, matched, missed = nil, matched+1, missed-1
				if probe.IsDST() != start.IsDST() {
					acrossChange++
				}
			}
			require.ErrorIs(t, e.Match(Query{Time: probe, Budget: budget}), want, "%s\nat %s", fragment, probe)
		}
	}
	t.Logf("%d probes matched, %d of them across a change of the clocks, and %d missed", matched, acrossChange, missed)
	require.Greater(t, min(matched, missed, acrossChange), 1000)
}
