package kernels

import (
	"math"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// infinity is the bits of +Inf. Distances are never negative, so their bits sort in the same order as their
// values.
const infinity = 0x7ff << 52

// paths is shortest paths by relaxation. A rounded sum never falls when an operand rises, so every order of relaxing
// gives the same bits as Dijkstra's algorithm. A vertex's mark is the last step in which it is active.
type paths struct{}

func (paths) traits() traits { return traits{hasDistances: true} }

func (paths) start(s *state, v uint32) bool {
	distance := uint64(infinity)
	if v == s.Source {
		distance = 0
	}
	s.distances[v], s.touched[v] = distance, highestGrade
	return s.markSource(v)
}

func (paths) collect(s *state, v uint32) bool { return s.marks[v] == s.Number+1 }

// mark activates a vertex. Its result and exclusive mean what they do in push.
func (paths) mark(s *state, v uint32, exclusive bool) bool {
	if exclusive {
		return atomic.SwapUint32(&s.marks[v], s.Number+1) != s.Number+1
	}
	s.marks[v] = s.Number + 1
	return true
}

func (a paths) expand(s *state, v uint32, exclusive bool) (t task, stays, deferred bool) {
	// If another thread lowers the distance after this load, that thread also activates the vertex again.
	t.value = s.distances[v]
	if math.Float64frombits(t.value) > s.Bound {
		return t, a.mark(s, v, exclusive), true
	}
	t.first, t.end = s.out.arcs(v)
	return t, false, false
}

// distanceAcross returns the distance at the far end of an arc.
func (r rows) distanceAcross(arc uint32, distance uint64) uint64 {
	weight := 1.0
	if len(r.weights) > 0 {
		weight = r.weights[arc]
	}
	return math.Float64bits(math.Float64frombits(distance) + weight)
}

func (a paths) push(s *state, t task, arc, w uint32, exclusive bool) bool {
	offer := s.out.distanceAcross(arc, t.value)
	return offer < s.distances[w] && offer < kernel.AtomicMin(&s.distances[w], offer) && a.mark(s, w, exclusive)
}

// pushAll keeps its loops short, so that the CPU device runs each thread's loop on its own.
func (a paths) pushAll(s *state, t task) {
	from := math.Float64frombits(t.value)
	if len(s.out.weights) == 0 {
		for arc := t.first; arc < t.end; arc++ {
			a.relax(s, s.out.ends[arc], from+1)
		}
		return
	}
	for arc := t.first; arc < t.end; arc++ {
		a.relax(s, s.out.ends[arc], from+s.out.weights[arc])
	}
}

// relax offers a distance to a vertex. It loads the vertex's distance only if the vertex's grade shows that
// the offer could be lower. Grades take a byte each, so they stay in a cache where the distances would not.
//
// relax marks the vertex even if another thread's offer wins, since that thread marks it too.
func (paths) relax(s *state, w uint32, distance float64) {
	if distance > s.Horizon {
		return
	}
	offer := math.Float64bits(distance)
	if grade := s.grade(offer); grade <= int32(s.touched[w]) && offer < s.distances[w] {
		kernel.RelaxedMin(&s.distances[w], offer)
		s.marks[w], s.touched[w] = s.Number+1, uint8(max(grade, 0))
	}
}

// A distance's grade is a one-byte summary, made from the upper bits of its float. So a greater distance
// never has a lower grade. Grades from 0 to 255 span a factor of 2¹⁶. The grade that is stored for a vertex
// comes from one of its earlier distances, so it is an upper bound on the current one's.
const (
	gradeShift   = 48
	highestGrade = math.MaxUint8
)

func (s *state) grade(distance uint64) int32 {
	return min(int32(distance>>gradeShift)-s.GradeOffset, highestGrade)
}

// GradeOffset returns the [Step.GradeOffset] that puts a usual weight in the middle of the grades.
func GradeOffset(typicalWeight float64) int32 {
	return int32(math.Float64bits(typicalWeight)>>gradeShift) - highestGrade/2
}

func (paths) pullQuickly(s *state, v uint32) (active, pending bool) { return false, s.in.degree(v) > 0 }

// pull defers nothing, since it looks at every arc anyway.
func (a paths) pull(s *state, v uint32) bool {
	own := s.distances[v]
	best := own
	for arc, end := s.in.arcs(v); arc < end; arc++ {
		if u := s.in.ends[arc]; s.inFrontier(u) {
			best = min(best, s.in.distanceAcross(arc, s.distances[u]))
		}
	}
	if best == own {
		return false
	}
	atomic.StoreUint64(&s.distances[v], best)
	return a.mark(s, v, markOnly)
}

// PullBeyond makes each vertex beyond the horizon take the best offer from all its neighbours. A vertex
// whose distance falls is marked as active in the step. The graph must be undirected.
func PullBeyond(t *kernel.Thread, step Step, offsets, targets []uint32, weights []float64, marks []uint32, grades []uint8, distances []uint64) {
	s := state{step, memory{out: rows{offsets, targets, weights}}}
	v := uint32(t.Global.X)
	if v >= s.Vertices {
		return
	}
	own := distances[v]
	arc, end := s.out.arcs(v)
	if math.Float64frombits(own) <= s.Horizon {
		end = arc
	}
	best := own
	for ; arc < end; arc++ {
		best = min(best, s.out.distanceAcross(arc, distances[targets[arc]]))
	}
	if best < own {
		kernel.RelaxedStore(&distances[v], best)
		marks[v], grades[v] = s.Number, uint8(max(s.grade(best), 0))
	}
}
