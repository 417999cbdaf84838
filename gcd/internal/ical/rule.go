package ical

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lake-go/lake/internal/text"
)

// A rule is an RRULE (RFC 5545 §3.3.10), from daily to yearly. Its lists are
// sorted, and an empty one selects everything.
type rule struct {
	start     moment
	frequency string
	interval  int64
	count     int   // or 0
	until     int64 // inclusive
	weekStart time.Weekday

	months, monthDays, yearDays, positions []int
	weekdays                               [7][]int // for each, which ones: 0 is all, -1 the last
	byWeekday, numbered                    bool
	hours, minutes, seconds                []int
}

func parseRule(value string, start moment) (*rule, error) {
	r := &rule{start: start, interval: 1, until: math.MaxInt64, weekStart: time.Monday}
	seen := map[string]bool{}
	for part := range strings.SplitSeq(strings.TrimSuffix(value, ";"), ";") {
		name, value, _ := strings.Cut(part, "=")
		err := r.set(name, value)
		if seen[name] {
			err = errors.New("given twice")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", text.Quote(strings.ToUpper(part)), err)
		}
		seen[name] = true
	}
	yearly, monthly := r.frequency == "yearly", r.frequency == "monthly"
	timed := seen["byhour"] || seen["byminute"] || seen["bysecond"]
	switch {
	case r.frequency == "":
		return nil, errors.New("no FREQ")
	case seen["count"] && seen["until"]:
		return nil, errors.New("both COUNT and UNTIL")
	case r.numbered && !yearly && !monthly, r.yearDays != nil && !yearly, r.monthDays != nil && r.frequency == "weekly":
		return nil, errors.New("a BY part does not suit the FREQ")
	case timed && start.allDay:
		return nil, errors.New("a time of day in an all-day event")
	}

	// What the rule leaves out comes from DTSTART.
	first := time.Unix(start.wall, 0).UTC()
	orFirst := func(list *[]int, n int) {
		if *list == nil {
			*list = []int{n}
		}
	}
	if !r.byWeekday && r.monthDays == nil && r.yearDays == nil {
		switch r.frequency {
		case "yearly":
			orFirst(&r.months, int(first.Month()))
			fallthrough
		case "monthly":
			orFirst(&r.monthDays, first.Day())
		case "weekly":
			r.byWeekday, r.weekdays[first.Weekday()] = true, []int{0}
		}
	}
	orFirst(&r.hours, first.Hour())
	orFirst(&r.minutes, first.Minute())
	orFirst(&r.seconds, first.Second())
	return r, nil
}

func (r *rule) set(name, value string) (err error) {
	switch name {
	case "freq":
		if r.frequency = value; !slices.Contains([]string{"daily", "weekly", "monthly", "yearly"}, value) {
			err = errors.New("only DAILY, WEEKLY, MONTHLY and YEARLY are supported")
		}
	case "interval":
		var n int
		n, err = number(value, 1, math.MaxInt32)
		r.interval = int64(n)
	case "count":
		r.count, err = number(value, 1, math.MaxInt32)
	case "until":
		var m moment
		if m, err = parseMoment(value, nil, nil); err == nil && m.allDay != r.start.allDay {
			err = errors.New("it must be a date if DTSTART is one, and otherwise a UTC time")
		}
		r.until = m.wall
	case "wkst":
		r.weekStart, err = weekday(value)
	case "bymonth":
		r.months, err = numbers(value, 1, 12)
	case "bymonthday":
		r.monthDays, err = numbers(value, -31, 31)
	case "byyearday":
		r.yearDays, err = numbers(value, -366, 366)
	case "bysetpos":
		r.positions, err = numbers(value, -366, 366)
	case "byhour":
		r.hours, err = numbers(value, 0, 23)
	case "byminute":
		r.minutes, err = numbers(value, 0, 59)
	case "bysecond":
		r.seconds, err = numbers(value, 0, 59)
	case "byday":
		err = r.setWeekdays(value)
	default:
		err = errors.New("not supported")
	}
	return err
}

// setWeekdays reads a list such as MO,2TU,-1FR.
func (r *rule) setWeekdays(value string) error {
	for item := range strings.SplitSeq(value, ",") {
		cut := max(len(item)-2, 0)
		d, err := weekday(item[cut:])
		nth := 0
		if err == nil && cut > 0 {
			nth, err = number(item[:cut], -53, 53)
		}
		if err != nil {
			return err
		}
		if i, found := slices.BinarySearch(r.weekdays[d], nth); !found {
			r.weekdays[d] = slices.Insert(r.weekdays[d], i, nth)
		}
		r.byWeekday, r.numbered = true, r.numbered || nth != 0
	}
	return nil
}

func weekday(s string) (time.Weekday, error) {
	d := slices.Index([]string{"su", "mo", "tu", "we", "th", "fr", "sa"}, s)
	if d < 0 {
		return 0, errors.New("not a day of the week")
	}
	return time.Weekday(d), nil
}

// number reads an integer in a range. A range that counts from both ends has no zero.
func number(s string, least, most int) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < least || n > most || n == 0 && least < 0 {
		return 0, errors.New("not a number in range")
	}
	return n, nil
}

func numbers(s string, least, most int) ([]int, error) {
	var list []int
	for item := range strings.SplitSeq(s, ",") {
		n, err := number(item, least, most)
		if err != nil {
			return nil, err
		}
		list = append(list, n)
	}
	slices.Sort(list)
	return slices.Compact(list), nil
}
