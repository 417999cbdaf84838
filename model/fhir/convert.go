package fhir

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/model"
)

// ErrNotBundle means that the input is JSON, but neither a FHIR bundle nor
// NDJSON of FHIR resources.
var ErrNotBundle = errors.New("not a FHIR bundle")

// DefaultMaxBytes is the limit on a record's size unless a [Converter] sets another.
const DefaultMaxBytes = 64 << 20

// A Converter is the [model.Converter] for FHIR R4. The zero value is ready to use.
type Converter struct {
	// MaxBytes limits the record, and the claims made from it. Zero means
	// [DefaultMaxBytes].
	MaxBytes int
}

var _ model.Converter = Converter{}

// Package returns the converter's name and version.
func (Converter) Package() string { return "lake-go/fhir@1.0.0" }

// Vocabulary returns "health".
func (Converter) Vocabulary() string { return "health" }

// Convert returns the claims in a record: the age band at now, then the
// medications and the conditions in the record's order, then the readmissions
// by date. It refuses a record that is malformed, or that does not hold exactly
// one patient.
func (c Converter) Convert(original []byte, now time.Time) (model.Conversion, error) {
	limit := cmp.Or(c.MaxBytes, DefaultMaxBytes)
	if len(original) > limit {
		return model.Conversion{}, fmt.Errorf("the FHIR record is over the limit of %d bytes", limit)
	}
	data, err := text.Decode(original)
	if err != nil {
		return model.Conversion{}, fmt.Errorf("the FHIR record is not text: %w", err)
	}
	rec, err := readRecord(data)
	if err != nil {
		return model.Conversion{}, err
	}
	out := conversion{record: rec, room: limit}
	out.ageBand(now)
	out.medications()
	out.conditions()
	out.readmissions()
	if out.room < 0 {
		return model.Conversion{}, fmt.Errorf("the FHIR record's claims are over the limit of %d bytes", limit)
	}
	return model.Conversion{Claims: out.claims, Skipped: rec.skips, Stale: out.stale}, nil
}

// A conversion gathers the claims of one record.
type conversion struct {
	*record
	claims []model.Claim
	stale  time.Time
	room   int // bytes left for claims, since many can refer to one large Medication
}

// each calls convert on each of the patient's resources of the given types,
// and reports those that are passed over, here or by convert.
func (c *conversion) each(convert func(*resource) (whyNot string), kinds ...string) {
	for _, r := range c.resources {
		if !slices.Contains(kinds, r.kind) || c.room < 0 {
			continue
		}
		why := r.void
		if !c.isAboutPatient(r) {
			why = "its subject is not the record's patient"
		}
		if why == "" {
			why = convert(r)
		}
		if why != "" {
			c.skip(r.kind, why)
		}
	}
}

func (c *conversion) medications() {
	c.each(func(r *resource) string {
		drug := r
		if len(r.codings) == 0 && r.medication != "" {
			if drug = cmp.Or(r.contained, c.resolve("Medication", r.medication, r)); drug == nil {
				return "its medication is not in the record"
			}
		}
		if drug.void != "" {
			return "its medication: " + drug.void
		}
		return c.coded(model.Medications, drug, time.Time{})
	}, "MedicationRequest", "MedicationStatement")
}

func (c *conversion) conditions() {
	c.each(func(r *resource) string {
		if c.patient.bornOn(r.onset) { // a condition from birth would give the date away
			return c.coded(model.Conditions, r, time.Time{})
		}
		return c.coded(model.Conditions, r, r.onset.instant)
	}, "Condition")
}

// coded makes a claim from r's codings.
func (c *conversion) coded(f model.Field, r *resource, at time.Time) (whyNot string) {
	if r.concept == nil {
		r.concept = c.patient.anonymous(r.codings)
	}
	if len(r.concept.codes) == 0 {
		return "it has no code"
	}
	c.room -= r.concept.size
	c.claims = append(c.claims, model.Claim{Field: f, Value: r.concept.value, Codes: slices.Clone(r.concept.codes), ObservedAt: at})
	return ""
}
