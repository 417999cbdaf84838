package ical

import (
	"archive/zip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	hour    = "DTSTART:20260105T090000Z\nDTEND:20260105T100000Z\n" // a Monday
	newYork = "DTSTART;TZID=America/New_York:20230825T094500\nDTEND;TZID=America/New_York:20230825T100000\n" +
		"RRULE:FREQ=WEEKLY;WKST=SU;UNTIL=20251009T035959Z;BYDAY=MO,WE,FR\nURL:https://zoom.us/12345"
	budget = 100_000
)

func at(s string) time.Time {
	t, err := time.Parse(time.DateTime, s+"2000-01-01 00:00:00"[len(s):])
	if err != nil {
		panic(err)
	}
	return t
}

func parsed(t testing.TB, fragment string) *Event {
	t.Helper()
	e, err := Parse(fragment, Zones{})
	require.NoError(t, err, fragment)
	return e
}

func TestOccurrences(t *testing.T) {
	for _, c := range []struct{ name, fragment, in, out string }{
		{"the start is in and the end is out", hour, "2026-01-05 09:00,2026-01-05 09:59:59", "2026-01-05 08:59:59,2026-01-05 10:00,2026-01-06 09:00"},
		{"local time holds across the seasons", newYork, "2024-01-08 14:45,2024-07-08 13:45,2025-10-08 13:59", "2024-01-08 13:45,2024-07-08 14:45,2024-01-09 14:45,2025-10-10 13:45"},
		{"any case and line ending", strings.ToLower(strings.ReplaceAll(newYork, "\n", "\r\n\r\n")), "2024-01-08 14:45", "2024-01-08 13:45"},
		{"folded lines", "DTSTART:2026\r\n 0105T090000Z\nDTE\n\tND:20260105T100000Z", "2026-01-05 09:30", "2026-01-05 10:30"},
		{"a quoted parameter", `DTSTART;X="a;b:c";TZID="Europe/Paris":20260105T090000` + "\nDTEND:20260105T090000Z", "2026-01-05 08:00", "2026-01-05 09:00"},
		{"RDATE adds", hour + "RDATE:20260201T120000Z,20260202T120000Z\nRDATE:20260301T000000Z", "2026-01-05 09:00,2026-02-02 12:59,2026-03-01", "2026-02-02 13:00"},
		{"EXDATE removes, and is counted", hour + "RRULE:FREQ=DAILY;COUNT=3\nEXDATE;TZID=Europe/Paris:20260106T100000", "2026-01-05 09:00,2026-01-07 09:00", "2026-01-06 09:00,2026-01-08 09:00"},
		{"EXDATE removes DTSTART and RDATE", hour + "RDATE:20260201T120000Z,20260202T120000Z\nEXDATE:20260201T120000Z,20260105T090000Z", "2026-02-02 12:00", "2026-02-01 12:00,2026-01-05 09:00"},
		{"UNTIL is inclusive", hour + "RRULE:FREQ=DAILY;UNTIL=20260107T090000Z", "2026-01-07 09:30", "2026-01-08 09:00"},
		{"a DTSTART that the rule would not produce", hour + "RRULE:FREQ=WEEKLY;BYDAY=TU", "2026-01-06 09:00", "2026-01-05 09:00,2025-12-30 09:00"},
		{"the last working day", hour + "RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", "2026-01-30 09:00", "2026-01-31 09:00,2026-01-29 09:00"},
		{"plain and numbered weekdays", hour + "RRULE:FREQ=MONTHLY;BYDAY=MO,-1FR", "2026-01-12 09:00,2026-01-30 09:00", "2026-01-23 09:00"},
		{"overlapping occurrences", "DTSTART:20260105T090000Z\nDTEND:20260110T090000Z\nRRULE:FREQ=DAILY;COUNT=2", "2026-01-11 08:00", "2026-01-11 09:00"},
		{"before 1970", "DTSTART:19600104T090000Z\nDTEND:19600104T100000Z\nRRULE:FREQ=WEEKLY;INTERVAL=2", "1960-01-18 09:00", "1960-01-11 09:00"},
		{"DURATION, EXRULE and URL are ignored", hour + "DURATION:P1D\nEXRULE:FREQ=DAILY\nURL:https://a.example", "2026-01-05 09:00", "2026-01-05 12:00"},
		{
			"a skipped time is dropped and not counted",
			"DTSTART;TZID=America/New_York:20260307T023000\nDTEND;TZID=America/New_York:20260307T024500\nRRULE:FREQ=DAILY;COUNT=2",
			"2026-03-07 07:30,2026-03-09 06:30", "2026-03-08 06:30,2026-03-08 07:30,2026-03-10 06:30",
		},
		{
			"a repeated time is the first",
			"DTSTART;TZID=Europe/Paris:20261024T023000\nDTEND;TZID=Europe/Paris:20261024T024500\nRRULE:FREQ=DAILY",
			"2026-10-25 00:30,2026-10-26 01:30", "2026-10-25 01:30",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := parsed(t, c.fragment)
			for s := range strings.SplitSeq(c.in, ",") {
				require.NoError(t, e.Match(Query{Time: at(s), Budget: budget}), s)
			}
			for s := range strings.SplitSeq(c.out, ",") {
				require.ErrorIs(t, e.Match(Query{Time: at(s), Budget: budget}), ErrTime, s)
			}
		})
	}
}

