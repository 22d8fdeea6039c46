// Package csr holds a graph in compressed sparse row (CSR) form, and builds one from a stream of edges in
// linear time.
package csr

import "slices"

// The limits on a graph's size. Both leave room for a kernel's 32-bit counters to overshoot.
const (
	MaxVertices = 2_000_000_000
	MaxArcs     = 4_000_000_000
)

// Rows lists the arcs of each vertex: those of v are Offsets[v] to Offsets[v+1].
type Rows struct {
	Offsets, Targets []uint32
	// Weights is empty if every arc weighs 1.
	Weights []float64
}

// Graph numbers its vertices from 0, in the order of their ids.
type Graph struct {
	Rows
	IDs IDs
	// Edges counts what was added. An undirected edge is two arcs, unless it is a loop.
	Edges      int64
	Undirected bool
}

// Bytes returns the size of the arrays.
func (r Rows) Bytes() int64 {
	return 4*int64(len(r.Offsets)+len(r.Targets)) + 8*int64(len(r.Weights))
}

// rowSorter is a counting sort of arcs by their source: call count for each arc, then reserve, and then claim for
// each. It keeps v's cursor in Offsets[v+1], which ends up as the start of the next row.
type rowSorter struct{ Rows }

func newRowSorter(vertices int) *rowSorter {
	return &rowSorter{Rows{Offsets: make([]uint32, vertices+2)}}
}

func (f *rowSorter) count(from uint32) { f.Offsets[from+2]++ }

func (f *rowSorter) reserve(weighted bool) {
	var arcs uint32
	for i, degree := range f.Offsets {
		arcs += degree
		f.Offsets[i] = arcs
	}
	f.Targets = make([]uint32, arcs)
	if weighted {
		f.Weights = make([]float64, arcs)
	}
}

func (f *rowSorter) claim(from uint32) (arc uint32) {
	f.Offsets[from+1]++
	return f.Offsets[from+1] - 1
}

func (f *rowSorter) rows() Rows {
	f.Offsets = slices.Clip(f.Offsets[:len(f.Offsets)-1])
	return f.Rows
}
