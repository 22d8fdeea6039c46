package csr

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// Builder collects edges and builds a [Graph] from them. Set its fields before adding the first edge.
type Builder struct {
	Undirected, Weighted bool
	// Unsigned becomes [IDs.Unsigned]. It may be set at any time before Finish.
	Unsigned bool
	// MaxBytes bounds [Rows.Bytes].
	MaxBytes int64

	// declared is the number of vertices that Declare was given, or 0. Their ids are 1 to that number.
	declared int
	edges    int64
	chunks   []chunk
	// At first the chunks hold the ids themselves, and highest is the greatest of them. Once an id needs
	// more than 32 bits, idTable is set, and the chunks hold the numbers that it gives the ids.
	highest uint32
	idTable *idTable
	// pendingIDs are the ids of the last chunk's last few ends, which wait to be numbered in a batch.
	pendingIDs []int64
	// twoWay has a bit for each edge that MarkUndirected has marked, and marked counts those.
	twoWay []uint64
	marked int64
}

// chunk is a run of edges. The builder grows by adding a chunk, so edges are never copied.
type chunk struct {
	ends    []uint32 // from, to, from, to, …
	weights []float64
}

// Declare sets the vertices to be 1 to vertices, and refuses a size that is over a limit. It allocates
// nothing.
func (b *Builder) Declare(vertices, edges uint64) *diag.Error {
	// Limit the vertices too. They cost memory, although they take no room in a file.
	const freeVertices, verticesPerEdge = 1 << 25, 16
	if err := b.checkSize(vertices, edges); err != nil {
		return err
	}
	if vertices > max(freeVertices, verticesPerEdge*edges) {
		return diag.New(fmt.Sprintf("%d vertices are too many for %d edges: nearly all would have none", vertices, edges),
			"correct the size, or write the graph as an edge list, whose ids can have gaps")
	}
	b.declared = int(vertices)
	return nil
}

func (b *Builder) checkSize(vertices, edges uint64) *diag.Error {
	arcs := min(edges, MaxArcs+1)
	arcBytes := uint64(4)
	if b.Undirected {
		arcs *= 2
	}
	if b.Weighted {
		arcBytes += 8
	}
	size := fmt.Sprintf("a graph of %d vertices and %d edges", vertices, edges)
	if vertices == 0 {
		size = fmt.Sprintf("a graph of %d edges", edges)
	}
	if vertices > MaxVertices || arcs > MaxArcs {
		return diag.New(fmt.Sprintf("%s is too large: the limits are %d vertices and %d arcs", size, MaxVertices, uint64(MaxArcs)),
			"correct the size if it is wrong, or use a part of the graph")
	}
	if bytes := 4*vertices + arcBytes*arcs; bytes > uint64(b.MaxBytes) {
		return diag.New(fmt.Sprintf("%s is too large: its rows need %d bytes, and the limit is %d", size, bytes, b.MaxBytes),
			"correct the size if it is wrong, use a machine with more memory, or raise the limit (--max-bytes, or Options.MaxBytes)")
	}
	return nil
}

// Edges returns how many edges have been added.
func (b *Builder) Edges() int64 { return b.edges }

// Add takes one edge. After Declare, its ends must be among the vertices.
func (b *Builder) Add(from, to int64, weight float64) *diag.Error {
	if last := len(b.chunks) - 1; last < 0 || len(b.chunks[last].ends) == cap(b.chunks[last].ends) {
		if err := b.grow(); err != nil {
			return err
		}
	}
	if b.idTable == nil && uint64(from|to) > math.MaxUint32 {
		b.useIDTable()
	}
	c := &b.chunks[len(b.chunks)-1]
	if b.idTable != nil {
		c.ends = append(c.ends, 0, 0)
		b.pendingIDs = append(b.pendingIDs, from, to)
		if len(b.pendingIDs) == lookupBatch {
			b.numberPending()
		}
	} else {
		c.ends = append(c.ends, uint32(from), uint32(to))
		b.highest = max(b.highest, uint32(from), uint32(to))
	}
	b.edges++
	if b.Weighted {
		c.weights = append(c.weights, weight)
	}
	return nil
}

// Ends yields the ids at both ends of each edge so far.
func (b *Builder) Ends() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		b.numberPending()
		for _, c := range b.chunks {
			for _, end := range c.ends {
				id := int64(end)
				if b.idTable != nil {
					id = b.idTable.ids[end]
				}
				if !yield(id) {
					return
				}
			}
		}
	}
}

// MarkUndirected makes the last edge lead both ways.
func (b *Builder) MarkUndirected() {
	edge := b.edges - 1
	for int64(len(b.twoWay)) <= edge/64 {
		b.twoWay = append(b.twoWay, 0)
	}
	b.twoWay[edge/64] |= 1 << (edge % 64)
	b.marked++
}

// mirrorMarked adds the reverse of each edge that is marked as undirected, and returns how many it added.
func (b *Builder) mirrorMarked() (added int64) {
	if b.marked == 0 || b.Undirected {
		return 0
	}
	if b.marked == b.edges {
		b.Undirected = true
		return 0
	}
	var back chunk
	edge := 0
	for _, c := range b.chunks {
		for i := 0; i < len(c.ends); i += 2 {
			isMarked := edge/64 < len(b.twoWay) && b.twoWay[edge/64]>>(edge%64)&1 != 0
			edge++
			if !isMarked || c.ends[i] == c.ends[i+1] {
				continue
			}
			back.ends = append(back.ends, c.ends[i+1], c.ends[i])
			if b.Weighted {
				back.weights = append(back.weights, c.weights[i/2])
			}
		}
	}
	b.chunks = append(b.chunks, back)
	return int64(len(back.ends) / 2)
}

