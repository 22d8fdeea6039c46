package kernels

import "math/bits"

// manyNeighbours is a flag bit in a vertex's guide. It is set if the vertex has other neighbours too.
const manyNeighbours = 1 << 31

// Guide computes guides, on the host. A vertex's guide is the neighbour that a search is likely to reach
// first, which is the one with the most incoming arcs. A vertex with no neighbours is its own guide. A pull
// tries the guide first. Guides are stored in one array, so a pull that succeeds with its guide need not
// fetch the vertex's row.
type Guide struct {
	in rows
	// ranks holds the logarithm of each vertex's degree. One byte each stays in a cache, where the offsets
	// would not.
	ranks []uint8
}

// NewGuide takes the offsets of the rows that a pull reads.
func NewGuide(offsets []uint32) Guide {
	g := Guide{rows{offsets: offsets}, make([]uint8, len(offsets)-1)}
	for v := range g.ranks {
		g.ranks[v] = uint8(1 + bits.Len32(g.in.degree(uint32(v))))
	}
	return g
}

// Append adds the guides of the vertices from first to end, given their rows.
func (g Guide) Append(guides []uint32, first, end int, neighbours []uint32) []uint32 {
	for v := uint32(first); v < uint32(end); v++ {
		best, degree := uint64(v), g.in.degree(v)
		for _, u := range neighbours[:degree] {
			best = max(best, uint64(g.ranks[u])<<32|uint64(u))
		}
		neighbours = neighbours[degree:]
		if degree > 1 {
			best |= manyNeighbours
		}
		guides = append(guides, uint32(best))
	}
	return guides
}

// Hub returns the vertex of the highest rank, which is the guide of every vertex that it has an arc to.
// anchor is the lowest vertex whose guides lead to the hub within three arcs, or else the hub itself.
func (g Guide) Hub(guides []uint32) (hub, anchor uint32) {
	for v, rank := range g.ranks {
		if rank >= g.ranks[hub] {
			hub = uint32(v)
		}
	}
	for v := range uint32(len(guides)) {
		if leadsTo(hub, guides, v) {
			return hub, v
		}
	}
	return hub, hub
}

// leadsTo reports whether a vertex's guides reach the hub within three arcs.
func leadsTo(hub uint32, guides []uint32, v uint32) bool {
	first := guides[v] &^ manyNeighbours
	second := guides[first] &^ manyNeighbours
	third := guides[second] &^ manyNeighbours
	return first == hub || second == hub || third == hub
}
