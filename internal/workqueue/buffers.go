package workqueue

import (
	"cmp"
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/internal/span"
)

// bufferPart is a view of the buffer at an index of Launch.Buffers.
type bufferPart struct {
	buffer int
	span   span.Span
}

// listBuffers fills in Buffers, and returns the index of each buffer by its ID. It reports false
// if the buffers do not fit one launch.
func (l *Launch) listBuffers() (indices map[uint64]int, fits bool) {
	indices = map[uint64]int{}
	hasViews := false
	l.eachBufferUse(func(m *Memory) {
		index, known := indices[m.Buffer]
		if !known {
			index = len(l.Buffers)
			indices[m.Buffer] = index
			l.Buffers = append(l.Buffers, BufferUse{ID: m.Buffer, Span: m.Span})
		}
		use := &l.Buffers[index]
		use.Written = use.Written || m.Written
		if use.Span != m.Span {
			use.Span = span.Span{Start: min(use.Span.Start, m.Span.Start), End: max(use.Span.End, m.Span.End)}
			use.hasViews = true
			hasViews = true
		}
	})
	if !hasViews {
		return indices, len(l.Buffers) <= MaxBuffers
	}

	var parts []bufferPart
	l.eachBufferUse(func(m *Memory) { parts = append(parts, bufferPart{indices[m.Buffer], m.Span}) })
	slices.SortFunc(parts, func(a, b bufferPart) int {
		return cmp.Or(cmp.Compare(a.buffer, b.buffer), cmp.Compare(a.span.Start, b.span.Start), cmp.Compare(a.span.End, b.span.End))
	})
	parts = slices.Compact(parts)
	for i, part := range parts {
		use := &l.Buffers[part.buffer]
		// An address has 31 bits for its offset.
		if part.span.Start-use.Span.Start > math.MaxInt32 {
			return nil, false
		}
		if i > 0 && parts[i-1].buffer == part.buffer && parts[i-1].span.End > part.span.Start {
			use.viewsOverlap = true
		}
	}
	return indices, len(l.Buffers) <= MaxBuffers && l.listRanges(indices)
}

// listRanges fills in Reads and Writes for the buffers with views. It reports false if there are too many.
func (l *Launch) listRanges(indices map[uint64]int) (fits bool) {
	var uses []*Memory
	l.eachBufferUse(func(m *Memory) { uses = append(uses, m) })
	// Adding to a span.Set is fastest in increasing order.
	slices.SortFunc(uses, func(a, b *Memory) int { return cmp.Compare(a.Span.Start, b.Span.Start) })
	for _, m := range uses {
		switch use := &l.Buffers[indices[m.Buffer]]; {
		case !use.hasViews:
		case m.Written:
			use.Writes.Add(m.Span)
		default:
			use.Reads.Add(m.Span)
		}
	}
	count := 0
	for i := range l.Buffers {
		count += len(l.Buffers[i].Reads.Spans()) + len(l.Buffers[i].Writes.Spans())
	}
	return count <= MaxRanges
}

func (l *Launch) eachBufferUse(visit func(*Memory)) {
	for _, item := range l.items {
		for k := range item.Memory {
			if m := &item.Memory[k]; m.Buffer != 0 {
				visit(m)
			}
		}
	}
}

// bufferRegion returns the region of a buffer argument. Disjoint views of a buffer are separate regions, so
// that their items can run concurrently. If any two views partly overlap, the whole buffer is one region.
func (l *Launch) bufferRegion(m *Memory, buffer int, known map[bufferPart]int32) int32 {
	part := bufferPart{buffer: buffer}
	if use := &l.Buffers[buffer]; use.hasViews && !use.viewsOverlap {
		part.span = m.Span
	}
	index := known[part]
	if index == 0 {
		index = l.addRegion(region{slot: int32(Arenas + buffer), shared: true})
		known[part] = index
	}
	return index
}
