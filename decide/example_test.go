package decide_test

import (
	"fmt"
	"log"

	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
)

func Example() {
	rules, err := decide.Parse("rules.yaml", []byte(`owner: stan
negotiation: {join_collectives: true}
rules:
  - decision: join
    match: {purpose: research, ethics_approved: true}
    allow_fields: [age_band, medications]
    min_price_usd: 4
`), decide.Options{})
	if err != nil {
		log.Fatal(err)
	}

	offer := odrl.Offer{Terms: odrl.Terms{Purpose: "research", Fields: []model.Field{model.AgeBand}, Price: 250}}
	d := rules.Decide(offer, decide.Findings{EthicsApproved: true})
	fmt.Println(d)
	fmt.Println("the visitor hears:", d.Public)

	offer.Price = d.Counter.Price
	fmt.Println(rules.Decide(offer, decide.Findings{EthicsApproved: true}))
	// Output:
	// counter: rules.yaml:7: price is below 4.00
	// the visitor hears: the owner would join on other terms
	// join: rules.yaml:4: matches rule 1
}

func ExampleMerge() {
	fmt.Println(decide.Merge([]decide.Proposal{
		{Fields: []model.Field{model.AgeBand, model.Medications}, Price: 400},
		{Fields: []model.Field{model.AgeBand, model.Conditions}, Price: 550},
	}))
	// Output: {[age_band] 5.50} true
}
