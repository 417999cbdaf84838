package decide

import (
	"slices"

	"github.com/lake-go/lake/model"
)

// Merge applies §5.3 to counters: the highest price, and the fields that all of
// them accept, in the first one's order. It reports false if no field is left.
func Merge(counters []Proposal) (Proposal, bool) {
	if len(counters) == 0 {
		return Proposal{}, false
	}
	var terms Proposal
	accepted := make(map[model.Field]int) // by how many counters, with none missed
	for i, c := range counters {
		terms.Price = max(terms.Price, c.Price)
		for _, f := range c.Fields {
			if accepted[f] == i {
				accepted[f]++
			}
		}
	}
	terms.Fields = slices.DeleteFunc(slices.Clone(counters[0].Fields), func(f model.Field) bool {
		common := accepted[f] == len(counters)
		delete(accepted, f) // so that a repeat is dropped
		return !common
	})
	if len(terms.Fields) == 0 {
		return Proposal{}, false
	}
	return terms, true
}
