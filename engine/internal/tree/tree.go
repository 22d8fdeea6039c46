// Package tree is the typed, structured IR behind package ir.
//
// A kernel is a list of nodes that run in order. A node that has a type yields an immutable value. Later nodes
// of the same list, and of the lists nested in them, can take that value as an argument. Mutable state is
// either a variable or memory. Control flow is structured: a jump goes forward, to the end of an enclosing
// block or loop. The only backward jump is the implicit one at the end of a loop.
//
// Nothing traps implicitly. The [Builder] puts a Check before each operation
// that Go would panic on.
package tree

import "iter"

// The limits of a kernel.
const (
	MaxNodes           = 100_000
	MaxNesting         = 64
	MaxExpressionDepth = 128
	MaxCallDepth       = 32
	// MaxParams keeps a kernel within the 4 KiB of parameters that every CUDA
	// device takes, at 16 bytes for a buffer.
	MaxParams = 250
	// MaxParamBytes is those 4 KiB, less the address of the status memory.
	MaxParamBytes = 4<<10 - 8
	// MaxSharedBytes is CUDA's limit on statically sized shared memory.
	MaxSharedBytes = 48 << 10
	// MaxTableBytes bounds a kernel's constant data.
	MaxTableBytes = 1 << 20
	// MaxLocalBytes bounds one thread's arrays.
	MaxLocalBytes = 64 << 10
	// MaxBlockThreads is CUDA's limit on a block.
	MaxBlockThreads = 1024
)

// MaxBlock is CUDA's limit on each axis of a block.
var MaxBlock = [3]int{1024, 1024, 64}

// Kernel is a whole program. It does not change once it is built.
type Kernel struct {
	Name  string
	Block [3]int // zero if any block will do
	// BlockRequired means that the kernel is wrong with any other block.
	BlockRequired bool
	Params        []Param
	Storage       []Storage
	Traps         []Trap
	Collectives   []Collective
	// Tables hold constants, which nothing writes. Each is aligned as a buffer is.
	Tables []string
	// Indirect is 1 more than the index of the buffer that holds the grid, or 0.
	Indirect int
	// Dynamic is 1 more than the index of the Storage that stands for dynamic shared memory, or 0.
	Dynamic int
	// GridBarrierState is the shared memory that the grid barrier uses. It is nil if the kernel has no grid barrier.
	GridBarrierState *Node
	// Prints means that the kernel has a Print.
	Prints bool
	// FastMath marks a kernel that has been through optimize.FastMath.
	FastMath bool
	// Unaligned means that a buffer is aligned only as its elements are.
	Unaligned bool
	Overlap   Overlap
	Body      []*Node
	// Nodes is one more than the largest Node.ID.
	Nodes int
}

// Overlap says how a kernel's buffers can share memory. It matches engine.Overlap.
type Overlap uint8

// The kinds of overlap.
const (
	Disjoint Overlap = iota
	Identical
	Overlapping
)

// Param is a value, or a buffer of values.
type Param struct {
	Name string
	// Type is set for a scalar, and Aggregate for an array or a struct.
	Type      Type
	Aggregate *MemoryType
	Buffer    bool
}

// Element returns the type of the value, or of one of the buffer's elements.
func (p Param) Element() *MemoryType {
	if p.Aggregate != nil {
		return p.Aggregate
	}
	return ScalarOf(p.Type)
}

// Storage is a variable in memory. Shared storage starts as zeros. Local storage is not initialised.
type Storage struct {
	Space       Type // Shared or Local
	Size, Align int64
}

// Position is a place in the source.
type Position struct {
	File         string
	Line, Column int
}

// Node is one operation of a kernel. The comment on each [Op] says how it uses Args, Imm, Body, Tail and
// Target.
type Node struct {
	ID         int // unique within the kernel, and below Kernel.Nodes
	Op         Op
	Type       Type // of the result, or Void if there is none
	Precise    bool // fast math leaves the node as it is
	Args       []*Node
	Imm        uint64  // an immediate operand, such as a constant's bits or an index
	Body, Tail []*Node // nested lists, such as the two arms of an If
	Target     *Node   // the Block or Loop of a Break or a Continue
	At         Position
}

const paramBits = 16

// Param returns the parameter that an Argument or a Length reads, and the
// offset of the scalar within an array or a struct.
func (n *Node) Param() (index int, offset int64) {
	return int(n.Imm & (1<<paramBits - 1)), int64(n.Imm >> paramBits)
}

// The optimiser records what it has proved about a node in an Imm that is otherwise 0. The Imm of a Get is the
// number of low bits of its value that are zero.
const (
	// NotMinusOne marks a division whose divisor cannot be -1.
	NotMinusOne = 1
	// NotNegative marks an int32 that can be widened with zeros.
	NotNegative = 1
)

// Relaxed is the Imm of an atomic that orders no other access to memory.
const Relaxed = 1

// IsTerminator reports whether control never goes on to the node after n.
func (n *Node) IsTerminator() bool {
	alwaysTraps := n.Op == Check && n.Args[0].Op == Const && n.Args[0].Imm == 0
	return n.Op == Break || n.Op == Continue || n.Op == Return || alwaysTraps
}

// Displacement splits an address into a base and a constant number of bytes. If it has no constant part, the base is
// n.
func (n *Node) Displacement() (base *Node, bytes int64) {
	if n.Op == Offset && n.Args[1].Op == Const {
		return n.Args[0], int64(n.Args[1].Imm * n.Imm)
	}
	return n, 0
}

// Root returns the base address of a chain of Offset nodes. It follows at most MaxNesting of them.
func (n *Node) Root() *Node {
	for depth := 0; n.Op == Offset && depth < MaxNesting; depth++ {
		n = n.Args[0]
	}
	return n
}

// AccessType returns the type that a Load or a Store moves.
func (n *Node) AccessType() Type {
	if n.Op == Store {
		return n.Args[1].Type
	}
	return n.Type
}

// Walk visits each node of a list, before the nodes nested in it.
func Walk(list []*Node) iter.Seq[*Node] {
	return func(yield func(*Node) bool) { walk(list, yield) }
}

func walk(list []*Node, yield func(*Node) bool) bool {
	for _, n := range list {
		if !yield(n) || !walk(n.Body, yield) || !walk(n.Tail, yield) {
			return false
		}
	}
	return true
}

// IsDynamicShared reports whether n is the start of dynamic shared memory.
func (k *Kernel) IsDynamicShared(n *Node) bool { return n.Op == Address && int(n.Imm)+1 == k.Dynamic }

// PlaceStorage lays out the storage of one space. It returns the offset of each element of k.Storage that is in
// that space, and the total size in bytes.
func (k *Kernel) PlaceStorage(space Type) (offsets []int64, size int64) {
	offsets = make([]int64, len(k.Storage))
	for i, s := range k.Storage {
		if s.Space == space {
			offsets[i] = roundUp(size, s.Align)
			size = offsets[i] + s.Size
		}
	}
	return offsets, roundUp(size, 4)
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

// Opaque holds a kernel without exposing it. ir.Kernel is defined as this type.
type Opaque struct{ kernel *Kernel }

// NewOpaque wraps k.
func NewOpaque(k *Kernel) *Opaque { return &Opaque{k} }

// Kernel returns the wrapped kernel, or nil if there is none.
func (s *Opaque) Kernel() *Kernel {
	if s == nil {
		return nil
	}
	return s.kernel
}
