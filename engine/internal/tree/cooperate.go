package tree

// This file holds the operations in which threads work together.

// WarpSize is the number of threads in a warp.
const WarpSize = 32

// Lane returns the thread's position in its warp.
func (b *Builder) Lane() *Node { return b.Node(Lane, I64, 0) }

// Shuffle returns the v of another lane. If that lane does not exist or has ended, it returns the thread's own
// v.
func (b *Builder) Shuffle(v, lane *Node) *Node { return b.Emit(Shuffle, v.Type, v, lane) }

// Ballot returns a bit for each lane in which the condition holds.
func (b *Builder) Ballot(condition *Node) *Node { return b.Emit(Ballot, U32, condition) }

// Any reports whether the condition holds in some lane.
func (b *Builder) Any(condition *Node) *Node {
	return b.Binary(Ne, b.Ballot(condition), b.Const(U32, 0))
}

// All reports whether the condition holds in every lane that has not ended.
func (b *Builder) All(condition *Node) *Node { return b.Unary(Not, b.Any(b.Unary(Not, condition))) }

// WarpReduce combines the v of every lane, and gives each the result.
func (b *Builder) WarpReduce(combine Op, v *Node) *Node {
	n := b.Emit(WarpReduce, v.Type, v)
	n.Imm = uint64(combine)
	return n
}

func canReduce(op Op, t Type) bool {
	return (op == Add || op == Min || op == Max) && t.IsNumber() || (op == And || op == Or || op == Xor) && t.IsInteger()
}

// SyncWarp waits for the warp's running threads.
func (b *Builder) SyncWarp() { b.Emit(WarpBarrier, Void) }

// SyncGrid waits for the grid's running threads.
func (b *Builder) SyncGrid() {
	if b.kernel.GridBarrierState == nil {
		b.kernel.GridBarrierState = b.Allocate(Shared, U32, 2)
	}
	b.Emit(GridBarrier, Void)
}

// DynamicShared returns the start and the size of the shared memory that a launch asks for.
func (b *Builder) DynamicShared() (start, bytes *Node) {
	if b.kernel.Dynamic == 0 {
		b.Allocate(Shared, U8, 0)
		b.kernel.Dynamic = len(b.kernel.Storage)
	}
	return b.Node(Address, Shared, uint64(b.kernel.Dynamic-1)), b.Node(SharedBytes, I64, 0)
}

// ClearDynamicShared emits code in which the block's threads zero dynamic shared memory, and then wait at a
// barrier.
func (b *Builder) ClearDynamicShared(elementBytes int64) {
	start, bytes := b.DynamicShared()
	rank, threads := b.rankIn([2]Coordinate{LocalID, BlockDim})
	words := b.Binary(Div, bytes, b.Int(4))
	b.CountedLoop(rank, words, threads, func(_, i *Node) { b.Emit(Store, Void, b.Offset(start, i, 4), b.Const(U32, 0)) })
	if elementBytes%4 != 0 {
		b.If(b.Binary(Eq, rank, b.Int(0)), func() {
			b.CountedLoop(b.Binary(Mul, words, b.Int(4)), bytes, b.Int(1), func(_, i *Node) { b.Emit(Store, Void, b.Offset(start, i, 1), b.Const(U8, 0)) })
		}, nil)
	}
	b.Emit(Barrier, Void)
}

// Atomic emits an atomic access, whose operands start with the address. The result is
// the old value, and of type t, which is Void for a store.
func (b *Builder) Atomic(op Op, t Type, relaxed bool, operands ...*Node) *Node {
	n := b.Emit(op, t, operands...)
	if relaxed {
		n.Imm = Relaxed
	}
	return n
}

// CollectiveKind is one of the ways in which ranks exchange buffers.
type CollectiveKind uint8

// The collectives. Their numbers are part of the canonical form.
const (
	AllReduce CollectiveKind = iota
	AllGather
	ReduceScatter
	Broadcast
)

func (k CollectiveKind) String() string {
	return [...]string{"all-reduce", "all-gather", "reduce-scatter", "broadcast"}[k]
}

// Collective is an exchange among the ranks of a group, where a rank is a
// launch on one device. Group 0 holds every rank.
type Collective struct {
	Kind        CollectiveKind
	Combine     Op // of an AllReduce or a ReduceScatter
	Element     Type
	Group, Root uint32
}

// Reduces reports whether c combines elements.
func (c Collective) Reduces() bool { return c.Kind == AllReduce || c.Kind == ReduceScatter }

// Copies reports whether c has separate source and destination buffers.
func (c Collective) Copies() bool { return c.Kind == AllGather || c.Kind == ReduceScatter }

// WorksOnOneRank reports whether c has a meaning where there are no other ranks.
func (c Collective) WorksOnOneRank() bool { return c.Group == 0 && c.Root == 0 }

func (c Collective) wellTyped() bool {
	return c.Element.IsScalar() && (!c.Reduces() || canReduce(c.Combine, c.Element))
}

// Collective emits an exchange. One that works in place names its buffer twice.
func (b *Builder) Collective(c Collective, dst, dstLength, src, srcLength *Node) {
	if !c.Reduces() {
		c.Combine = Add
	}
	n := b.Emit(CollectiveOp, Void, dst, dstLength, src, srcLength)
	n.Imm = uint64(len(b.kernel.Collectives))
	b.kernel.Collectives = append(b.kernel.Collectives, c)
	if !c.Copies() {
		return
	}
	n.Body = b.Collect(func() {
		rank, threads := b.rankIn([2]Coordinate{BlockID, GridDim}, [2]Coordinate{LocalID, BlockDim})
		b.CountedLoop(rank, b.Binary(Min, dstLength, srcLength), threads, func(_, i *Node) {
			b.Copy(b.Offset(dst, i, c.Element.Size()), b.Offset(src, i, c.Element.Size()), ScalarOf(c.Element))
		})
	})
}

// rankIn returns the thread's linear index, with x varying fastest, and the total number of threads. Each level
// is a position and its size, such as LocalID and BlockDim. The outermost level comes first.
func (b *Builder) rankIn(levels ...[2]Coordinate) (rank, threads *Node) {
	rank, threads = b.Int(0), b.Int(1)
	for _, level := range levels {
		for axis := 2; axis >= 0; axis-- {
			size := b.Builtin(level[1], axis)
			rank = b.Binary(Add, b.Binary(Mul, rank, size), b.Builtin(level[0], axis))
			threads = b.Binary(Mul, threads, size)
		}
	}
	return rank, threads
}
