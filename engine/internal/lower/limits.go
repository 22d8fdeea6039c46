package lower

import (
	"maps"
	"math/bits"
	"slices"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/optimize"
	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// exceedsLimits returns a predicate that holds if the launch is outside any of the limits. The 64-bit values
// whose limit is the same power of two are ORed together, and tested once.
func (l *lowering) exceedsLimits(limits []optimize.Limit) (predicate string) {
	add := func(t tree.Type, value string, below int64) {
		exceeded := l.compute(tree.Bool, "setp.ge."+valueSuffix(t), value, strconv.FormatInt(below, 10))
		if predicate != "" {
			exceeded = l.compute(tree.Bool, "or.pred", predicate, exceeded)
		}
		predicate = exceeded
	}
	unions := map[int64]string{}
	for _, limit := range limits {
		value := l.read(limit.Leaf)
		switch union := unions[limit.Below]; {
		case classOf(limit.Leaf.Type) == b32:
			add(tree.U32, value, limit.Below)
		case bits.OnesCount64(uint64(limit.Below)) != 1:
			add(tree.U64, value, limit.Below)
		case union == "":
			unions[limit.Below] = value
		default:
			unions[limit.Below] = l.compute(tree.U64, "or.b64", union, value)
		}
	}
	for _, below := range slices.Sorted(maps.Keys(unions)) {
		add(tree.U64, unions[below], below)
	}
	return predicate
}
