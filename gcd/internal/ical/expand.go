package ical

import (
	"iter"
	"slices"
	"sort"
	"time"
)

// Days are numbered from 1 January 1970, and periods (a rule's days, weeks,
// months or years) from any fixed origin.

// find looks for an occurrence that begins between two instants and that match
// accepts. Unless occurrences must be counted it goes straight to the first
// period that could hold one, so the age of a rule costs nothing.
func (r *rule) find(from, to int64, budget int, match func(begins int64) bool) error {
	// A wall clock is within a day of UTC.
	earliest, latest := r.start.wall, min(to, r.until)+day
	if r.count == 0 {
		earliest = max(earliest, from-day)
	}
	period := r.period(floorDiv(r.start.wall, day))
	period += (r.period(floorDiv(earliest, day)) - period) / r.interval * r.interval

	var days []int64
	counted := 0
	for last := r.period(floorDiv(latest, day)); period <= last; period += r.interval {
		days = days[:0]
		for d, end := r.firstDay(period), r.firstDay(period+1); d < end; d++ {
			if budget--; budget < 0 {
				return ErrBudget
			}
			if r.selects(d) {
				days = append(days, d)
			}
		}
		budget -= len(r.positions)
		for wall := range r.readings(days, earliest) {
			if budget--; budget < 0 {
				return ErrBudget
			}
			if wall > latest {
				return ErrTime
			}
			// §3.3.10: a time that the clocks skip is neither used nor counted.
			begins, exists := moment{wall: wall, zone: r.start.zone}.instant()
			if !exists {
				continue
			}
			if counted++; begins > min(to, r.until) || r.count > 0 && counted > r.count {
				return ErrTime
			}
			if match(begins) {
				return nil
			}
		}
	}
	return ErrTime
}

// readings yields in order the wall-clock times of one period's occurrences,
// from earliest on, without building the list.
func (r *rule) readings(days []int64, earliest int64) iter.Seq[int64] {
	perHour := len(r.minutes) * len(r.seconds)
	perDay := len(r.hours) * perHour
	total := len(days) * perDay
	nth := func(i int) int64 {
		clock := r.hours[i%perDay/perHour]*3600 + r.minutes[i%perHour/len(r.seconds)]*60 + r.seconds[i%len(r.seconds)]
		return days[i/perDay]*day + int64(clock)
	}
	return func(yield func(int64) bool) {
		if r.positions == nil {
			for i := sort.Search(total, func(i int) bool { return nth(i) >= earliest }); i < total && yield(nth(i)); {
				i++
			}
			return
		}
		var chosen []int64
		for _, position := range r.positions {
			i := position - 1
			if position < 0 {
				i = total + position
			}
			if 0 <= i && i < total && nth(i) >= earliest {
				chosen = append(chosen, nth(i))
			}
		}
		slices.Sort(chosen)
		slices.Values(slices.Compact(chosen))(yield)
	}
}

// selects reports whether the BY parts allow a day.
func (r *rule) selects(d int64) bool {
	t := date(d)
	year, month, monthDay := t.Date()
	if r.months != nil && !has(r.months, int(month)) || r.byWeekday && r.weekdays[t.Weekday()] == nil {
		return false
	}
	if r.monthDays == nil && r.yearDays == nil && !r.numbered {
		return true
	}
	// Each place is counted from the start as 1, 2, …, and from the end as -1, -2, ….
	inMonth := [2]int{monthDay, int(d - dayNumber(year, month+1))}
	inYear := [2]int{t.YearDay(), int(d - dayNumber(year+1, time.January))}
	if r.monthDays != nil && !has(r.monthDays, inMonth[:]...) || r.yearDays != nil && !has(r.yearDays, inYear[:]...) {
		return false
	}
	place := inMonth
	if r.frequency == "yearly" && r.months == nil {
		place = inYear
	}
	return !r.byWeekday || has(r.weekdays[t.Weekday()], 0, (place[0]+6)/7, (place[1]-6)/7)
}

func has(sorted []int, wanted ...int) bool {
	return slices.ContainsFunc(wanted, func(n int) bool {
		_, found := slices.BinarySearch(sorted, n)
		return found
	})
}

// period returns the period that holds a day.
func (r *rule) period(d int64) int64 {
	year, month, _ := date(d).Date()
	switch r.frequency {
	case "weekly":
		return floorDiv(d+int64(time.Thursday-r.weekStart), 7)
	case "monthly":
		return int64(year)*12 + int64(month-1)
	case "yearly":
		return int64(year)
	}
	return d
}

func (r *rule) firstDay(period int64) int64 {
	switch r.frequency {
	case "weekly":
		return period*7 - int64(time.Thursday-r.weekStart)
	case "monthly":
		return dayNumber(0, time.Month(period+1))
	case "yearly":
		return dayNumber(int(period), time.January)
	}
	return period
}

func date(d int64) time.Time { return time.Unix(d*day, 0).UTC() }

// dayNumber returns the number of a month's first day.
func dayNumber(year int, month time.Month) int64 {
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).Unix() / day
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
