package node

import (
	"context"
	"fmt"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// gather takes a piece of PTX, and starts the load at the last.
func (l *lane) gather(r *request, piece *wire.Load) error {
	if err := l.addText(piece.Offset, r.Payload); err != nil || !piece.Last {
		return l.answer(r, func() (uint64, error) { return 0, err })
	}
	module := gpu.Module{File: string(piece.File), Entry: string(piece.Entry), PTX: string(l.text)}
	l.text = nil
	l.beside.Go(func() { l.tellOfLoss(l.answer(r, func() (uint64, error) { return l.load(r.ctx, module) })) })
	return nil
}

func (l *lane) addText(offset int64, piece []byte) error {
	if offset == 0 && l.text != nil {
		l.giveBack(usage{textBytes: int64(len(l.text))})
		l.text = nil
	}
	switch {
	case offset != int64(len(l.text)):
		return diag.New("a piece of PTX is out of order", "send the pieces one after another")
	case len(l.text)+len(piece) > ptx.MaxBytes:
		return diag.New(fmt.Sprintf("the PTX is longer than %d MiB", ptx.MaxBytes>>20), "split the module")
	}
	if err := l.take(usage{textBytes: int64(len(piece))}); err != nil {
		return err
	}
	l.text = append(l.text, piece...)
	return nil
}

// load takes over the account of the module's text.
func (l *lane) load(ctx context.Context, module gpu.Module) (_ uint64, err error) {
	cost := usage{textBytes: int64(len(module.PTX))}
	defer func() {
		if err != nil {
			l.giveBack(cost)
		}
	}()
	parsed, err := ptx.Parse(module.File, module.PTX)
	if err != nil {
		return 0, err
	}
	more := usage{handles: 1, memoryBytes: variableBytes(parsed)}
	if err := l.take(more); err != nil {
		return 0, err
	}
	cost = cost.plus(more, 1)
	p, err := l.life.Load(ctx, module)
	if err != nil {
		return 0, err
	}
	l.holding.Lock()
	defer l.holding.Unlock()
	l.pipelines[p] = cost
	return uint64(p), nil
}

// variableBytes is the device memory that a module takes just by being loaded.
func variableBytes(m *ptx.Module) (total int64) {
	const plenty = 1 << 60
	seen := map[*ptx.Var]bool{}
	add := func(v *ptx.Var) {
		if (v.Space == ptx.Global || v.Space == ptx.Const) && !seen[v] {
			seen[v], total = true, min(total+min(v.Size(), plenty), plenty)
		}
	}
	for _, v := range m.Vars {
		add(v)
	}
	for _, f := range m.Funcs { // A function may declare its own.
		f.EachOperand(func(_ *ptx.Instr, o *ptx.Operand) {
			if o.Var != nil {
				add(o.Var)
			}
		})
	}
	return total
}

func (l *lane) costOf(p gpu.Pipeline) (cost usage, known bool) {
	l.holding.Lock()
	defer l.holding.Unlock()
	cost, known = l.pipelines[p]
	return cost, known
}

func (l *lane) unload(p gpu.Pipeline) error {
	cost, known := l.costOf(p)
	if !known {
		return unknown("pipeline", uint64(p))
	}
	l.holding.Lock()
	delete(l.pipelines, p)
	l.holding.Unlock()
	defer l.giveBack(cost)
	return l.life.Unload(l.ctx, p)
}