func TestAnAllDayDateLastsOneDayInTheCallersZone(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	e := parsed(t, "DTSTART;VALUE=DATE:20260301\nRRULE:FREQ=WEEKLY;UNTIL=20260322\nEXDATE;VALUE=DATE:20260315")
	require.ErrorIs(t, e.Match(Query{Time: at("2026-03-08 12:00"), Budget: budget}), ErrZone)
	for s, want := range map[string]error{ // 8 March has 23 hours
		"2026-03-08 04:59": ErrTime, "2026-03-08 05:00": nil, "2026-03-09 03:59": nil, "2026-03-09 04:00": ErrTime,
		"2026-03-15 12:00": ErrTime, "2026-03-22 12:00": nil, "2026-03-29 12:00": ErrTime,
	} {
		require.ErrorIs(t, e.Match(Query{Time: at(s), Zone: zone, Budget: budget}), want, s)
	}
}

func TestLocationsMatchWholeAndInAnyCase(t *testing.T) {
	e := parsed(t, "LOCATION:https://a.example/Room;https://k.example/2")
	for place, want := range map[string]error{
		"HTTPS://A.example/room": nil, "https://k.example/2": nil,
		"": ErrPlace, "https://a.example/": ErrPlace, "https://a.example/room/2": ErrPlace, "https://\u212a.example/2": ErrPlace,
	} {
		require.ErrorIs(t, e.Match(Query{Location: place}), want, place)
	}
	e = parsed(t, hour+"LOCATION:x")
	require.NoError(t, e.Match(Query{Time: at("2026-01-05 09:00"), Location: "x"}))
	require.ErrorIs(t, e.Match(Query{Time: at("2026-01-05 09:00"), Location: "y"}), ErrPlace)
	require.ErrorIs(t, e.Match(Query{Location: "x"}), ErrTime)
}

func TestAmbiguousFragmentsAreRefused(t *testing.T) {
	zoned := func(name string) string { return "DTSTART;TZID=" + name + ":20260105T090000\nDTEND:20270105T100000Z" }
	for fragment, cause := range map[string]string{
		"":                      "none of",
		"URL:https://a.example": "none of",
		"LOCATION: ;":           "empty LOCATION",
		"DTSTART:20240918T143000Z\nDTEND:19960920T220000Z": "not after",
		"DTSTART:20240918T143000Z\nDTEND:20240918T143000Z": "not after",
		"DTSTART:20240918T143000Z\nDURATION:PT1H":          "one DTEND",
		"DTEND:20240918T143000Z":                           "one DTSTART",
		"LOCATION:x\nRRULE:FREQ=DAILY":                     "one DTSTART",
		"DTSTART:20260105T090000\nDTEND:20260105T100000":   "floating",
		"DTSTART:20260230":                                 "not a date",
		"DTSTART;TZID=UTC:20260105":                        "takes no TZID",
		"DTSTART;TZID=UTC;TZID=CET:20260105T090000":        "not a property",
		"DTSTART:20260105\nRRULE:FREQ=DAILY;BYHOUR=1":      "all-day",

		zoned("Mars/Olympus"): "not an IANA", zoned("Local"): "not an IANA", zoned("localtime"): "not an IANA",
		zoned("../zoneinfo/UTC"): "not an IANA", zoned(""): "not an IANA",

		hour + hour:                                              "a second DTSTART",
		hour + "EXDATE 20260105T090000Z":                         "not a property",
		hour + "EXDATE :20260105T090000Z":                        "not a property",
		hour + "EXDATE;VALUE=DATE:20260105":                      "are mixed",
		hour + "RDATE;VALUE=PERIOD:20260106T090000Z":             `not a "period"`,
		hour + "RRULE:FREQ=DAILY\nRRULE:FREQ=WEEKLY":             "a second RRULE",
		hour + "RRULE:FREQ=DAILY;COUNT=0":                        "not a number in range",
		hour + "RRULE:FREQ=DAILY;INTERVAL=0":                     "not a number in range",
		hour + "RRULE:FREQ=DAILY;COUNT=1;COUNT=2":                "twice",
		hour + "RRULE:FREQ=DAILY;COUNT=2;UNTIL=20270101T000000Z": "both COUNT and UNTIL",
		hour + "RRULE:FREQ=DAILY;UNTIL=20270101":                 "otherwise a UTC time",
		hour + "RRULE:COUNT=2":                                   "no FREQ",
		hour + "RRULE:FREQ=HOURLY;INTERVAL=2;BYHOUR=1":           "only DAILY",
		hour + "RRULE:FREQ=SECONDLY":                             "only DAILY",
		hour + "RRULE:FREQ=YEARLY;BYWEEKNO=1":                    "not supported",
		hour + "RRULE:FREQ=WEEKLY;BYDAY=1MO":                     "does not suit",
		hour + "RRULE:FREQ=MONTHLY;BYDAY=0MO":                    "not a number in range",
		hour + "RRULE:FREQ=MONTHLY;BYDAY=MONDAY":                 "not a day",
		hour + "RRULE:FREQ=MONTHLY;BYMONTHDAY=1,32":              "not a number in range",
	} {
		_, err := Parse(fragment, Zones{})
		require.ErrorContains(t, err, cause, fragment)
	}
}

