package laketest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// Patient returns the n-th synthetic patient as a FHIR R4 bundle, the same each
// time. Each has a name, a birth date and a postcode, none of which may ever
// leave a house; the family name starts with "Synthetic".
//
// About half were born before 1966. About half take "drug-x", and the others
// "drug-y". One in five of the former was readmitted within 30 days, and two in
// five of the latter. Each has one of four SNOMED conditions.
func Patient(n int) []byte {
	random := rand.New(rand.NewPCG(uint64(n), 0x6c616b65))
	born := time.Date(1936, 1, 1+random.IntN(60*365), 0, 0, 0, 0, time.UTC)
	resources := []string{fmt.Sprintf(
		`{"resourceType":"Patient","id":"p","name":[{"family":"Synthetic%d","given":["Sam"]}],"birthDate":%q,"address":[{"postalCode":"ZZ%d 9ZZ"}]}`,
		n, born.Format(time.DateOnly), 1+random.IntN(99))}
	add := func(resourceType, format string, args ...any) {
		resources = append(resources, fmt.Sprintf(`{"resourceType":%q,"subject":{"reference":"Patient/p"},%s}`, resourceType, fmt.Sprintf(format, args...)))
	}
	drug, risk := "drug-y", 0.4
	if random.IntN(2) == 0 {
		drug, risk = "drug-x", 0.2
	}
	add("MedicationRequest", `"status":"active","intent":"order","medicationCodeableConcept":{"coding":[{"code":%q}]}`, drug)
	condition := []string{"84114007", "44054006", "13645005", "38341003"}[random.IntN(4)]
	add("Condition", `"code":{"coding":[{"system":"http://snomed.info/sct","code":%q}]}`, condition)
	stays := []int{3}
	if random.Float64() < risk {
		stays = append(stays, 20)
	}
	for _, day := range stays {
		add("Encounter", `"status":"finished","class":{"code":"IMP"},"period":{"start":"2024-03-%02dT09:00:00Z","end":"2024-03-%02dT15:00:00Z"}`, day, day+4)
	}
	return []byte(`{"resourceType":"Bundle","type":"collection","entry":[{"resource":` + strings.Join(resources, `},{"resource":`) + `}]}`)
}
