package federation

import (
	"math"

	"github.com/lake-go/lake/internal/strict"
)

// Counters are a node's public totals. All but Houses rest on participants'
// own reports. In JSON they are as the node's /state has them.
type Counters struct {
	Houses         int64
	Agents         int64 // listed cards of neither houses nor nodes, and unlisted domains that knocked
	Conversations  int64 // knocks by visitors
	SettledCents   int64
	AttacksBlocked int64
	RecordsMoved   int64 // records that left a pod (§7); it should be zero
}

type wireCounters struct {
	Houses         int64   `json:"houses"`
	Agents         int64   `json:"agents"`
	Conversations  int64   `json:"conversations"`
	ValueSettled   float64 `json:"valueSettled"`
	AttacksBlocked int64   `json:"attacksBlocked"`
	RecordsMoved   int64   `json:"recordsMoved"`
}

// MarshalJSON writes the counters, with money in dollars.
func (c Counters) MarshalJSON() ([]byte, error) {
	return strict.Marshal(wireCounters{c.Houses, c.Agents, c.Conversations, float64(c.SettledCents) / 100, c.AttacksBlocked, c.RecordsMoved})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (c *Counters) UnmarshalJSON(data []byte) error {
	var w wireCounters
	if err := strict.Unmarshal(data, &w); err != nil {
		return err
	}
	cents := min(max(math.Round(w.ValueSettled*100), 0), maxTotal)
	*c = Counters{w.Houses, w.Agents, w.Conversations, int64(cents), w.AttacksBlocked, w.RecordsMoved}
	return nil
}

// maxTotal is where a counter stops: well inside what a JSON number holds exactly.
const maxTotal = 1e14

func raise(total *int64, by int64) { *total = min(*total+by, maxTotal) }
