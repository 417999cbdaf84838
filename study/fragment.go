package study

import (
	"fmt"
	"slices"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/model"
)

// A Fragment is one house's randomised answer: a 0 or a 1 for each cell.
type Fragment []int

// Cell returns the true cell of the owner of claims, which must never leave the
// house. The caller passes only claims that are verified, granted, and of the
// study's tier or a higher one.
func (s *Study) Cell(claims []model.Claim) int {
	cell := 0
	for i, p := range s.predicates {
		if slices.ContainsFunc(claims, p.holds) {
			cell |= 1 << i
		}
	}
	return cell
}

// Answer hides [Study.Cell] in fresh noise. Call it once for an owner and a
// study, and store the result before sending it: several draws average out to
// the truth.
func (s *Study) Answer(claims []model.Claim) (Fragment, error) {
	if s == nil || s.canonical == nil {
		return nil, errEmpty
	}
	return s.noise.Perturb(s.Cell(claims), s.NumCells())
}

// UnmarshalJSON reads an array of whole numbers, and never takes a null in it
// for a 0. [Table.Add] checks the length and the values.
func (f *Fragment) UnmarshalJSON(data []byte) error {
	var numbers []*int
	if err := strict.Unmarshal(data, &numbers); err != nil {
		return err
	}
	var fragment Fragment
	for i, n := range numbers {
		if n == nil {
			return fmt.Errorf("the fragment has null for cell %d", i)
		}
		fragment = append(fragment, *n)
	}
	*f = fragment
	return nil
}
