package odrl_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
)

func Example() {
	// A house reads an offer,
	offer, err := odrl.Limits{}.ParseOffer([]byte(`{"id": "7f1c", "requester": "uni.example",
		"purpose": "research", "fields": ["age_band"], "retention": "P30D", "priceUsd": 4.5}`), nil)
	if err != nil {
		log.Fatal(err)
	}

	// and agrees to it for two days.
	houseKey, visitorKey := card.GenerateKey(), card.GenerateKey()
	house, _ := card.NewPublicKey(houseKey.Public())
	visitor, _ := card.NewPublicKey(visitorKey.Public())
	a, err := odrl.NewAgreement(odrl.AgreementUID(offer.ID, house.Thumbprint(), visitor.Thumbprint()),
		"https://pods.example/stan#me", "https://uni.example/#agent", offer.Terms, time.Now().Add(48*time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	jws, _ := a.Sign(context.Background(), houseKey)
	a = a.With(a.Assigner(), jws)

	// The visitor checks the signature and the terms before it countersigns.
	if a.Verify(house, a.Signature(a.Assigner())) == nil && a.Terms().Equal(offer.Terms) {
		jws, _ = a.Sign(context.Background(), visitorKey)
		a = a.With(a.Assignee(), jws)
	}
	fmt.Printf("$%s for %s; countersigned: %t\n", a.Terms().Price, a.Terms().Fields, a.Verify(visitor, a.Signature(a.Assignee())) == nil)
	// Output: $4.50 for [age_band]; countersigned: true
}

func ExampleOffer_RDF() {
	offer := odrl.Offer{ID: "7f1c", Terms: odrl.Terms{Purpose: "research", Fields: []model.Field{model.AgeBand}, Price: 500}}
	triples, err := offer.RDF(nil)
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(string(triples)) {
		if strings.Contains(line, "target") {
			fmt.Print(line)
		}
	}
	// Output: _:b0 <http://www.w3.org/ns/odrl/2/target> <https://lake.doneinfifty.com/model/v0#age_band> .
}
