package node

import (
	"context"
	"fmt"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/ptx"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// maxLoadBytes bounds the encoded size of a load request.
const maxLoadBytes = ptx.MaxBytes + wire.ChunkBytes

// receivePiece adds a piece to the load request, and starts the load after the last piece.
func (x *executor) receivePiece(r *request, piece *wire.Piece) {
	if err := x.addPiece(piece.Offset, r.Payload); err != nil {
		x.send(r, refused(r.Id, err))
		return
	}
	if !piece.Last {
		x.send(r, &wire.Envelope{Id: r.Id, Body: &wire.Envelope_Reply{}})
		return
	}
	var call remotedevice.Request
	err := new(codec.Codec).Decode(x.pieces, call.Code)
	x.dropPieces()
	if err != nil || call.Op != remotedevice.Load {
		x.send(r, refused(r.Id, errNotUnderstood))
		return
	}
	// The module's text is reserved before the next request is read, so that waiting loads count
	// against the client's limit.
	if err := x.account.reserve(textUsage(call.Module)); err != nil {
		x.send(r, refused(r.Id, err))
		return
	}
	x.background.Go(func() { x.answer(r, &call) })
}

func (x *executor) addPiece(offset int64, piece []byte) error {
	if offset == 0 {
		x.dropPieces()
	}
	switch {
	case offset != int64(len(x.pieces)):
		return diag.New("a piece of a module is out of order", "send the pieces one after another")
	case len(x.pieces)+len(piece) > maxLoadBytes:
		return diag.New(fmt.Sprintf("the PTX is longer than %d MiB", ptx.MaxBytes>>20), "split the module")
	}
	if err := x.account.reserve(usage{textBytes: int64(len(piece))}); err != nil {
		return err
	}
	x.pieces = append(x.pieces, piece...)
	return nil
}

func (x *executor) dropPieces() {
	x.account.release(usage{textBytes: int64(len(x.pieces))})
	x.pieces = nil
}

// textUsage estimates how much of the node's own memory a module takes.
func textUsage(m gpu.Module) usage {
	const stepBytes, argBytes = 256, 128
	total := len(m.File) + len(m.Entry) + len(m.PTX)
	if m.Sequence == nil {
		return usage{textBytes: int64(total)}
	}
	for _, kernel := range m.Sequence.Kernels {
		total += stepBytes + int(textUsage(kernel).textBytes)
	}
	for _, step := range m.Sequence.Steps {
		total += stepBytes + 8*len(step.After)
		for _, arg := range step.Args {
			total += argBytes + len(arg.Value)
		}
	}
	return usage{textBytes: int64(total)}
}

// Load loads a module whose text receivePiece has reserved. That reservation becomes the
// pipeline's, or is released if the load fails.
func (d *checkedDevice) Load(ctx context.Context, m gpu.Module) (_ gpu.Pipeline, err error) {
	cost := textUsage(m)
	defer func() {
		if err != nil {
			d.account.release(cost)
		}
	}()
	more, err := deviceUsage(m)
	if err != nil {
		return 0, err
	}
	if err := d.account.reserve(more); err != nil {
		return 0, err
	}
	cost = cost.plus(more)
	p, err := d.Batcher.Load(ctx, m)
	if err != nil {
		return 0, d.account.withMemoryFix(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pipelines[p] = cost
	return p, nil
}

// deviceUsage checks a module, and returns the handles and the device memory that it takes.
func deviceUsage(m gpu.Module) (needs usage, err error) {
	kernels := []gpu.Module{m}
	if m.Sequence != nil {
		kernels = m.Sequence.Kernels
		needs.handles = 1
		for _, step := range m.Sequence.Steps {
			if err := checkGeometry(step.Grid, step.Block, step.SharedBytes); err != nil {
				return needs, err
			}
		}
	}
	for _, kernel := range kernels {
		parsed, err := ptx.Parse(kernel.File, kernel.PTX)
		if err != nil {
			return needs, err
		}
		needs.handles++
		needs.memoryBytes = min(needs.memoryBytes+variableBytes(parsed), saturatedBytes)
	}
	return needs, nil
}

// saturatedBytes caps a sum of sizes. It is more than any device has, and can be doubled without overflow.
const saturatedBytes = 1 << 60

// variableBytes is the device memory that a module takes just by being loaded.
func variableBytes(m *ptx.Module) (total int64) {
	seen := map[*ptx.Var]bool{}
	add := func(v *ptx.Var) {
		if (v.Space == ptx.Global || v.Space == ptx.Const) && !seen[v] {
			seen[v] = true
			total = min(total+min(v.Size(), saturatedBytes), saturatedBytes)
		}
	}
	for _, v := range m.Vars {
		add(v)
	}
	for _, f := range m.Funcs { // A function may declare variables of its own.
		f.EachOperand(func(_ *ptx.Instr, o *ptx.Operand) {
			if o.Var != nil {
				add(o.Var)
			}
		})
	}
	return total
}

func (d *checkedDevice) costOf(p gpu.Pipeline) (cost usage, known bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	cost, known = d.pipelines[p]
	return cost, known
}

func (d *checkedDevice) Unload(ctx context.Context, p gpu.Pipeline) error {
	cost, known := d.costOf(p)
	if !known {
		return unknownHandle("pipeline", uint64(p))
	}
	d.mu.Lock()
	delete(d.pipelines, p)
	d.mu.Unlock()
	defer d.account.release(cost)
	return d.Batcher.Unload(context.WithoutCancel(ctx), p)
}
