package trust_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/model/fhir"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func newIdentity(role card.Role, domain card.Domain) *card.Identity {
	site := "https://" + string(domain)
	id, err := card.New(context.Background(), card.GenerateKey(), card.Profile{Role: role, Domain: domain, WebID: site + "/#me", Endpoint: site + "/a2a"})
	check(err)
	return id
}

func Example() {
	ctx, verifier := context.Background(), card.NewVerifier(card.Config{Sandbox: true})
	s, err := study.New("How many are over 60?", 2, study.AgeAtLeast(60))
	check(err)

	// Anyone can certify a study. The owner chooses whose word counts.
	owner := trust.Lists{Auditors: trust.List{{Domain: "audit.example"}}}
	for _, domain := range []card.Domain{"audit.example", "audit.example.evil.test"} {
		auditor := trust.Specialist{Identity: newIdentity(card.Specialist, domain)}
		certificate, err := auditor.CertifyStudy(ctx, s)
		check(err)
		if _, err = owner.CheckAudit(ctx, verifier, certificate, s.ID()); !errors.Is(err, trust.ErrInvalid) {
			check(err) // an outage is no verdict
		}
		fmt.Println(domain, "counts:", err == nil)
	}
	// Output:
	// audit.example counts: true
	// audit.example.evil.test counts: false
}

func ExampleKeeper() {
	ctx := context.Background()
	hospital := trust.Specialist{Identity: newIdentity(card.Specialist, "hospital.example")}
	auditor := trust.Specialist{Identity: newIdentity(card.Specialist, "audit.example")}
	keeper := trust.Keeper{
		House:    newIdentity(card.House, "pods.example"),
		Verifier: card.NewVerifier(card.Config{Sandbox: true}),
		Lists:    trust.Lists{Issuers: trust.List{{Domain: "hospital.example"}}, Auditors: trust.List{{Domain: "audit.example"}}},
	}
	record, err := hospital.SignRecord(ctx, "https://pods.example/#me", trust.Record{Vocabulary: "health", Original: []byte(`
{"resourceType":"Patient","id":"1"}
{"resourceType":"Condition","subject":{"reference":"Patient/1"},"code":{"coding":[{"code":"38341003","display":"Hypertension"}]}}
{"resourceType":"Condition","subject":{"reference":"Patient/1"},"code":{"coding":[{"code":"195967001","display":"Asthma"}]}}`)})
	check(err)
	certificate, err := auditor.CertifyConverter(ctx, fhir.Converter{}.Package())
	check(err)
	filing, err := keeper.Convert(ctx, record, trust.Converter{Converter: fhir.Converter{}, Certificate: certificate})
	check(err)

	// Someone edits one claim in the pod.
	claims := bytes.Replace(filing.Claims, []byte("Asthma"), []byte("Gout"), 1)
	sum := sha256.Sum256(record.Original)
	values, err := keeper.Verify(ctx, filing.Chain, "sha256-"+base64.StdEncoding.EncodeToString(sum[:]), claims, []model.Field{model.Conditions})
	check(err)
	fmt.Println(values.Tier, values.Claims[0].Value)
	fmt.Printf("dropped %+v\n", values.Dropped)
	// Output:
	// issuer-signed Hypertension
	// dropped [{Field:conditions Index:1}]
}
