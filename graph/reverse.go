package graph

import (
	"context"
	"errors"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/graph/internal/csr"
	"github.com/vyre-runtime/vyre/graph/internal/kernels"
)

// reversed holds a directed graph's incoming arcs, which only a pull reads. They can be rebuilt from the
// forward rows, so they are in scratch buffers, and the host keeps no copy.
//
// The runtime tells only one dispatch that a scratch buffer was lost. So only one dispatch at a time may
// use the rows. If that dispatch learns of a loss, it drops the rows before the next one could read zeros.
type reversed struct {
	// lock is held by whoever uses the rows. It is a channel so that a wait can be cancelled.
	lock chan struct{}
	// rows is nil until a pull needs them. Resident.mu guards it against Release.
	rows *pullRows
}

// pullRows is the data that a pull reads: each vertex's incoming arcs, and its guide.
type pullRows struct {
	rowBuffers
	// guides holds a [kernels.Guide] for each vertex. It is empty unless [Resident.hasHighDegree].
	guides *vyre.Buffer[uint32]
}

func (p *pullRows) release() {
	if p != nil {
		p.rowBuffers.release()
		p.guides.Release()
	}
}

// withPullRows calls dispatch with the rows that a pull reads. It reverses a directed graph first, if needed.
func (r *Resident) withPullRows(ctx context.Context, weighted bool, dispatch func(*pullRows) error) error {
	if r.symmetric != nil {
		return dispatch(r.symmetric)
	}
	select {
	case r.reversed.lock <- struct{}{}:
		defer func() { <-r.reversed.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	r.mu.Lock()
	rows := r.reversed.rows
	r.mu.Unlock()
	var err error
	weighted = weighted && r.out.weights.Len() > 0
	if rows == nil || weighted && rows.weights.Len() == 0 {
		rows = new(pullRows)
		r.setReversed(nil)
		if err := rows.reverse(ctx, r, weighted); err != nil {
			rows.release()
			return err
		}
		r.setReversed(rows)
	}
	if err = dispatch(rows); errors.Is(err, vyre.ErrScratchLost) {
		r.setReversed(nil)
	}
	return err
}

// dropReversed frees the reversed rows after a device loss, which has probably wiped them too.
func (r *Resident) dropReversed() {
	select {
	case r.reversed.lock <- struct{}{}:
		r.setReversed(nil)
		<-r.reversed.lock
	default: // A dispatch is using them, and will be told of the loss itself.
	}
}

func (r *Resident) setReversed(rows *pullRows) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reversed.rows.release()
	if r.released {
		rows.release()
	}
	r.reversed.rows = rows
}

// reverse fills new scratch buffers from the runtime's copy of the rows.
func (p *pullRows) reverse(ctx context.Context, r *Resident, weighted bool) error {
	offsets := make([]uint32, r.out.offsets.Len())
	if err := r.out.offsets.Read(ctx, 0, offsets); err != nil {
		return err
	}
	reverser, err := csr.NewReverser(offsets, func(first int, targets []uint32, weights []float64) error {
		if err := r.out.ends.Read(ctx, first, targets); err != nil || len(weights) == 0 {
			return err
		}
		return r.out.weights.Read(ctx, first, weights)
	})
	if err != nil {
		return err
	}
	if err := p.allocate(ctx, r, weighted); err != nil {
		return err
	}
	if err := write(ctx, p.offsets, 0, reverser.Offsets); err != nil {
		return err
	}
	guide := kernels.NewGuide(reverser.Offsets)
	guides := []uint32(nil)
	return reverser.Slabs(weighted, func(s csr.Slab) error {
		if p.guides.Len() > 0 {
			guides = guide.Append(guides[:0], s.First, s.End, s.Sources)
		}
		firstArc := int(reverser.Offsets[s.First])
		if err := write(ctx, p.guides, s.First, guides); err != nil {
			return err
		}
		if err := write(ctx, p.ends, firstArc, s.Sources); err != nil {
			return err
		}
		return write(ctx, p.weights, firstArc, s.Weights)
	})
}

func (p *pullRows) allocate(ctx context.Context, r *Resident, weighted bool) (err error) {
	var guides, weights int
	if r.hasHighDegree() {
		guides = r.vertices.Len()
	}
	if weighted {
		weights = r.out.weights.Len()
	}
	if p.offsets, err = vyre.NewBuffer[uint32](ctx, r.runtime, r.out.offsets.Len(), vyre.Scratch()); err != nil {
		return err
	}
	if p.ends, err = vyre.NewBuffer[uint32](ctx, r.runtime, r.out.ends.Len(), vyre.Scratch()); err != nil {
		return err
	}
	if p.guides, err = vyre.NewBuffer[uint32](ctx, r.runtime, guides, vyre.Scratch()); err != nil {
		return err
	}
	p.weights, err = vyre.NewBuffer[float64](ctx, r.runtime, weights, vyre.Scratch())
	return err
}
