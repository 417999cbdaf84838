package visitor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lake-go/lake/laketest"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/visitor"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleVisitor_Run() {
	ctx := context.Background()
	lake, err := laketest.Start(ctx, laketest.Config{Houses: 10})
	check(err)
	defer lake.Close()

	s, err := study.New("Are over-60s readmitted more?", 2, study.AgeAtLeast(60), study.Present(model.Readmissions))
	check(err)
	// In a sandbox, this signs the certificate, the approval and the mandate.
	mission, err := lake.Mission(ctx, s, odrl.Terms{Purpose: "research", Price: 250})
	check(err)

	v := lake.Visitor()
	plan, err := v.Plan(ctx, mission)
	check(err)
	fmt.Printf("%d houses would cost $%s, for ±%.0f in each cell\n", plan.Houses, plan.Cost, plan.Margin)

	result, err := v.Run(ctx, mission)
	check(err)
	fmt.Printf("%d answered, and were paid $%s\n", result.Count(visitor.Answered), result.Paid)

	bundle, err := v.Evidence(ctx, s)
	check(err)
	audit, err := visitor.CheckEvidence(ctx, bundle)
	check(err)
	fmt.Println(audit.Agreements, "agreements and", audit.Payments, "receipts hold")
	// Output:
	// 10 houses would cost $25.00, for ±6 in each cell
	// 10 answered, and were paid $25.00
	// 10 agreements and 10 receipts hold
}