func TestEveryZoneIsFoundWhateverItsCase(t *testing.T) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	zones, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		t.Skip("this Go installation has no list of zones:", err)
	}
	defer zones.Close()
	require.Greater(t, len(zones.File), 500)
	for _, f := range zones.File {
		if f.Name != "Factory" {
			zone, err := Zones{}.load(Lower(f.Name))
			require.NoError(t, err)
			require.Equal(t, f.Name, zone.String())
		}
	}
}

func TestARecurrenceBuiltToRunForEverStopsWithinItsBudget(t *testing.T) {
	const ancient = "DTSTART:00010101T090000Z\n"
	sixty := "0"
	for n := 1; n < 60; n++ {
		sixty += "," + string(rune('0'+n/10)) + string(rune('0'+n%10))
	}
	for name, fragment := range map[string]string{
		"a day that never comes":  ancient + "DTEND:00010101T100000Z\nRRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30;COUNT=1",
		"an endless count":        ancient + "DTEND:00010101T100000Z\nRRULE:FREQ=DAILY;COUNT=2000000000",
		"an endless length":       ancient + "DTEND:99990101T100000Z\nRRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30",
		"every second of an hour": hour + "RRULE:FREQ=YEARLY;BYDAY=MO,TU;COUNT=2000000000;BYMINUTE=" + sixty + ";BYSECOND=" + sixty,
	} {
		require.ErrorIs(t, parsed(t, fragment).Match(Query{Time: at("2026-12-01 12:00"), Budget: budget}), ErrBudget, name)
	}
	// Without a count, neither age nor density costs anything.
	old := parsed(t, ancient+"DTEND:00010101T100000Z\nRRULE:FREQ=DAILY")
	require.NoError(t, old.Match(Query{Time: at("9999-01-01 09:30"), Budget: 10}))
	dense := parsed(t, hour+"RRULE:FREQ=YEARLY;BYDAY=MO,TU;BYMINUTE="+sixty+";BYSECOND="+sixty)
	require.NoError(t, dense.Match(Query{Time: at("2026-12-01 09:30"), Budget: 10_000}))
}

// Case and line endings change nothing, and a small budget can only fail to answer.
func FuzzMatch(f *testing.F) {
	for _, seed := range []string{
		newYork, hour + "RRULE:FREQ=YEARLY;BYMONTH=1,3;BYDAY=-1SU,2MO;BYSETPOS=1,-1;BYHOUR=9,10;COUNT=9\nLOCATION:a;b",
		"DTSTART;VALUE=DATE:20260105\nRRULE:FREQ=MONTHLY;INTERVAL=2;BYMONTHDAY=5,-1\nEXDATE:20260305\nRDATE:20260401",
	} {
		f.Add(seed, at("2026-01-12 09:30").Unix())
		f.Add(seed, at("2024-01-08 14:45").Unix())
	}
	f.Fuzz(func(t *testing.T, fragment string, unix int64) {
		e, err := Parse(fragment, Zones{})
		if err != nil {
			return
		}
		q := Query{Time: time.Unix(unix, 0), Zone: time.UTC, Location: "a", Budget: 5000}
		want := e.Match(q)
		if want == nil && e.start != nil && e.extra == nil {
			begins, _ := e.start.instant()
			require.GreaterOrEqual(t, unix, begins-day, "a match before the start")
		}
		if !strings.Contains(fragment, "\r") {
			require.Equal(t, want, parsed(t, Lower(strings.ReplaceAll(fragment, "\n", "\r\n"))).Match(q))
		}
		if q.Budget = 40; want != nil {
			require.Error(t, e.Match(q))
		}
	})
}
