// Package fhir converts one patient's FHIR R4 record into health claims (§10).
//
// It reads a Bundle in JSON, or the NDJSON of a bulk export, and makes:
//
//	age_band      from Patient.birthDate: a decade such as "60-69", or "90+"
//	medications   from each MedicationRequest and MedicationStatement
//	conditions    from each Condition
//	readmissions  from each inpatient Encounter within 30 days of a discharge
//
// A claim says that something was once true of the patient. So a stopped
// medication and a resolved condition are claims, and whatever was cancelled,
// refuted or entered in error is not. Nor is anything about someone else. The
// conversion reports all that it left out.
//
// The patient's name, birth date and postcode reach no claim, report or error.
//
// The page docs/fhir.md lists each choice.
package fhir
