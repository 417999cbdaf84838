package fhir

import (
	"strings"
	"time"

	"github.com/lake-go/lake/model/fhir/internal/jsonfile"
)

const day = 24 * time.Hour

type precision int

const (
	absent precision = iota
	toYear
	toMonth
	toDay
	toTime
)

// A moment is a FHIR date or dateTime, which may be partial.
type moment struct {
	precision precision
	instant   time.Time // its first instant, in UTC
	day       time.Time // its first day as written, whatever its zone, at midnight UTC
}

func readMoment(v jsonfile.Value) moment {
	s := strings.ToUpper(v.Text())
	if s == "" {
		return moment{}
	}
	s = strings.Replace(s, " ", "T", 1)
	if len(s) >= 19 && s[16:19] == ":60" { // FHIR allows a leap second, and Go does not
		s = s[:16] + ":59" + s[19:]
	}
	for _, form := range [...]struct {
		layout    string
		precision precision
	}{
		{time.RFC3339, toTime}, {time.DateOnly, toDay}, {"2006-01", toMonth}, {"2006", toYear},
		// FHIR forbids these, but they are unambiguous enough. No zone means UTC.
		{"2006-01-02T15:04:05", toTime}, {"2006-01-02T15:04:05Z0700", toTime}, {"2006-01-02T15:04Z07:00", toTime},
		{"2006-01-02T15:04", toTime}, {"2006/01/02", toDay}, {"20060102", toDay},
	} {
		t, err := time.Parse(form.layout, s)
		if err != nil {
			continue
		}
		if t.Year() <= 1 || t.Year() == 9999 { // how databases spell "none"
			return moment{}
		}
		return moment{form.precision, t.UTC(), time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)}
	}
	v.Fail("is not a FHIR date: write YYYY, YYYY-MM, YYYY-MM-DD or YYYY-MM-DDThh:mm:ss+zz:zz")
	return moment{}
}

// lastDay returns the last day that m could mean.
func (m moment) lastDay() time.Time {
	switch m.precision {
	case toYear:
		return m.day.AddDate(1, 0, -1)
	case toMonth:
		return m.day.AddDate(0, 1, -1)
	}
	return m.day
}

// since returns the time from earlier to m, in whole days unless both have a
// time of day.
func (m moment) since(earlier moment) time.Duration {
	if m.precision == toTime && earlier.precision == toTime {
		return m.instant.Sub(earlier.instant)
	}
	return m.day.Sub(earlier.day)
}
