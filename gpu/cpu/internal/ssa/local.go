package ssa

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// localLayout says where each thread's local memory starts. The threads of a warp interleave their local
// memory, as on a GPU, so that their copies of one array element are consecutive. That is not possible if a
// generic address can reach local memory.
type localLayout struct {
	cell               int // as in Access
	apart, interleaved *Value
}

func (b *builder) layOutLocalMemory() localLayout {
	p := b.f.Program
	l := localLayout{apart: b.thread(Word, rankStrides(b.f.Block).combined(p.LocalStride(), Strides{}, 0, Word))}
	for _, in := range p.Instrs {
		if in.Space != ptx.Local {
			continue
		}
		// An atomic may run in Go, which knows only the plain layout. A 16-byte access has no interleaved
		// form.
		if p.LocalEscapes || in.Op == isa.Atomic || in.Type == ptx.B128 {
			return localLayout{apart: l.apart}
		}
		l.cell = max(l.cell, in.Type.Size())
	}
	if l.cell != 0 {
		starts := make([]int64, b.f.paddedThreads)
		for rank := range starts {
			lane := rank % isa.WarpSize
			starts[rank] = int64(rank-lane)*p.LocalStride() + int64(lane*l.cell)
		}
		l.interleaved = b.tabled(Word, starts)
	}
	return l
}
