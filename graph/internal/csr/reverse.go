package csr

import (
	"slices"
	"sort"
)

// Reverser reverses a graph's arcs a slab at a time, so that it never holds all the forward rows, nor all the
// reversed ones.
type Reverser struct {
	// Offsets has the start of each reversed row.
	Offsets []uint32

	forward []uint32
	fetch   Fetch
	piece   Rows
}

// Fetch reads the forward arcs from index first on. It fills targets, and weights unless that is empty.
type Fetch func(first int, targets []uint32, weights []float64) error

// Slab is the reversed rows of the vertices from First to End.
type Slab struct {
	First, End int
	Sources    []uint32
	Weights    []float64
}

const pieceArcs = 1 << 16

// NewReverser counts the arcs into each vertex.
func NewReverser(offsets []uint32, fetch Fetch) (*Reverser, error) {
	r := &Reverser{Offsets: make([]uint32, len(offsets)), forward: offsets, fetch: fetch}
	err := r.scan(false, func(_ int, piece Rows) {
		for _, to := range piece.Targets {
			r.Offsets[to+1]++
		}
	})
	for v := 1; v < len(offsets); v++ {
		r.Offsets[v] += r.Offsets[v-1]
	}
	return r, err
}

func (r *Reverser) arcs() int { return int(r.forward[len(r.forward)-1]) }

func (r *Reverser) scan(weighted bool, visit func(first int, piece Rows)) error {
	for first := 0; first < r.arcs(); first += pieceArcs {
		size := min(pieceArcs, r.arcs()-first)
		r.piece = Rows{Targets: resized(r.piece.Targets, size), Weights: r.piece.Weights[:0]}
		if weighted {
			r.piece.Weights = resized(r.piece.Weights, size)
		}
		if err := r.fetch(first, r.piece.Targets, r.piece.Weights); err != nil {
			return err
		}
		visit(first, r.piece)
	}
	return nil
}

func resized[E any](s []E, size int) []E { return slices.Grow(s[:0], size)[:size] }

// Slabs calls emit with the reversed rows, a slab at a time and in order. Each slab has about an eighth of
// the arcs, and takes one pass over all of them. A slab is valid only until emit returns.
func (r *Reverser) Slabs(weighted bool, emit func(Slab) error) error {
	const passes = 8
	var s Slab
	var cursors []uint32
	vertices := len(r.Offsets) - 1
	room := max(r.arcs()/passes, pieceArcs)
	for s.End < vertices {
		base := r.Offsets[s.End]
		fit := sort.Search(vertices-s.End, func(i int) bool { return int(r.Offsets[s.End+i+1]-base) > room })
		s.First, s.End = s.End, s.End+max(fit, 1)
		size := int(r.Offsets[s.End] - base)
		s.Sources = resized(s.Sources, max(size, room))[:size]
		if weighted {
			s.Weights = resized(s.Weights, max(size, room))[:size]
		}
		cursors = append(cursors[:0], r.Offsets[s.First:s.End]...)
		if err := r.fill(s, cursors, weighted); err != nil {
			return err
		}
		if err := emit(s); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reverser) fill(s Slab, cursors []uint32, weighted bool) error {
	from := uint32(0)
	base := r.Offsets[s.First]
	wanted := make([]uint32, min(pieceArcs, r.arcs())+1)
	return r.scan(weighted, func(first int, piece Rows) {
		// This keeps the arcs that lead into the slab. It has no branch, since none could be predicted.
		count := uint64(0)
		for i, to := range piece.Targets {
			wanted[count] = uint32(i)
			count += (uint64(to-uint32(s.First)) - uint64(len(cursors))) >> 63
		}
		for _, i := range wanted[:count] {
			for r.forward[from+1] <= uint32(first)+i {
				from++
			}
			cursor := &cursors[int(piece.Targets[i])-s.First]
			s.Sources[*cursor-base] = from
			if weighted {
				s.Weights[*cursor-base] = piece.Weights[i]
			}
			*cursor++
		}
	})
}
