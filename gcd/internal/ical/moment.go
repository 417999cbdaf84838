package ical

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // so that a zone is known on every machine

	"github.com/lake-go/lake/internal/text"
)

const day = 24 * 60 * 60

// A moment is a reading of a wall clock.
type moment struct {
	wall   int64 // in seconds since that clock read 1970
	zone   *time.Location
	allDay bool
}

var momentPattern = regexp.MustCompile(`^[0-9]{8}(t[0-9]{6}z?)?$`)

func parseMoment(value string, parameters map[string]string, zones Zones) (moment, error) {
	m := moment{zone: time.UTC, allDay: len(value) == 8}
	layout, kind := "20060102t150405", "date-time"
	if m.allDay {
		layout, kind = "20060102", "date"
	}
	local, utc := strings.CutSuffix(value, "z")
	t, err := time.Parse(layout, local)
	if err != nil || !momentPattern.MatchString(value) {
		return m, fmt.Errorf("%s is not a date such as 20260801 or 20260801T090000Z", text.Quote(value))
	}
	m.wall = t.Unix()
	if stated, ok := parameters["value"]; ok && stated != kind {
		return m, fmt.Errorf("%s is not a %s", text.Quote(value), text.Quote(stated))
	}
	switch name, zoned := parameters["tzid"]; {
	case zoned && (utc || m.allDay):
		err = errors.New("a date or a UTC time takes no TZID")
	case zoned:
		m.zone, err = zones.load(name)
	case !utc && !m.allDay:
		err = errors.New("a floating time: it needs Z or a TZID")
	}
	return m, err
}

// instant returns the Unix time of m. RFC 5545 §3.3.5: a reading that occurs
// twice means the first, and one that is skipped takes the earlier offset.
func (m moment) instant() (unix int64, exists bool) {
	before := offset(m.zone, m.wall-day)
	for _, guess := range []int64{before, offset(m.zone, m.wall+day)} {
		if offset(m.zone, m.wall-guess) == guess {
			return m.wall - guess, true
		}
	}
	return m.wall - before, false
}

func offset(zone *time.Location, unix int64) int64 {
	_, seconds := time.Unix(unix, 0).In(zone).Zone()
	return int64(seconds)
}

// Zones holds the time zones loaded so far, to share among fragments.
type Zones map[string]*time.Location

var (
	zonePattern = regexp.MustCompile(`^[a-z][a-z0-9_+-]{0,19}(/[a-z][a-z0-9_+-]{0,19}){0,2}$`)
	wordPattern = regexp.MustCompile(`[a-z]+`)
)

// irregular lists the words of zone names that are not simply capitalised.
const irregular = "ACT BajaNorte BajaSur CDT CET CHAT CST ComodRivadavia DeNoronha DumontDUrville EDT EET EST " +
	"EasterIsland GB GMT HST IN LHI MDT MET MST McMurdo NSW NZ PDT PRC PST ROC ROK SU UCT US UTC WET au es of"

// load finds a zone by its lower-case name. The database is case-sensitive and
// cannot be listed, so the name's capitals are restored.
func (c Zones) load(name string) (*time.Location, error) {
	if zone := c[name]; zone != nil {
		return zone, nil
	}
	if zonePattern.MatchString(name) && !slices.Contains([]string{"local", "localtime", "posixrules", "factory"}, name) {
		zone, err := time.LoadLocation(wordPattern.ReplaceAllStringFunc(name, func(word string) string {
			for spelling := range strings.FieldsSeq(irregular) {
				if strings.EqualFold(spelling, word) {
					return spelling
				}
			}
			return strings.ToUpper(word[:1]) + word[1:]
		}))
		if err == nil {
			c[name] = zone
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%s is not an IANA time zone", text.Quote(name))
}
