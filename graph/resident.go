package graph

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/graph/internal/csr"
	"github.com/vyre-runtime/vyre/graph/internal/kernels"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Resident is a graph that has been uploaded to a runtime's read-only buffers, where it survives the loss
// of a device. Any number of goroutines can traverse it at once.
type Resident struct {
	runtime  *vyre.Runtime
	vertices *Vertices
	arcs     int64
	// layoutHash identifies the graph in the planner's history.
	layoutHash uint64

	// out holds each vertex's outgoing arcs. emptyRows is passed in place of rows that a kernel does not
	// read.
	out, emptyRows rowBuffers
	// A pull reads each vertex's incoming arcs. They are in symmetric if the graph is undirected, and
	// otherwise in reversed.
	symmetric *pullRows
	reversed  reversed
	// hub is the vertex most likely to be in the largest component, and anchor is the initial root of the
	// hub's union-find tree. See [kernels.Guide.Hub].
	hub, anchor   uint32
	typicalWeight float64
	badWeight     *diag.Error

	mu       sync.Mutex
	released bool
	// pipelines holds the kernels that have been compiled, by entry.
	pipelines map[string]*vyre.Pipeline
	// spare holds, for each algorithm, a workspace that an earlier traversal has left for reuse.
	spare map[*algorithm]*workspace
}

// rowBuffers holds compressed sparse rows in device buffers.
type rowBuffers struct {
	offsets, ends *vyre.Buffer[uint32]
	weights       *vyre.Buffer[float64]
}

// Upload copies a graph into a runtime's buffers. The copy reaches a device with the first traversal. The
// Graph is not needed afterwards.
func Upload(ctx context.Context, rt *vyre.Runtime, g *Graph) (*Resident, error) {
	if g == nil || g.file.Graph == nil {
		return nil, diag.New("the graph is unset", "make it with graph.Load, graph.Read or graph.New")
	}
	r := &Resident{
		runtime:    rt,
		vertices:   g.Vertices(),
		arcs:       int64(len(g.file.Targets)),
		layoutHash: rand.Uint64(),
		badWeight:  g.file.BadWeight,
		reversed:   reversed{lock: make(chan struct{}, 1)},
		pipelines:  map[string]*vyre.Pipeline{},
		spare:      map[*algorithm]*workspace{},
	}
	rows := g.file.Rows
	if r.badWeight != nil {
		rows.Weights = nil
	}
	r.typicalWeight = typicalWeight(rows.Weights)
	if err := r.upload(ctx, rows, g.file.Undirected); err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
}

// typicalWeight is the mean of a sample of the weights. It leaves out the heaviest, which may be huge numbers that
// stand for closed roads.
func typicalWeight(weights []float64) (mean float64) {
	const mostSamples, leftOut = 1021, 16
	sample := make([]float64, min(len(weights), mostSamples))
	for i := range sample {
		sample[i] = weights[i*len(weights)/len(sample)]
	}
	slices.Sort(sample)
	sample = sample[:len(sample)-len(sample)/leftOut]
	for _, weight := range sample {
		mean += weight / float64(len(sample))
	}
	return mean
}

func (r *Resident) upload(ctx context.Context, rows csr.Rows, undirected bool) error {
	if err := r.emptyRows.upload(ctx, r.runtime, csr.Rows{}); err != nil {
		return err
	}
	err := r.out.upload(ctx, r.runtime, rows)
	if err != nil {
		return err
	}
	guide := kernels.NewGuide(rows.Offsets)
	r.hub, r.anchor = guide.Hub(nil)
	if !undirected {
		return nil
	}
	var guides []uint32
	n := r.vertices.Len()
	if r.hasHighDegree() {
		guides = guide.Append(make([]uint32, 0, n), 0, n, rows.Targets)
		r.hub, r.anchor = guide.Hub(guides)
	}
	r.symmetric = &pullRows{rowBuffers: r.out}
	r.symmetric.guides, err = vyre.Upload(ctx, r.runtime, guides, vyre.ReadOnly())
	return err
}

// size counts the vertices and the arcs.
func (r *Resident) size() int64 { return int64(r.vertices.Len()) + r.arcs }

// hasHighDegree reports whether the graph has enough arcs for pulling to be worth its extra memory.
func (r *Resident) hasHighDegree() bool {
	const arcsPerVertex = 6
	return r.arcs >= arcsPerVertex*int64(r.vertices.Len())
}

func (b *rowBuffers) upload(ctx context.Context, rt *vyre.Runtime, rows csr.Rows) (err error) {
	if b.offsets, err = vyre.Upload(ctx, rt, rows.Offsets, vyre.ReadOnly()); err != nil {
		return err
	}
	if b.ends, err = vyre.Upload(ctx, rt, rows.Targets, vyre.ReadOnly()); err != nil {
		return err
	}
	b.weights, err = vyre.Upload(ctx, rt, rows.Weights, vyre.ReadOnly())
	return err
}

func (b *rowBuffers) release() {
	b.offsets.Release()
	b.ends.Release()
	b.weights.Release()
}

// Vertices returns the graph's vertices.
func (r *Resident) Vertices() *Vertices { return r.vertices }

// Release frees the graph's buffers and pipelines. Traversals that are under way,
// and later ones, fail with [vyre.ErrReleased]. It may be called again.
func (r *Resident) Release() {
	if r == nil {
		return
	}
	defer r.releaseSpares()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.released = true
	r.out.release()
	r.emptyRows.release()
	r.symmetric.release()
	r.reversed.rows.release()
	for _, p := range r.pipelines {
		p.Release()
	}
	clear(r.pipelines)
}

// pipeline returns a kernel's pipeline, and compiles it on first use. It holds no lock while it compiles,
// so that each caller's wait ends with its own context.
func (r *Resident) pipeline(ctx context.Context, entry string) (p *vyre.Pipeline, isNew bool, err error) {
	r.mu.Lock()
	p = r.pipelines[entry]
	r.mu.Unlock()
	if p != nil {
		return p, false, nil
	}
	if p, err = r.runtime.CompileGoFS(ctx, kernels.Source, ".", entry); err != nil {
		return nil, false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch first := r.pipelines[entry]; {
	case r.released:
		p.Release()
		return nil, false, vyre.ErrReleased
	case first != nil:
		p.Release()
		return first, false, nil
	}
	r.pipelines[entry] = p
	return p, true, nil
}

// firstStep returns the parameters of the first step of a traversal from source.
func (r *Resident) firstStep(source int) kernels.Step {
	n := r.vertices.Len()
	step := kernels.Step{
		Bound:       math.Inf(1),
		Horizon:     math.Inf(1),
		Source:      uint32(source),
		Hub:         r.hub,
		Vertices:    uint32(n),
		GradeOffset: kernels.GradeOffset(r.typicalWeight),
	}
	step.FirstArcs = 16 // In a sparse graph, a second step would cost more than it saves.
	if r.hasHighDegree() {
		step.FirstArcs = 2
	}
	// The stride estimates a vertex's lightest arc, which is how far a search advances in a step.
	if stride := r.typicalWeight / max(float64(r.arcs)/float64(n), 1); stride > 0 {
		step.Bound = stride
		step.Stride = stride
		step.BaseStride = stride
	}
	return step
}
