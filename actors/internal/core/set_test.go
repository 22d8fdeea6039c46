package core

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestASetAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var s set[int]
	model := map[int]bool{}
	for step := range 5000 {
		switch n := random.IntN(3 * smallSet); {
		case random.IntN(100) == 0:
			s.empty()
			clear(model)
		case random.IntN(2) == 0:
			s.add(n)
			model[n] = true
		default:
			s.remove(n)
			delete(model, n)
		}
		n := random.IntN(3 * smallSet)
		if s.has(n) != model[n] || !slices.Equal(slices.Sorted(slices.Values(s.members)), slices.Sorted(maps.Keys(model))) {
			t.Fatalf("step %d: the set has %v, and the map %v", step, s.members, model)
		}
	}
}
