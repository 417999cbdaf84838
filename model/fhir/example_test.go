package fhir_test

import (
	"fmt"
	"log"
	"time"

	"github.com/lake-go/lake/model/fhir"
)

func ExampleConverter_Convert() {
	record := []byte(`
{"resourceType":"Patient","id":"1","birthDate":"1961-04-12"}
{"resourceType":"Condition","subject":{"reference":"Patient/1"},"code":{"coding":[{"code":"38341003","display":"Hypertension"}]}}
{"resourceType":"MedicationRequest","subject":{"reference":"Patient/1"},"status":"cancelled"}
`)
	c, err := fhir.Converter{}.Convert(record, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	if err != nil {
		log.Fatal(err)
	}
	for _, claim := range c.Claims {
		fmt.Println(claim.Field, claim.Value, claim.Codes)
	}
	fmt.Println("skipped", c.Skipped)
	fmt.Println("convert again in", c.Stale.Year())
	// Output:
	// age_band 60-69 []
	// conditions Hypertension [38341003]
	// skipped [1 × MedicationRequest: it was cancelled]
	// convert again in 2031
}
