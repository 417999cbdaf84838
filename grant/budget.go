package grant

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/lake-go/lake/study"
)

const (
	budgetWindow = 365 * day

	// ε is added up in whole billionths, so that a long history gathers no error.
	unitsPerEpsilon = 1e9
)

// A charge holds the ε of all releases up to and including its own, so that the
// sum over any period is one subtraction.
type charge struct{ Total int64 }

// chargeKey orders charges by time, and then by entry.
func chargeKey(at time.Time, entry int64) (key rowKey) {
	binary.BigEndian.PutUint64(key[:], uint64(at.UnixMilli())^1<<63)
	binary.BigEndian.PutUint64(key[8:], uint64(entry))
	return key
}

// chargedBefore returns the sum of the first i charges.
func (s *state) chargedBefore(i int) int64 {
	if i == 0 {
		return 0
	}
	return s.Charges.at(i - 1).Total
}

// spent returns the ε released in the 365 days before now, or after it.
func (s *state) spent(now time.Time) float64 {
	lapsed, _ := s.Charges.search(chargeKey(now.Add(-budgetWindow), math.MaxInt64))
	return float64(s.chargedBefore(s.Charges.rows())-s.chargedBefore(lapsed)) / unitsPerEpsilon
}

// A packedFragment has cell i in bit i.
type packedFragment struct {
	Cells uint8
	Bits  uint16
}

const maxCells = 1 << study.MaxPredicates

// chargeFor stores the fragment of a study's first release, and charges for it.
func (s *state) chargeFor(e *entry) {
	r := e.Release
	packed := packedFragment{Cells: uint8(len(r.Fragment))}
	for i, bit := range r.Fragment {
		packed.Bits |= uint16(bit&1) << i
	}
	s.Fragments.put(keyOf(r.Study), packed)

	key := chargeKey(e.At.Time, e.N)
	i, _ := s.Charges.search(key)
	s.Charges.put(key, charge{s.chargedBefore(i)})
	// It is the last row, unless a clock has gone back.
	for units := max(1, int64(math.Round(r.Epsilon*unitsPerEpsilon))); i < s.Charges.rows(); i++ {
		s.Charges.setAt(i, charge{s.Charges.at(i).Total + units})
	}
}

// fragment returns the one fragment of a study, or nil if none has been drawn.
func (s *state) fragment(id study.ID) (f study.Fragment) {
	packed, _ := s.Fragments.get(keyOf(id))
	for i := range packed.Cells {
		f = append(f, int(packed.Bits>>i&1))
	}
	return f
}
