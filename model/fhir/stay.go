package fhir

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/model/fhir/internal/jsonfile"
)

const readmissionWindow = 30 * day

// A stay is an inpatient encounter.
type stay struct {
	start, end  moment
	underWay    bool   // it has no end because the patient has not left
	partOf      string // a reference to an enclosing encounter
	whole       *stay  // that encounter, if it is a stay
	transferIn  bool
	transferOut bool
}

func (r *resource) readEncounter(o jsonfile.Object) {
	status := strings.ToLower(o.Get("status").Text())
	r.void = cmp.Or(r.void, whyVoid(status))
	switch strings.ToUpper(o.Get("class").Object("code").Get("code").Text()) {
	case "IMP", "ACUTE", "NONAC": // the last two are kinds of IMP
	default:
		r.void = cmp.Or(r.void, "it is not an inpatient stay")
		return
	}
	period := o.Get("period").Object("start", "end")
	hospital := o.Get("hospitalization").Object("admitSource", "dischargeDisposition")
	s := &stay{
		start:       readMoment(period.Get("start")),
		end:         readMoment(period.Get("end")),
		partOf:      readReference(o.Get("partOf")).url,
		transferIn:  hasCode(hospital.Get("admitSource"), "hosp-trans"),
		transferOut: hasCode(hospital.Get("dischargeDisposition"), "other-hcf"),
	}
	if s.end.precision == absent {
		s.end, s.underWay = s.start, slices.Contains([]string{"arrived", "triaged", "in-progress", "onleave"}, status)
	}
	switch {
	case r.void != "":
	case s.start.precision < toDay || s.end.precision < toDay:
		r.void = "its dates are not known to the day"
	case s.end.since(s.start) < 0:
		r.void = "it ends before it starts"
	default:
		r.stay = s
	}
}

func hasCode(concept jsonfile.Value, code string) bool {
	return slices.ContainsFunc(readCodings(concept), func(c coding) bool { return strings.EqualFold(c.code, code) })
}

// readmissions joins stays into spells in hospital, and claims each spell that
// starts within 30 days of the end of the one before.
func (c *conversion) readmissions() {
	var stays []*stay
	c.each(func(r *resource) string {
		if whole := c.resolve("Encounter", r.stay.partOf, r); whole != nil && whole != r && whole.stay != nil {
			r.stay.whole = whole.stay
		}
		stays = append(stays, r.stay)
		return ""
	}, "Encounter")
	slices.SortStableFunc(stays, func(a, b *stay) int {
		return cmp.Or(a.start.instant.Compare(b.start.instant), a.end.instant.Compare(b.end.instant))
	})

	var last *stay // of the stays so far, the one that ends last
	for _, s := range stays {
		switch {
		case last == nil:
		case s.continues(last) || c.patient.bornOn(s.start):
			c.skip("Encounter", "it continues an earlier stay")
		case s.start.since(last.end) <= readmissionWindow:
			c.claims = append(c.claims, model.Claim{Field: model.Readmissions, Value: "readmitted within 30 days", ObservedAt: s.start.instant})
		}
		if last == nil || s.end.since(last.end) >= 0 {
			last = s
		}
	}
}

// continues reports whether the patient went from last to s without going home.
func (s *stay) continues(last *stay) bool {
	gap := s.start.since(last.end)
	return gap <= 0 || last.underWay ||
		s.whole != nil && (s.whole == last || s.whole == last.whole) ||
		last.transferOut && s.transferIn || // to another hospital and back
		gap <= day && (last.transferOut || s.transferIn)
}
