package codegen

import "github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"

// warpShift multiplies by the number of threads that interleave their cells.
const warpShift = 5

// oneCell accesses the same offset in each thread's local memory.
func (a *access) oneCell() {
	g := a.g
	g.Load(8, x64.RAX, a.base)
	a.checkWithin(0, a.slowPath)
	skew, _ := g.peek(part{a.Skew, scalarForm})
	g.Load(4, x64.RDX, skew)
	g.Do(x64.Add, 8, x64.RAX, x64.RDX)
	a.regular(x64.At(x64.RAX, 0), int64(a.Cell))
}

// interleave moves the offset in RAX past other threads' cells. It changes RDX.
func (a *access) interleave() {
	switch g := a.g; {
	case a.v.Size < a.Cell:
		g.Load(4, x64.RDX, x64.RAX)
		g.DoInt(x64.And, 4, x64.RDX, int32(-a.Cell))
		g.MultiplyInt(4, x64.RDX, x64.RDX, 1<<warpShift-1)
		g.Do(x64.Add, 8, x64.RAX, x64.RDX)
	case a.Cell != 0:
		g.ShiftInt(x64.Shl, 8, x64.RAX, warpShift)
	}
}

// interleaveLanes is interleave for a vector.
func (a *access) interleaveLanes(offsets, temp x64.Vec) {
	switch g := a.g; {
	case a.v.Size < a.Cell:
		g.V3(x64.Vpand, temp, offsets, g.splat(4, int64(-a.Cell)))
		g.V3(x64.Vpsubd, offsets, offsets, temp)
		g.ShiftLanes(x64.Shl, 4, temp, temp, warpShift)
		g.V3(x64.Vpaddd, offsets, offsets, temp)
	case a.Cell != 0:
		g.ShiftLanes(x64.Shl, 4, offsets, offsets, warpShift)
	}
}
