package study_test

import (
	"fmt"
	"log"

	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/study"
)

func Example() {
	s, err := study.New("Do over-60s on drug X get readmitted less?", 2,
		study.AgeAtLeast(60), study.HasCode(model.Medications, "drug-x"), study.Present(model.Readmissions))
	if err != nil {
		log.Fatal(err)
	}

	// In a house.
	for _, line := range s.Describe(nil) {
		fmt.Println("asks", line)
	}
	claims := []model.Claim{{Field: model.AgeBand, Value: "70-79"}}
	fmt.Println("stays at home:", s.Label(s.Cell(claims)))
	fragment, err := s.Answer(claims)
	if err != nil {
		log.Fatal(err)
	}

	// At the visitor.
	table := study.NewTable(s)
	if err := table.Add(fragment); err != nil {
		log.Fatal(err)
	}
	fmt.Println(table.Houses(), "house,", len(table.Cells()), "cells")
	// Output:
	// asks whether you are aged 60 or over
	// asks whether your records have the code "drug-x" under medications
	// asks whether your records have anything under hospital readmissions
	// stays at home: aged 60 or over · not prescribed drug-x · not readmitted
	// 1 house, 8 cells
}

func ExampleStudy_HousesFor() {
	s, _ := study.New("How many are over 60?", 2, study.AgeAtLeast(60))
	houses, _ := s.HousesFor(0.05)
	fmt.Printf("%d houses give each cell ±%.0f\n", houses, s.Margin(houses))
	// Output: 1415 houses give each cell ±71
}

func ExampleTable_Difference() {
	const over60, onDrug, readmitted = 0, 1, 2
	s, _ := study.New("Do over-60s on drug X get readmitted less?", 2,
		study.AgeAtLeast(60), study.HasCode(model.Medications, "drug-x"), study.Present(model.Readmissions))

	// Stand-ins for 10,000 houses' fragments, which have this many 1s in each cell.
	ones := []int{3729, 3383, 3614, 3671, 2805, 3152, 2920, 2863}
	table := study.NewTable(s)
	for house := range 10_000 {
		fragment := make(study.Fragment, s.NumCells())
		for cell := range fragment {
			if house < ones[cell] {
				fragment[cell] = 1
			}
		}
		if err := table.Add(fragment); err != nil {
			log.Fatal(err)
		}
	}

	treated, untreated := study.Yes(over60, onDrug), study.Yes(over60).And(study.No(onDrug))
	total, _ := table.Total(treated)
	rate, _ := table.Rate(study.Yes(readmitted), treated)
	effect, _ := table.Difference(study.Yes(readmitted), treated, untreated)
	fmt.Println("treated:", total)
	fmt.Println("of whom readmitted:", rate)
	fmt.Println("against the untreated:", effect)
	// Output:
	// treated: 2500 (95% interval 2234 to 2766)
	// of whom readmitted: 0.150 (95% interval 0.081 to 0.212)
	// against the untreated: -0.250 (95% interval -0.334 to -0.165)
}