func (b *Builder) grow() *diag.Error {
	const smallest, largest = 1 << 8, 1 << 17
	vertices := b.declared
	b.numberPending()
	if b.idTable != nil {
		vertices = len(b.idTable.ids)
	}
	if err := b.checkSize(uint64(vertices), uint64(b.edges+1)); err != nil {
		return err
	}
	edges := min(max(b.edges, smallest), largest)
	c := chunk{ends: make([]uint32, 0, 2*edges)}
	if b.Weighted {
		c.weights = make([]float64, 0, edges)
	}
	b.chunks = append(b.chunks, c)
	return nil
}

func (b *Builder) numberPending() {
	if len(b.pendingIDs) > 0 {
		ends := b.chunks[len(b.chunks)-1].ends
		b.idTable.numberAll(b.pendingIDs, ends[len(ends)-len(b.pendingIDs):])
		b.pendingIDs = b.pendingIDs[:0]
	}
}

func (b *Builder) useIDTable() {
	b.idTable = newIDTable()
	ids := make([]int64, 0, lookupBatch)
	for _, c := range b.chunks {
		for ends := range slices.Chunk(c.ends, lookupBatch) {
			for _, id := range ends {
				ids = append(ids, int64(id))
			}
			b.idTable.numberAll(ids, ends)
			ids = ids[:0]
		}
	}
}

// Renumber replaces the id at each end of each edge so far. All must fit 32 bits, and
// none may be above the highest that was added.
func (b *Builder) Renumber(number func(uint32) uint32) {
	for _, c := range b.chunks {
		for i, end := range c.ends {
			c.ends[i] = number(end)
		}
	}
}

// numberVertices replaces the id at each end of each edge with its vertex.
func (b *Builder) numberVertices() IDs {
	// Use a bitset if it is small compared with the edges.
	const idsPerEdge, anyIDs = 16, 1 << 16
	ids := IDs{Unsigned: b.Unsigned}
	switch {
	case b.declared > 0:
		ids.count = b.declared
		ids.first = ids.key(1)
		b.Renumber(func(id uint32) uint32 { return id - 1 })
	case b.idTable == nil && int64(b.highest) < anyIDs+idsPerEdge*b.edges:
		seen := newIDBitset(b.highest)
		for _, c := range b.chunks {
			for _, id := range c.ends {
				seen.add(id)
			}
		}
		seen.rank(&ids)
		b.Renumber(seen.vertex)
	default:
		b.numberPending()
		if b.idTable == nil {
			b.useIDTable()
		}
		vertices := b.idTable.rank(&ids)
		b.idTable = nil
		b.Renumber(func(number uint32) uint32 { return vertices[number] })
	}
	return ids
}

// Finish returns the graph. Each row keeps the order in which its edges were added. The builder cannot be used
// afterwards.
func (b *Builder) Finish(ctx context.Context) (*Graph, error) {
	if b.edges == 0 && b.declared == 0 {
		return nil, diag.New("the graph has no edges", "give at least one, as the ids of its two vertices")
	}
	ids := b.numberVertices()
	mirrored := b.mirrorMarked()
	g := &Graph{IDs: ids, Edges: b.edges, Undirected: b.Undirected}
	if err := b.checkSize(uint64(g.IDs.Len()), uint64(b.edges+mirrored)); err != nil {
		return nil, err
	}
	f := newRowSorter(g.IDs.Len())
	for _, c := range b.chunks {
		for i := 0; i < len(c.ends); i += 2 {
			from, to := c.ends[i], c.ends[i+1]
			f.count(from)
			if b.Undirected && from != to {
				f.count(to)
			}
		}
	}
	f.reserve(b.Weighted)
	for i, c := range b.chunks {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		b.place(f, c)
		b.chunks[i] = chunk{}
	}
	g.Rows = f.rows()
	return g, nil
}

// place stores a chunk's edges in the rows. It takes a few edges at a time, and claims the positions of all
// their arcs before it fills any. The cache misses of each loop then overlap, which keeps the time linear.
func (b *Builder) place(f *rowSorter, c chunk) {
	var arcs [1024]uint32
	for first := 0; first < len(c.ends); first += len(arcs) {
		ends := c.ends[first:min(first+len(arcs), len(c.ends))]
		for i := 0; i < len(ends); i += 2 {
			arcs[i] = f.claim(ends[i])
			arcs[i+1] = arcs[i]
			if b.Undirected && ends[i] != ends[i+1] {
				arcs[i+1] = f.claim(ends[i+1])
			}
		}
		for i := 0; i < len(ends); i += 2 {
			// If the edge has only one arc, both stores go to the same place, and the second wins.
			f.Targets[arcs[i+1]], f.Targets[arcs[i]] = ends[i], ends[i+1]
		}
		for i := 0; i < len(ends) && b.Weighted; i++ {
			f.Weights[arcs[i]] = c.weights[(first+i)/2]
		}
	}
}
