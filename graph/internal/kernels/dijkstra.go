package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// Backlog is the work that [Dijkstra] has yet to do. It carries over from one launch to the next.
type Backlog struct {
	// The first Sorted vertices of the queue are a heap, and Unsorted more follow them.
	Sorted, Unsorted uint32
	// The arcs from Arc up to End have yet to be relaxed. They leave the vertex that was last taken from
	// the heap, whose distance is Distance.
	Arc, End uint32
	Distance uint64
}

// IsEmpty reports whether every distance is final.
func (b Backlog) IsEmpty() bool { return b.Sorted+b.Unsorted == 0 && b.Arc == b.End }

// Dijkstra continues shortest paths from the queue of any step. It always takes the nearest vertex, so it
// takes none twice. It runs in one thread. work limits how many vertices and arcs one launch handles.
func Dijkstra(_ *kernel.Thread, step Step, work int, backlog []Backlog, offsets, targets []uint32, weights []float64, distances []uint64, queues []uint32) {
	s := state{step, memory{out: rows{offsets, targets, weights}}}
	h := heap{queues[s.queueAt(s.Number):], queues[s.queueAt(s.Number+1):], distances}
	b := backlog[0]
	for ; work > 0 && b.Unsorted > 0; work-- {
		h.siftUp(b.Sorted, h.vertices[b.Sorted])
		b.Sorted, b.Unsorted = b.Sorted+1, b.Unsorted-1
	}
	for ; work > 0 && !b.IsEmpty(); work-- {
		if b.Arc == b.End {
			v := h.vertices[0]
			b.Sorted--
			h.removeFirst(b.Sorted)
			b.Arc, b.End = s.out.arcs(v)
			b.Distance = distances[v]
			continue
		}
		if w, offer := targets[b.Arc], s.out.distanceAcross(b.Arc, b.Distance); offer < distances[w] {
			distances[w] = offer
			at := h.places[w]
			if at >= b.Sorted || h.vertices[at] != w {
				at, b.Sorted = b.Sorted, b.Sorted+1
			}
			h.siftUp(at, w)
		}
		b.Arc++
	}
	backlog[0] = b
}

// heap is a binary heap of vertices, with the nearest first.
type heap struct {
	// places[v] is the index of v in vertices. It is arbitrary if v is not in the heap.
	vertices, places []uint32
	distances        []uint64
}

func (h heap) put(at, v uint32) { h.vertices[at], h.places[v] = v, at }

// siftUp puts a vertex at a place, or above it.
func (h heap) siftUp(at, v uint32) {
	for distance := h.distances[v]; at > 0; at = (at - 1) / 2 {
		parent := h.vertices[(at-1)/2]
		if h.distances[parent] <= distance {
			break
		}
		h.put(at, parent)
	}
	h.put(at, v)
}

// removeFirst removes the nearest vertex. It moves the gap down to a leaf, and fills it with the vertex at
// index last.
func (h heap) removeFirst(last uint32) {
	at := uint32(0)
	for child := uint32(1); child < last; child = 2*at + 1 {
		if h.distances[h.vertices[child+1]] < h.distances[h.vertices[child]] && child+1 < last {
			child++
		}
		h.put(at, h.vertices[child])
		at = child
	}
	h.siftUp(at, h.vertices[last])
}
