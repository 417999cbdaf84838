// Package ical tells whether a time and place fall in an iCalendar fragment
// (RFC 5545), in bounded time. Whatever is ambiguous is an error.
package ical

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lake-go/lake/internal/text"
)

// An Event is a parsed fragment.
type Event struct {
	// Ignored names the properties that are present but constrain nothing.
	Ignored []string

	locations []string // lower-case
	start     *moment  // nil if the event holds at any time
	length    int64    // in seconds
	rule      *rule
	extra     []int64 // RDATE
	excluded  []int64 // EXDATE, sorted
}

type property struct {
	name, value string
	parameters  map[string]string
}

// Parse reads DTSTART, DTEND, RRULE, RDATE, EXDATE and LOCATION, in any case.
func Parse(fragment string, zones Zones) (*Event, error) {
	e, found := new(Event), map[string][]property{}
	unfolded := strings.NewReplacer("\n ", "", "\n\t", "").Replace(strings.ReplaceAll(fragment, "\r\n", "\n"))
	for line := range strings.Lines(unfolded) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		p, err := parseProperty(line)
		if err != nil {
			return nil, err
		}
		switch p.name {
		case "dtstart", "dtend", "rrule", "location":
			if found[p.name] != nil {
				return nil, fmt.Errorf("a second %s", strings.ToUpper(p.name))
			}
			fallthrough
		case "rdate", "exdate":
			found[p.name] = append(found[p.name], p)
		default:
			e.Ignored = append(e.Ignored, strings.ToUpper(p.name))
		}
	}
	if len(found) == 0 {
		return nil, errors.New("none of DTSTART, DTEND, RRULE, RDATE, EXDATE and LOCATION")
	}
	for _, p := range found["location"] {
		for place := range strings.SplitSeq(p.value, ";") {
			if place = strings.TrimSpace(place); place != "" {
				e.locations = append(e.locations, place)
			}
		}
		if e.locations == nil {
			return nil, errors.New("an empty LOCATION")
		}
	}
	if delete(found, "location"); len(found) > 0 {
		if err := e.parseTimes(found, zones); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Lower lower-cases ASCII alone, so that no other letter can pass for it.
func Lower(s string) string {
	upper := func(c rune) bool { return 'A' <= c && c <= 'Z' }
	if !strings.ContainsFunc(s, upper) {
		return s
	}
	b := []byte(s)
	for i, c := range b {
		if upper(rune(c)) {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}

// parseProperty splits NAME;PARAMETER=VALUE:VALUE, where a parameter's value
// may be quoted.
func parseProperty(line string) (property, error) {
	line = Lower(line)
	p := property{parameters: map[string]string{}}
	from, quoted := 0, false
	for i, c := range line {
		if c == '"' {
			quoted = !quoted
		}
		if quoted || c != ';' && c != ':' {
			continue
		}
		if part := line[from:i]; from == 0 {
			// A misspelt EXDATE must not pass for a property to ignore.
			if p.name = part; part == "" || strings.Trim(part, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
				break
			}
		} else {
			name, value, _ := strings.Cut(part, "=")
			if _, repeated := p.parameters[name]; repeated {
				break
			}
			p.parameters[name] = strings.Trim(value, `"`)
		}
		if from = i + 1; c == ':' {
			p.value = strings.TrimSpace(line[from:])
			return p, nil
		}
	}
	return p, fmt.Errorf("the line %s is not a property", text.Quote(line))
}

func (e *Event) parseTimes(found map[string][]property, zones Zones) error {
	moments := map[string][]moment{}
	for _, name := range []string{"dtstart", "dtend", "rdate", "exdate"} {
		for _, p := range found[name] {
			for value := range strings.SplitSeq(p.value, ",") {
				m, err := parseMoment(value, p.parameters, zones)
				if err == nil && len(moments["dtstart"]) > 0 && m.allDay != moments["dtstart"][0].allDay {
					err = errors.New("dates and date-times are mixed")
				}
				if err != nil {
					return fmt.Errorf("%s: %w", strings.ToUpper(name), err)
				}
				moments[name] = append(moments[name], m)
			}
		}
	}
	if len(moments["dtstart"]) != 1 {
		return errors.New("there must be one DTSTART")
	}
	e.start = &moments["dtstart"][0]
	begins, exists := e.start.instant()
	switch ends := moments["dtend"]; {
	case len(ends) == 1:
		end, _ := ends[0].instant()
		if e.length = end - begins; e.length <= 0 {
			return errors.New("DTEND is not after DTSTART")
		}
	case len(ends) == 0 && e.start.allDay:
		e.length = day
	default:
		return errors.New("there must be one DTEND")
	}
	for _, m := range moments["rdate"] {
		if at, exists := m.instant(); exists {
			e.extra = append(e.extra, at)
		}
	}
	for _, m := range moments["exdate"] {
		at, _ := m.instant()
		e.excluded = append(e.excluded, at)
	}
	slices.Sort(e.excluded)
	if found["rrule"] == nil {
		if exists {
			e.extra = append(e.extra, begins)
		}
		return nil
	}
	var err error
	if e.rule, err = parseRule(found["rrule"][0].value, *e.start); err != nil {
		return fmt.Errorf("RRULE: %w", err)
	}
	return nil
}

// A Query is an act to place in an event.
type Query struct {
	Time     time.Time
	Zone     *time.Location // in which to read all-day dates
	Location string
	Budget   int // of days and occurrences to examine
}

// Why an event does not match.
var (
	ErrTime   = errors.New("not at this time")
	ErrPlace  = errors.New("not at this location")
	ErrZone   = errors.New("it has all-day dates, and the request names no time zone")
	ErrBudget = errors.New("its recurrence takes more steps than the limit")
)

// Match returns nil if the act falls in the event.
func (e *Event) Match(q Query) error {
	if e.locations != nil && !slices.Contains(e.locations, Lower(q.Location)) {
		return ErrPlace
	}
	if e.start == nil {
		return nil
	}
	if year := q.Time.Year(); q.Time.IsZero() || year < 1 || year > 9999 {
		return ErrTime
	}
	t := q.Time.Unix()
	if e.start.allDay { // its moments are wall-clock readings, so make t one too
		if q.Zone == nil {
			return ErrZone
		}
		t += offset(q.Zone, t)
	}
	covers := func(begins int64) bool {
		if begins > t || t >= begins+e.length {
			return false
		}
		_, excluded := slices.BinarySearch(e.excluded, begins)
		return !excluded
	}
	switch {
	case slices.ContainsFunc(e.extra, covers):
		return nil
	case e.rule == nil:
		return ErrTime
	}
	return e.rule.find(t-e.length, t, q.Budget, covers)
}
