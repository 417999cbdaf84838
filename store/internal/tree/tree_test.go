package tree

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryVersionKeepsItsContents(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	versions, models := []*Map[int]{nil}, []map[string]int{{}}
	for i := range 500 {
		m, model, key := versions[i], maps.Clone(models[i]), fmt.Sprint(random.IntN(50))
		if random.IntN(3) == 0 {
			m = m.Without(key)
			delete(model, key)
		} else {
			m, model[key] = m.With(key, i), i
		}
		versions, models = append(versions, m), append(models, model)
	}
	for i, m := range versions {
		var keys []string
		for key := range m.From("") {
			keys = append(keys, key)
		}
		require.Equal(t, slices.Sorted(maps.Keys(models[i])), keys)
		require.Equal(t, models[i], maps.Collect(m.From("")))
	}
}

func (m *Map[V]) depth() int {
	if m == nil {
		return 0
	}
	return 1 + max(m.left.depth(), m.right.depth())
}

func TestKeysInOrderStayBalanced(t *testing.T) {
	var m *Map[int]
	for i := range 10_000 {
		m = m.With(fmt.Sprintf("%05d", i), i)
	}
	require.Less(t, m.depth(), 100)
}
