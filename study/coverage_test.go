package study_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/study"
)

// binomial returns an exact sampler, which inverts the distribution function.
func binomial(n int, p float64) func(*rand.Rand) int {
	logFactorial := func(k int) float64 { v, _ := math.Lgamma(float64(k + 1)); return v }
	cumulative, total := make([]float64, n+1), 0.0
	for k := range cumulative {
		total += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) + float64(k)*math.Log(p) + float64(n-k)*math.Log1p(-p))
		cumulative[k] = total
	}
	return func(r *rand.Rand) int {
		k, _ := slices.BinarySearch(cumulative, r.Float64()*total)
		return k
	}
}

// A population is how many houses are truly in each cell.
type population []int

func (p population) count(cells ...int) (n float64) {
	for _, cell := range cells {
		n += float64(p[cell])
	}
	return n
}

// simulate runs studies with seeded noise. It draws each cell's sum at once,
// with the chances that §7 gives, worked out here afresh.
func (p population) simulate(t *testing.T, epsilon float64, studies int, see func(*study.Table)) {
	keep := math.Exp(epsilon/2) / (1 + math.Exp(epsilon/2))
	houses := int(p.count(0, 1, 2, 3, 4, 5, 6, 7))
	var inside, outside []func(*rand.Rand) int
	for _, n := range p {
		inside, outside = append(inside, binomial(n, keep)), append(outside, binomial(houses-n, 1-keep))
	}
	s, r, sums := heart(t, epsilon), rand.New(rand.NewPCG(1, 2)), make([]int, len(p))
	for range studies {
		for i := range sums {
			sums[i] = inside[i](r) + outside[i](r)
		}
		see(study.TableOf(s, houses, sums))
	}
}

func TestEstimatesAreUnbiasedAndIntervalsCoverTheTruth(t *testing.T) {
	const studies = 5000
	truth := population{400, 250, 150, 100, 60, 30, 10, 0}
	for _, epsilon := range []float64{1, 2, 4} {
		var mean, covered [8]float64
		truth.simulate(t, epsilon, studies, func(table *study.Table) {
			for i, c := range table.Cells() {
				mean[i] += c.Estimate / studies
				if c.Low <= truth.count(i) && truth.count(i) <= c.High {
					covered[i] += 100.0 / studies
				}
			}
		})
		t.Logf("ε = %v: coverage %.1f", epsilon, covered)
		for i := range truth {
			require.InDelta(t, truth[i], mean[i], 2*heart(t, epsilon).Margin(1000)/math.Sqrt(studies), "ε = %v, cell %d", epsilon, i)
			require.InDelta(t, 95, covered[i], 2, "ε = %v, cell %d", epsilon, i)
		}
	}
}

type question func(*study.Table) (study.Figure, error)

func total(g study.Group) question {
	return func(t *study.Table) (study.Figure, error) { return t.Total(g) }
}

func rate(within study.Group) question {
	return func(t *study.Table) (study.Figure, error) { return t.Rate(study.Yes(2), within) }
}

func difference(a, b study.Group) question {
	return func(t *study.Table) (study.Figure, error) { return t.Difference(study.Yes(2), a, b) }
}

func TestTotalsRatesAndDifferencesCoverTheTruth(t *testing.T) {
	const studies = 4000
	for _, p := range []population{
		{2250, 1500, 2000, 2125, 250, 1000, 500, 375}, // four groups, each a quarter
		{2500, 2475, 1250, 25, 0, 25, 1250, 2475},     // the same, with rates near 0 and 1
	} {
		onDrug, offDrug := p.count(7)/p.count(3, 7), p.count(5)/p.count(1, 5)
		older, everyone := p.count(5, 7)/p.count(1, 3, 5, 7), p.count(4, 5, 6, 7)/10_000
		for name, c := range map[string]struct {
			ask   question
			truth float64
		}{
			"total":                  {total(study.Yes(0, 1)), p.count(3, 7)},
			"rate in a quarter":      {rate(study.Yes(0, 1)), onDrug},
			"rate in a half":         {rate(study.Yes(0)), older},
			"rate in everyone":       {rate(study.Group{}), everyone},
			"difference of quarters": {difference(study.Yes(0, 1), study.Yes(0).And(study.No(1))), onDrug - offDrug},
			"overlapping difference": {difference(study.Yes(0, 1), study.Yes(0)), onDrug - older},
		} {
			covered := 0.0
			p.simulate(t, 2, studies, func(table *study.Table) {
				f, err := c.ask(table)
				if err != nil {
					t.Fatal(err)
				}
				if f.Low <= c.truth && c.truth <= f.High {
					covered += 100.0 / studies
				}
			})
			t.Logf("%s: coverage %.1f", name, covered)
			require.InDelta(t, 95.5, covered, 2.5, name)
		}
	}
}

func TestHousesNeededIsWhereTheNoiseStopsSwampingAFigure(t *testing.T) {
	// expected is the table that these shares give on average.
	expected := func(houses int) *study.Table {
		q, sums := 1/(1+math.E), make([]int, 8)
		for i, share := range []float64{0.225, 0.15, 0.2, 0.2125, 0.025, 0.1, 0.05, 0.0375} {
			sums[i] = int(math.Round(float64(houses) * (q + share*(1-2*q))))
		}
		return study.TableOf(heart(t, 2), houses, sums)
	}
	for i, ask := range []question{total(study.Yes(0, 1, 2)), rate(study.Yes(0, 1)), difference(study.Yes(0), study.No(0))} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			at := func(houses int) study.Figure {
				f, err := ask(expected(houses))
				require.NoError(t, err)
				return f
			}
			small := at(1000)
			require.True(t, small.Swamped)
			require.True(t, at(small.HousesNeeded*8/10).Swamped)
			enough := at(small.HousesNeeded * 12 / 10)
			require.False(t, enough.Swamped)
			require.Zero(t, enough.HousesNeeded)
		})
	}
}
