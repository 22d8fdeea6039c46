// Package mixes holds kernels that take the same arguments, have no race in any
// shape, and work in place, so that running one twice, in part or out of turn shows.
package mixes

import (
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

type Settings struct {
	Small int8
	N     uint32
	Odd   bool
	Wide  [2]uint64
}

func volume(d kernel.Dim) int { return d.X * d.Y * d.Z }

func local(t *kernel.Thread) int { return (t.Local.Z*t.BlockDim.Y+t.Local.Y)*t.BlockDim.X + t.Local.X }

func rank(t *kernel.Thread) int {
	return ((t.Block.Z*t.GridDim.Y+t.Block.Y)*t.GridDim.X+t.Block.X)*volume(t.BlockDim) + local(t)
}

func fold(t *kernel.Thread, out []uint32, v uint32) {
	if i := rank(t); i < len(out) {
		out[i] = out[i]*3 + v
	}
}

func input(t *kernel.Thread, in []uint32) uint32 {
	if i := rank(t); i < len(in) {
		return in[i]
	}
	return 1
}

func Add(t *kernel.Thread, s Settings, in, out []uint32) { fold(t, out, input(t, in)+s.N) }

func Coordinates(t *kernel.Thread, s Settings, in, out []uint32) {
	v := uint32(s.Small) + uint32(s.Wide[1]>>32) + uint32(len(in))
	for _, d := range [...]kernel.Dim{t.Global, t.Local, t.Block, t.BlockDim, t.GridDim} {
		v = ((v*31+uint32(d.X))*31+uint32(d.Y))*31 + uint32(d.Z)
	}
	if s.Odd {
		v += uint32(t.Lane())
	}
	fold(t, out, v)
}

var primes = [...]uint32{2, 3, 5, 7, 11, 13, 17, 19}

func Tables(t *kernel.Thread, s Settings, in, out []uint32) {
	var own [16]uint32
	own[input(t, in)%16] = primes[s.N%8]
	fold(t, out, own[s.N%16]+primes[input(t, in)%8])
}

// Count needs its shared memory to start as zeros.
func Count(t *kernel.Thread, s Settings, in, out []uint32) {
	counts := kernel.Shared[[8]uint32](t)
	atomic.AddUint32(&counts[input(t, in)%8], 1)
	t.Sync()
	fold(t, out, counts[local(t)%8])
}

// Thin loses some threads before each of its barriers.
func Thin(t *kernel.Thread, s Settings, in, out []uint32) {
	tile, v := kernel.Shared[[128]uint32](t), input(t, in)
	for round := range s.N % 4 {
		if (uint32(local(t))+round)%5 == s.N%5 {
			return
		}
		tile[local(t)%128] = v
		t.Sync()
		v += tile[(local(t)+33)%volume(t.BlockDim)%128]
		t.Sync()
	}
	fold(t, out, v)
}

// Warps loses some lanes before each of its warp operations.
func Warps(t *kernel.Thread, s Settings, in, out []uint32) {
	v := input(t, in)
	if v%7 == 0 {
		return
	}
	v += kernel.WarpSum(t, v) + t.Ballot(v%2 == 0)
	if v%5 == 0 {
		return
	}
	t.SyncWarp()
	fold(t, out, kernel.ShuffleXor(t, v, 1)+uint32(kernel.WarpMax(t, uint64(v))))
}

// Both has warp operations between barriers, and whole warps that leave.
func Both(t *kernel.Thread, s Settings, in, out []uint32) {
	total, v := kernel.Shared[uint32](t), input(t, in)
	if t.Warp() == int(s.N%4) || v%9 == 0 {
		return
	}
	atomic.AddUint32(total, kernel.WarpSum(t, v))
	t.Sync()
	if v%4 == 0 {
		return
	}
	fold(t, out, *total+t.Ballot(true))
}

// Trap fails in one thread for some inputs, after writing, while others wait for it.
func Trap(t *kernel.Thread, s Settings, in, out []uint32) {
	flag := kernel.Shared[uint32](t)
	fold(t, out, s.N)
	if local(t) == 0 {
		if rank(t) == volume(t.GridDim)*volume(t.BlockDim)-volume(t.BlockDim) && (s.N+input(t, in))%3 == 0 {
			out[len(out)+int(s.N%10)] = 0
		}
		atomic.StoreUint32(flag, 1)
	}
	for s.Odd && atomic.LoadUint32(flag) == 0 {
	}
}
