package ir

import (
	"fmt"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// WarpSize is the number of threads in a warp. A block's threads form warps in
// order, with x fastest. A warp operation waits for each thread of the warp that
// has not returned or trapped, so all of those have to reach it.
const WarpSize = tree.WarpSize

// Reduction is a way of combining many values into one.
type Reduction uint8

// The reductions. The last three take integers alone.
const (
	Sum Reduction = iota
	Min
	Max
	And
	Or
	Xor
)

var reductions = [...]tree.Op{Sum: tree.Add, Min: tree.Min, Max: tree.Max, And: tree.And, Or: tree.Or, Xor: tree.Xor}

func (b *Builder) reduction(r Reduction) tree.Op {
	if r > Xor {
		b.atCaller().Fail(fmt.Sprintf("%d is not a reduction", r), "use one of the package's Reduction constants")
		return tree.Add
	}
	return reductions[r]
}

// Lane returns the thread's position in its warp, as an Int64.
func (b *Builder) Lane() Value { return b.value(b.atCaller().Lane()) }

// Shuffle returns the v of the thread in another lane. If that lane does not exist, or its thread has ended,
// Shuffle returns this thread's own v.
func (b *Builder) Shuffle(v, lane Value) Value {
	return b.value(b.atCaller().Shuffle(b.nodeOf(v.handle), b.nodeOf(lane.handle)), v, lane)
}

// Ballot returns a Uint32 with a bit for each lane in which the condition holds.
func (b *Builder) Ballot(condition Value) Value {
	return b.value(b.atCaller().Ballot(b.nodeOf(condition.handle)), condition)
}

// Any reports whether the condition holds in some lane.
func (b *Builder) Any(condition Value) Value {
	return b.value(b.atCaller().Any(b.nodeOf(condition.handle)), condition)
}

// All reports whether the condition holds in every lane that has not ended.
func (b *Builder) All(condition Value) Value {
	return b.value(b.atCaller().All(b.nodeOf(condition.handle)), condition)
}

// WarpReduce combines the v of every lane, and gives each the result. Floats are
// summed in pairs, neighbours first, on every device.
func (b *Builder) WarpReduce(r Reduction, v Value) Value {
	return b.value(b.atCaller().WarpReduce(b.reduction(r), b.nodeOf(v.handle)), v)
}

// SyncWarp is [Builder.Sync] for the threads of a warp.
func (b *Builder) SyncWarp() { b.atCaller().SyncWarp() }

// SyncGrid is [Builder.Sync] for the threads of the whole grid, all of which
// then have to fit on the device at once.
func (b *Builder) SyncGrid() { b.atCaller().SyncGrid() }

// SetIndirect makes each launch read its grid from device memory. The grid is a buffer parameter of Uint32,
// whose first three elements are the number of blocks along x, y and z.
func (b *Builder) SetIndirect(grid Buffer) { b.atCaller().SetIndirect(b.nodeOf(grid.handle)) }

// Group is a set of ranks, where a rank is a launch on one device. Every thread
// of every rank takes part in a collective, whose result is complete after the
// next SyncGrid or the end of the launch.
//
// A device without distributed collectives is the only rank of [World], and
// refuses any other group.
type Group uint32

// World is the group of all ranks.
const World Group = 0

// AllReduce combines each element of data across the ranks, in place. On a
// single rank it does nothing.
func (b *Builder) AllReduce(g Group, r Reduction, data Buffer) {
	b.collective(tree.Collective{Kind: tree.AllReduce, Combine: b.reduction(r), Group: uint32(g)}, data, data)
}

// AllGather puts the src of each rank, in order, in every dst. On a single rank
// it copies as many elements as both hold.
func (b *Builder) AllGather(g Group, dst, src Buffer) {
	b.collective(tree.Collective{Kind: tree.AllGather, Group: uint32(g)}, dst, src)
}

// ReduceScatter combines each element of src across the ranks, and gives each
// rank its share in dst. On a single rank it copies as many as both hold.
func (b *Builder) ReduceScatter(g Group, r Reduction, dst, src Buffer) {
	b.collective(tree.Collective{Kind: tree.ReduceScatter, Combine: b.reduction(r), Group: uint32(g)}, dst, src)
}

// Broadcast gives every rank the data of rank root. On a single rank the root has
// to be 0, and it does nothing.
func (b *Builder) Broadcast(g Group, root uint32, data Buffer) {
	b.collective(tree.Collective{Kind: tree.Broadcast, Group: uint32(g), Root: root}, data, data)
}

func (b *Builder) collective(c tree.Collective, dst, src Buffer) {
	core := b.atCaller()
	to := b.nodeOf(dst.handle)
	from := b.nodeOf(src.handle)
	c.Element = dst.element
	switch {
	case to.Type != tree.Global || from.Type != tree.Global:
		core.Fail(c.Kind.String()+" is given a shared array", "give it buffer parameters")
	case dst.element != src.element:
		core.Fail(fmt.Sprintf("%v goes from a buffer of %v to one of %v", c.Kind, src.element, dst.element), "give both the same type")
	default:
		core.Collective(c, to, dst.length, from, src.length)
	}
}
