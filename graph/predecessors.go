package graph

import (
	"context"
	"math"
	"slices"
	"sort"
)

// WithPredecessors makes a search or shortest paths fill in the result's Predecessors.
// That takes one more pass over the edges, on the host.
func WithPredecessors() TraversalOption {
	return func(o *traversalOptions) { o.wantsPredecessors = true }
}

// Predecessors holds, for each vertex, the index of the vertex before it on a shortest path. The source is
// its own predecessor, and a vertex that was not reached has -1.
type Predecessors []int32

// PathTo returns the indices of the vertices from the source to the one at an index.
// It returns nil if there is no path, or no such vertex.
func (p Predecessors) PathTo(index int) []int {
	var path []int
	for index >= 0 && index < len(p) && len(path) < len(p) {
		path = append(path, index)
		before := int(p[index])
		if before == index {
			slices.Reverse(path)
			return path
		}
		index = before
	}
	return nil
}

// findPredecessors derives the predecessors from the distances, so that they too are the same under every topology.
// An arc is on a shortest path if it is tight: its weight equals the difference between the distances of its ends.
func (r *Resident) findPredecessors(ctx context.Context, source int32, weighted bool, distance func(vertex uint32) float64) (Predecessors, error) {
	p := Predecessors(slices.Repeat([]int32{-1}, r.vertices.Len()))
	p[source] = source
	// Tight arcs between vertices at equal distances can form cycles, so they are handled last.
	var level []arc
	err := r.eachArc(ctx, weighted, func(a arc, weight float64) {
		if p[a.to] >= 0 {
			return
		}
		near, far := distance(a.from), distance(a.to)
		switch {
		case near+weight != far || math.IsInf(far, 1):
		case near < far:
			p[a.to] = int32(a.from)
		default:
			level = append(level, a)
		}
	})
	if err != nil {
		return nil, err
	}
	p.assignAlong(level)
	return p, nil
}

type arc struct{ from, to uint32 }

// assignAlong gives predecessors to further vertices, by a breadth-first search along arcs from the
// vertices that already have one. arcs must be sorted by their source.
func (p Predecessors) assignAlong(arcs []arc) {
	var queue []uint32
	for i, a := range arcs {
		if p[a.from] >= 0 && (i == 0 || arcs[i-1].from != a.from) {
			queue = append(queue, a.from)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		first := sort.Search(len(arcs), func(i int) bool { return arcs[i].from >= from })
		for i := first; i < len(arcs) && arcs[i].from == from; i++ {
			if to := arcs[i].to; p[to] < 0 {
				p[to] = int32(from)
				queue = append(queue, to)
			}
		}
	}
}

// eachArc reads the rows back a piece at a time, and visits their arcs in order.
func (r *Resident) eachArc(ctx context.Context, weighted bool, visit func(a arc, weight float64)) error {
	offsets := make([]uint32, r.out.offsets.Len())
	if err := inChunks(ctx, r.out.offsets.Read, 0, offsets); err != nil {
		return err
	}
	room := int(min(r.arcs, copyChunk))
	targets := make([]uint32, room)
	weights := slices.Repeat([]float64{1}, room)
	from := uint32(0)
	for first := 0; first < int(r.arcs); first += room {
		size := min(room, int(r.arcs)-first)
		if err := r.out.ends.Read(ctx, first, targets[:size]); err != nil {
			return err
		}
		if weighted && r.out.weights.Len() > 0 {
			if err := r.out.weights.Read(ctx, first, weights[:size]); err != nil {
				return err
			}
		}
		for i, to := range targets[:size] {
			for int(offsets[from+1]) <= first+i {
				from++
			}
			visit(arc{from, to}, weights[i])
		}
	}
	return nil
}
