package fhir

import (
	"cmp"
	"strings"
	"time"

	"github.com/lake-go/lake/model/fhir/internal/jsonfile"
)

// A resource is the little that we need of one FHIR resource.
type resource struct {
	kind, id, url string
	updated       time.Time
	void          string // why it states no fact, if it does not
	subject       reference

	codings    []coding
	concept    *concept  // the codings made anonymous, once they are needed
	medication string    // a reference to a Medication
	contained  *resource // that Medication, if it is inside this resource
	onset      moment    // a condition's onset

	stay    *stay    // of an inpatient Encounter
	patient *patient // of a Patient
}

type coding struct{ code, display string }

// readResource returns nil for a type that no field is made from.
func readResource(kind string, v jsonfile.Value) *resource {
	var r *resource
	// open reads what every resource has, and picks out the other named members.
	open := func(names ...string) jsonfile.Object {
		o := v.Object(append(names, "resourceType", "id", "meta", "subject", "patient", "modifierExtension", "implicitRules")...)
		r = &resource{
			kind:    kind,
			id:      o.Get("id").Text(),
			updated: readMoment(o.Get("meta").Member("lastUpdated")).instant,
			subject: readReference(cmp.Or(o.Get("subject"), o.Get("patient"))), // as older versions name it
		}
		// FHIR forbids using a resource whose modifiers one does not understand.
		for range o.Get("modifierExtension").Items() {
			r.void = "a modifier extension may change its meaning"
		}
		if o.Get("implicitRules").Present() {
			r.void = "implicit rules may change its meaning"
		}
		return o
	}
	switch kind {
	case "Patient":
		o := open("birthDate", "name", "address", "identifier")
		r.patient = readPatient(o, r.void)
	case "Condition":
		o := open("code", "verificationStatus", "onsetDateTime", "onsetPeriod")
		r.readCondition(o)
	case "MedicationRequest", "MedicationStatement":
		o := open("status", "intent", "doNotPerform", "medicationCodeableConcept", "medicationReference", "contained")
		r.readMedicationUse(o)
	case "Medication":
		o := open("status", "code")
		r.codings, r.void = readCodings(o.Get("code")), cmp.Or(r.void, whyVoid(o.Get("status").Text()))
	case "Encounter":
		o := open("status", "class", "period", "partOf", "hospitalization")
		r.readEncounter(o)
	}
	return r
}

func (r *resource) readCondition(o jsonfile.Object) {
	r.codings = readCodings(o.Get("code"))
	r.onset = readMoment(cmp.Or(o.Get("onsetDateTime"), o.Get("onsetPeriod").Member("start")))

	// The status may be given in several code systems, or only as text.
	status := o.Get("verificationStatus")
	codings := readCodings(status)
	if len(codings) == 0 {
		codings = []coding{{code: status.Member("text").Text()}}
	}
	understood := false
	for _, c := range codings {
		if why := whyVoid(c.code); why != unknownStatus {
			understood, r.void = true, cmp.Or(r.void, why)
		}
	}
	if !understood {
		r.void = unknownStatus
	}
}

func (r *resource) readMedicationUse(o jsonfile.Object) {
	r.void = cmp.Or(r.void, whyVoid(o.Get("status").Text()))
	if o.Get("doNotPerform").Bool() {
		r.void = "it is an order not to give the medication"
	}
	if strings.EqualFold(o.Get("intent").Text(), "proposal") {
		r.void = "it is only a proposal"
	}
	r.codings = readCodings(o.Get("medicationCodeableConcept"))
	r.medication = readReference(o.Get("medicationReference")).url
	if id, ok := strings.CutPrefix(r.medication, "#"); ok {
		for item := range o.Get("contained").Items() {
			if kindOf(item) == "Medication" && item.Member("id").Text() == id {
				r.contained = readResource("Medication", item)
			}
		}
	}
}

const unknownStatus = "its status is not one that FHIR R4 defines"

// whyVoid says why a resource with this status states no fact, if it does not.
// No code means different things in different resources, so one table serves.
func whyVoid(status string) string {
	switch strings.ToLower(status) {
	case "", "unknown",
		"active", "inactive", "on-hold", "completed", "stopped", // medications
		"confirmed", "unconfirmed", "provisional", "differential", // conditions
		"arrived", "triaged", "in-progress", "onleave", "finished": // encounters
		return ""
	case "entered-in-error":
		return "it was entered in error"
	case "refuted":
		return "it was refuted"
	case "cancelled":
		return "it was cancelled"
	case "not-taken":
		return "it was not taken"
	case "draft", "intended", "planned":
		return "it has not happened yet"
	}
	return unknownStatus
}

// readCodings reads a CodeableConcept, leaving out codings that have no code.
func readCodings(v jsonfile.Value) (codings []coding) {
	for item := range v.Object("coding").Get("coding").Items() {
		o := item.Object("code", "display")
		if code := o.Get("code").Text(); code != "" {
			codings = append(codings, coding{code, o.Get("display").Text()})
		}
	}
	return codings
}
