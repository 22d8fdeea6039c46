package jit

import (
	"bytes"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
)

// rejoin undoes forks. It merges into g the other groups that wait at the same barrier, if canJoin allows.
func (b *block) rejoin(g *group) {
	exit := g.waitingAt
	if !exit.Joins || g.hasParked() {
		return
	}
	b.groups = slices.DeleteFunc(b.groups, func(other *group) bool {
		if other == g || other.waitingAt != exit || other.hasParked() || !b.canJoin(g.frame, other.frame, exit.Live) {
			return false
		}
		b.absorb(g.frame, other.frame, exit.Live)
		other.waitingAt = nil
		b.spare = append(b.spare, other)
		return true
	})
	b.turn = slices.Index(b.groups, g)
	if len(b.groups) == 1 {
		g.frame.header().Others &^= notAlone
	}
}

func (k *kernel) activeLanes(f frame, vector int) machine.Lanes {
	first := vector * k.Lanes
	return f.header().Active[first/isa.WarpSize] >> (first % isa.WarpSize) & (1<<k.Lanes - 1)
}

func (k *kernel) section(f frame, vector int) []byte { return f[k.HeaderBytes+vector*k.VectorBytes:] }

// canJoin reports whether two frames agree on every live value that is stored once for the block, or once for
// a vector that has active threads in both.
func (k *kernel) canJoin(f, other frame, live []abi.Home) bool {
	for _, h := range live {
		if h.Scope == abi.ForBlock && !bytes.Equal(f[h.At:][:h.Size], other[h.At:][:h.Size]) {
			return false
		}
		for v := 0; h.Scope == abi.ForVector && v < k.vectors; v++ {
			if k.activeLanes(f, v) != 0 && k.activeLanes(other, v) != 0 &&
				!bytes.Equal(k.section(f, v)[h.At:][:h.Size], k.section(other, v)[h.At:][:h.Size]) {
				return false
			}
		}
	}
	return true
}

// absorb copies the active threads of other, with their live values, into f.
func (k *kernel) absorb(f, other frame, live []abi.Home) {
	for v := range k.vectors {
		lanes := k.activeLanes(other, v)
		to := k.section(f, v)
		from := k.section(other, v)
		for _, h := range live {
			switch {
			case lanes == 0 || h.Scope == abi.ForBlock:
			case h.Scope == abi.ForVector:
				copy(to[h.At:][:h.Size], from[h.At:])
			default:
				for lane := range lanes.All() {
					copy(to[h.At+lane*h.Size:][:h.Size], from[h.At+lane*h.Size:])
				}
			}
		}
	}
	f.header().Absorb(other.header())
}
