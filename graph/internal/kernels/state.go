// Package kernels is the device's side of a traversal. It is compiled from its source, once for each algorithm.
//
// A traversal is a series of steps. Each takes the frontier, which is the set of active vertices, and
// produces the next. An arc is one direction of an edge, and a hub is a vertex of very high degree. An
// algorithm says what a step does to a vertex and to an arc, and a topology says which threads do it. A
// push goes from the active vertices along their arcs. A pull has every vertex look for active neighbours.
//
// Within a step, a plain load may race with another thread's store. Every such value changes in one
// direction only, so a stale one costs work and never changes a result. Whatever must happen exactly once
// is decided by an atomic. Two steps are always separated by the end of a launch, or by a grid-wide
// barrier.
//
// A search takes one step for each level. A pull first tries the neighbour with the most arcs, and stops at the first
// active one. Towards the end it visits only the vertices that are left.
//
// Shortest paths relax distances in float64. As in delta-stepping, a push defers the vertices beyond a
// moving bound, which moves slowly among hubs. A one-byte summary of each vertex's distance rules out most
// arcs without reading the distance itself. On a CPU, in an undirected graph, hubs do not push to far
// vertices. Those vertices pull their distances afterwards, in one sweep.
//
// Components use union-find. One step joins a few arcs of each vertex, and the next joins the rest. In an undirected
// graph of high degree, a vertex that is already joined to the largest hub skips its arcs.
//
// The host gives the planner two figures. The density is the frontier's share of the remaining work,
// counted in vertices and arcs. In a search, one pushed arc counts as eight that are left to a pull, since
// a pull skips most. A large step of shortest paths or components, or a large push of a search, reports a
// density in the range of the hybrid topology. The fusion pressure is 1 while the frontier has at most
// 16,384 vertices and arcs for each compute unit, and a fused launch returns when the frontier reaches
// twice that.
package kernels

const (
	// BlockThreads is the size of a block. [Fused] can also run in blocks of one warp.
	BlockThreads = 256

	wordBits = 32
)

// rows holds a graph's arcs in compressed sparse row form. The arcs of v are offsets[v] up to offsets[v+1],
// and ends holds the vertex at the other end of each.
type rows struct {
	offsets, ends []uint32
	// weights is empty if every arc weighs 1.
	weights []float64
}

func (r rows) arcs(v uint32) (first, end uint32) { return r.offsets[v], r.offsets[v+1] }

func (r rows) degree(v uint32) uint32 { return r.offsets[v+1] - r.offsets[v] }

// state is what every algorithm works on.
type state struct {
	Step
	memory
}

// memory is the graph and the workspace of a traversal.
type memory struct {
	out, in rows
	// guides is empty, or has each vertex's [Guide].
	guides []uint32
	// These have an element for each vertex, if the algorithm uses them. Each algorithm says what its marks
	// mean. touched holds a grade for shortest paths, and a flag for the other algorithms.
	marks     []uint32
	touched   []uint8
	distances []uint64
	// queues and bitsets each hold the current frontier and the next, side by side. A third bitset, of the
	// reached vertices, follows them.
	queues, bitsets []uint32
}

// queueAt is where the queue of a step starts.
func (s *state) queueAt(step uint32) uint32 { return step % 2 * s.Vertices }

// bitsetAt is where the bitset of a step starts.
func (s *state) bitsetAt(step uint32) uint32 { return step % 2 * s.words() }

// reachedAt is where the bitset of the reached vertices starts.
func (s *state) reachedAt() uint32 { return 2 * s.words() }

func (s *state) words() uint32 { return (s.Vertices + wordBits - 1) / wordBits }

// frontierBit returns 1 if v is in the current frontier's bitset, and otherwise 0.
func (s *state) frontierBit(v uint32) uint32 {
	return s.bitsets[s.bitsetAt(s.Number)+v/wordBits] >> (v % wordBits) & 1
}

func (s *state) inFrontier(v uint32) bool { return s.frontierBit(v) != 0 }

// task is the arcs that an active vertex has to push along.
type task struct {
	first, end uint32
	// value is what the algorithm carries from the vertex to each arc.
	value uint64
}

// These are the values of the parameters named exclusive and enqueue.
const (
	andEnqueue = true  // the caller puts each activated vertex in the next queue, exactly once
	markOnly   = false // activated vertices are only marked, and not queued
)

// traits is what the topologies need to know about an algorithm.
type traits struct {
	// tracksReached means that sweeps also keep a bitset of every vertex reached so far.
	tracksReached bool
	hasDistances  bool
}

// algorithm is what a traversal does to a vertex and to an arc. Every topology marks the vertices that it
// activates, so any topology can follow any other.
type algorithm interface {
	traits() traits

	// start gives a vertex its first value, and reports whether it is the source.
	start(s *state, v uint32) bool
	// collect reports whether a step has put a vertex in the next frontier.
	collect(s *state, v uint32) bool

	// expand returns the task of an active vertex. If stays is set, the caller puts the vertex in the next
	// frontier. deferred means that the vertex was put off to a later step. exclusive is as in push.
	expand(s *state, v uint32, exclusive bool) (t task, stays, deferred bool)
	// push follows one arc, and reports whether that activated w, its far end. If exclusive is set, only one call in
	// a step returns true for each vertex. Otherwise the vertex is only marked, and collect finds it.
	push(s *state, t task, arc, w uint32, exclusive bool) bool
	// pushAll follows all of a task's arcs in one thread, as push does when it is not exclusive.
	pushAll(s *state, t task)

	// pullQuickly does the part of a pull that needs none of the vertex's arcs. It reports whether that made the
	// vertex active, and if not, whether pull still could.
	pullQuickly(s *state, v uint32) (active, pending bool)
	// pull does the rest of a pull, and reports whether the vertex is in the next frontier.
	pull(s *state, v uint32) bool
}

var _ = []algorithm{search{}, paths{}, components{}}
