package fhir

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/model/fhir/internal/jsonfile"
)

// A patient is who the record is about. It holds their name and postcode only
// to keep them out of the claims.
type patient struct {
	birth       moment
	void        string
	identifiers map[identifier]bool
	words       map[string]bool // of their names, postcodes and birth date, in lower case
	birthDate   string          // as FHIR writes it, if the day is known
}

func readPatient(o jsonfile.Object, void string) *patient {
	p := &patient{birth: readMoment(o.Get("birthDate")), void: void, identifiers: map[identifier]bool{}, words: map[string]bool{}}
	if p.birth.precision >= toDay {
		p.birthDate = p.birth.day.Format(time.DateOnly)
		// The year gives away most other spellings of the date.
		p.words[p.birth.day.Format("2006")], p.words[p.birth.day.Format("20060102")] = true, true
	}
	for item := range o.Get("identifier").Items() {
		if id := readIdentifier(item); id.system != "" && id.value != "" {
			p.identifiers[id] = true
		}
	}
	hide := func(v jsonfile.Value) {
		for word := range strings.FieldsFuncSeq(strings.ToLower(v.Text()), isSeparator) {
			p.words[word] = len(word) > 1 // an initial tells nothing
		}
	}
	for item := range o.Get("name").Items() {
		name := item.Object("text", "family", "given")
		hide(name.Get("text"))
		hide(name.Get("family"))
		for given := range name.Get("given").Items() {
			hide(given)
		}
	}
	for item := range o.Get("address").Items() {
		hide(item.Member("postalCode"))
	}
	return p
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) }

// isProse reports whether a code is several words, or one of only letters.
func isProse(code string) bool {
	return strings.Contains(code, " ") || strings.TrimFunc(code, unicode.IsLetter) == ""
}

// namedIn reports whether s holds a word of the patient's name, postcode or
// birth date.
func (p *patient) namedIn(s string) bool {
	for word := range strings.FieldsFuncSeq(strings.ToLower(s), isSeparator) {
		if p.words[word] {
			return true
		}
	}
	return p.datedIn(s)
}

func (p *patient) datedIn(s string) bool {
	return p.birthDate != "" && strings.Contains(s, p.birthDate)
}

// bornOn reports whether m is on the day of birth, where it happened or in UTC.
func (p *patient) bornOn(m moment) bool {
	return p.birth.precision != absent && (m.day.Equal(p.birth.day) || m.instant.Truncate(day).Equal(p.birth.day))
}

// A concept is a claim's value and codes.
type concept struct {
	value string
	codes []string
	size  int // in memory
}

// anonymous returns each distinct code, and as the value the first display that
// does not name the patient, or else the first code.
func (p *patient) anonymous(codings []coding) *concept {
	c, seen := &concept{}, map[string]bool{}
	for _, coding := range codings {
		// In a true code, such as E11, a likeness to a postcode is chance, and
		// dropping it would falsify the record.
		if p.datedIn(coding.code) || isProse(coding.code) && p.namedIn(coding.code) {
			continue
		}
		if !seen[coding.code] {
			seen[coding.code] = true
			c.codes = append(c.codes, coding.code)
			c.size += 16 + len(coding.code)
		}
		if c.value == "" && !p.namedIn(coding.display) {
			c.value = coding.display
		}
	}
	if c.value == "" && len(c.codes) > 0 {
		c.value = c.codes[0]
	}
	c.size += len(c.value)
	return c
}

// ageBand claims the patient's decade of age, if the birth date settles it, and
// notes when that changes.
func (c *conversion) ageBand(now time.Time) {
	p := c.patient
	if p.void != "" {
		c.skip("Patient", p.void)
		return
	}
	if p.birth.precision == absent {
		c.skip("Patient", "it has no birth date")
		return
	}
	// A partial date is a range of birthdays.
	oldest, next := decade(p.birth.day, now)
	youngest, settled := decade(p.birth.lastDay(), now)
	c.stale = next
	switch {
	case oldest < 0:
		c.skip("Patient", "its birth date is in the future")
	case oldest != youngest:
		c.stale = settled
		c.skip("Patient", "its partial birth date fits two age bands")
	case oldest == 9:
		c.claims = append(c.claims, model.Claim{Field: model.AgeBand, Value: "90+"})
	default:
		c.claims = append(c.claims, model.Claim{Field: model.AgeBand, Value: fmt.Sprintf("%d0-%d9", oldest, oldest)})
	}
}

// decade returns the whole decades lived by now, from -1 (unborn) to 9, and
// when that next changes.
func decade(birth, now time.Time) (n int, next time.Time) {
	for n = range 10 {
		if next = birth.AddDate(10*n, 0, 0); now.Before(next) {
			return n - 1, next
		}
	}
	return 9, time.Time{}
}
