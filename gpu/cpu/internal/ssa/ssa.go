// Package ssa turns a kernel into the form that a vector back end wants.
//
// The model is that a whole thread block runs in lockstep under a mask. Basic blocks run in one fixed order,
// each as a loop over vectors of Lanes threads, and threads that branch ahead wait at their target until the
// order reaches it. So a barrier is normally free, and whatever is the same for all threads is computed once.
// This package finds that order, and how much of each value really differs between threads. It knows nothing
// of any processor.
//
// A word is 32 bits and a long is 64. A thread's rank is its linear index in its block. A [Block] is a basic
// block, while [Spec].Block is the shape of a thread block. [Build] lists the passes in order.
package ssa

import (
	"cmp"
	"errors"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
)

// Spec is what the code may assume about a launch.
type Spec struct {
	// Block is the shape of the threads that run together. Normally that is the launch's block, and
	// MergedFrom is zero. When blocks are merged, MergedFrom is the launch's block, and Block covers some
	// rows of several such blocks. Its three axes then count the threads in a row, the blocks, and the rows.
	Block, MergedFrom machine.Dim
	Bounds            Bounds
	Fixed             Fixed
	// Pointers says where the parameters hold the buffers' addresses.
	Pointers []machine.Pointer
	Regions  []Traits // by slot
	// RegisterLanes is the number of words in the widest register: 8 or 16.
	RegisterLanes int
	// Lanes, unless 0, overrides the choice of a vector's length where it can.
	Lanes int
}

// Fixed holds the sizes that the code is specialised on. Its zero value fixes none.
type Fixed struct {
	Params map[isa.Extent]int64
	// Each of the others is 0 if it is not fixed.
	Grid               [3]int64
	DynamicSharedBytes int64
	Buffers            []BufferSize // from isa.FirstBufferSlot on
}

// BufferSize is how many bytes of a buffer a kernel may read, and write.
type BufferSize struct{ Readable, Writable int64 }

// Traits are the properties of a region that the code depends on.
type Traits uint8

// RegionAlignment is enough for any access.
const RegionAlignment = 32

// The traits.
const (
	// A Copyable region is small enough for each core to have its own copy, as a machine.Tally needs.
	Copyable Traits = 1 << iota
	// An Uncached region is too large to stay in the processor's caches.
	Uncached
	// An Unaligned region does not start at a multiple of RegionAlignment.
	Unaligned
	// An Aliased region is part of the same allocation as another region.
	Aliased
)

// Bounds are upper bounds on a launch's size and on its integer parameters, read as unsigned.
type Bounds struct {
	Threads [3]int64 // along each axis of the grid
	Params  []ParamBound
}

// ParamBound is the bound of an integer among the parameters.
type ParamBound struct {
	isa.Extent
	Most int64
}

// Unbounded is a bound that promises nothing.
const Unbounded = -1

// Func is a kernel in SSA form, built for the launches that fit its Spec.
type Func struct {
	Spec
	// Program is the kernel, or a rewritten copy of it. Value.Instr is an index into its instructions.
	Program *isa.Program
	// Lanes is the number of threads in a vector.
	Lanes int
	// Blocks is in running order: every edge goes forward but a loop's one back
	// edge, which leaves the last block of the loop.
	Blocks       []*Block
	Tallies      []machine.Tally
	Permutations []isa.Permutation
	// Streams reports that some store bypasses the cache.
	Streams bool
	// NeedsTiles is set if there is an access whose neighbouring threads are far apart, as in a
	// transposition.
	NeedsTiles bool
	// ZeroesSubnormals means that the code has to run with subnormal operands read as zeros.
	ZeroesSubnormals bool
	Values           int // the number of values created, which exceeds every ID

	paddedThreads      int
	translations       []translation // by instruction
	leaves             map[leafKey]*Value
	tables             [][]int64
	tableNumbers       map[string]int
	permutationNumbers map[isa.Permutation]int
	strideTables       map[*Value][]int64
	budget             int
	interruption       func() error
}

// Block is a basic block.
type Block struct {
	Index int
	Phis  []*Value
	// Call, if set, is an instruction that may need Go, such as a barrier. It runs before the Values.
	Call   *Value
	Values []*Value
	// Cond chooses Succs[0] when true: it is a Pred, or a Scalar with a bit for
	// each lane. A nil successor ends the thread.
	Cond   *Value
	Succs  []*Block
	Preds  []*Block
	Loop   *Loop // the innermost one
	Serial *Serial
	// Mixed reports that the threads which run this block together may have come by different edges, or from
	// different iterations of a loop.
	Mixed bool
	// IsCold marks a block that only an error seems to lead to.
	IsCold bool

	// lastInstr is the instruction that ends the block, or else one that is no branch.
	lastInstr int
}

// Loop is the blocks from index First to Last. Code outside the loop reads the loop's values only through
// phis.
type Loop struct {
	Parent      *Loop
	First, Last int
	Waiting     Waiting
	// ByVector means that the vectors need not run the loop in lockstep. Each can make many iterations before
	// the next makes any. No value computed from the loop's phis is then uniform.
	ByVector bool
	// hasRowPerLane means that the loop walks a long row for each thread, and not for each warp.
	hasRowPerLane bool
}

// Contains reports whether b is in the loop or one within it.
func (l *Loop) Contains(b *Block) bool { return b != nil && b.Index >= l.First && b.Index <= l.Last }

// Kind is the width of a value. Narrower integers are zero-extended words.
type Kind uint8

// The kinds. A Pred is a word of all zeros or all ones.
const (
	Void Kind = iota
	Pred
	Word
	Long
)

// Bits is the width of the kind.
func (k Kind) Bits() int {
	if k == Long {
		return 64
	}
	return 32
}

// wrap returns the signed reading of n's low bits.
func (k Kind) wrap(n int64) int64 {
	if k == Long {
		return n
	}
	return int64(int32(n))
}

// normal returns n as it is stored in a constant of this kind.
func (k Kind) normal(n int64) int64 {
	if k == Pred {
		return -(n & 1)
	}
	return k.wrap(n)
}

// Op is an operation.
type Op uint8

// Leaves, which belong to no block.
const (
	Const      Op = iota // Aux
	Thread               // the sum of Strides times the thread's index, or else table number Aux
	BlockIndex           // on the axis Aux; of the first block, if blocks are merged
	GridSize             // on the axis Aux
	FirstRow             // the first of the current rows, if blocks are merged
	DynamicShared
	Param   // Size bytes at offset Aux
	Timer   // the time at which the code was last entered, so it has to be copied
	Address // the generic address of the buffer in slot Aux
	Host    // the host's address of the region in slot Aux

	// Integer operations. A shift's amount is a word less than the width.
	Add
	Sub
	Mul
	MulHigh
	Div // as arith.Div
	Min
	Max
	And
	Or
	Xor
	Shl
	Shr
	Compare
	Select // Args[1] if Args[0], else Args[2]
	Extend
	Truncate
	OnesCount    // of a word
	LeadingZeros // of a word
	Copy
	// First, Below and LowOnes are only ever Scalar.
	First   // its argument's value in the first lane
	Below   // a bit for each lane in which Args[0] + lane×Aux has the Relation to Args[1]
	LowOnes // a word whose n lowest bits are set, where its argument n is at most 32

	// Operations that exist only on vectors.
	Spread    // its argument, as a vector
	Span      // whether the thread's rank is at least Args[0] and below Args[1]
	Flush     // turns a subnormal of the ptx.Type in Aux into zero; splitUniforms expands it
	Canonical // turns any NaN into arith.NaN; splitUniforms expands it
	GetLatch  // the word number Aux that its argument, a Load of 16 bytes, left in the latch
	GetRows   // as in isa, of the matrix number Aux
	Field     // the word number Aux that its argument, a Fetch, read
	Permute   // by Func.Permutations[Aux]
	FAdd      // FAdd to FMA round by the arith.Rounding in Aux
	FSub
	FMul
	FDiv
	FSqrt
	FMA
	FMin // the second argument, if neither is less
	FMax
	FCompare
	FRound     // to a whole number, by the arith.Rounding in Aux
	FResize    // between float32 and float64
	FromHalf   // to float32
	ToHalf     // from float32
	IntToFloat // of a signed word
	FloatToInt // toward zero; the result is unspecified unless a signed word can hold it

	Phi
	Load
	Store  // of Args[1]
	Atomic // with Args[1], and Args[2] for a compare-and-swap
	// Locate checks the Members of its Access, and gives the host's address of the
	// lowest. It exists only in a Serial.
	Locate
	// Fetch reads FetchBytes for each lane, in place of the Members of its Access.
	Fetch
	Fence
	SetLatch // to its four arguments, for the Store of 16 bytes that follows
	Call     // of the instruction Instr, with the operands Args
)

// IsLeaf reports whether o is a value that is ready before the kernel starts.
func (o Op) IsLeaf() bool { return o <= Host }

func (o Op) hasScalarForm() bool { return o < Spread }

// IsFloat reports whether v is arithmetic on floats, or a conversion to or from them.
func (v *Value) IsFloat() bool { return v.Op >= FAdd && v.Op < Phi }

// Is128Bit reports whether v is a 16-byte access. Its data is in the latch that package isa describes.
func (v *Value) Is128Bit() bool { return v.Size == 16 }

// IsAccess reports whether v is a Load, a Store or an Atomic.
func (v *Value) IsAccess() bool { return v.Op >= Load && v.Op <= Atomic }

// Value is one operation and its result, for every thread. The comment on each Op says what Aux and Args
// mean.
type Value struct {
	ID        int
	Op        Op
	Kind      Kind
	Signed    bool
	Relation  arith.Relation
	Size      int
	Aux       int64
	Strides   Strides
	Instr     int // in the program, for an access or a call
	Args      []*Value
	Block     *Block
	Access    *Access
	Variation Variation
	Uses      int
	facts
	// active is the value's range in the threads that really compute it. It is valid if hasActive. See
	// findRanges.
	active    facts
	hasActive bool
	real      realRange
	// isBlockIndex marks the index of a merged block. That index can be outside the grid only in an inactive
	// lane.
	isBlockIndex bool
	// isExtremum marks a Select that handles a NaN operand of a minimum or a maximum.
	isExtremum bool
	// These three are set by findLongsToNarrow.
	variesInVector, isFlatInVector, narrows bool
	// isProven marks an access that is in bounds in every thread that makes it. addressZeros is the number of
	// low bits of its address that are zero in those threads.
	isProven     bool
	addressZeros int

	// slot is the region that an access is expected in. Unless it is 0, the address is an offset there.
	slot int
	// afterEffect marks a load that follows a store, an atomic, a fence or an ordered load in its block. It
	// must not be moved ahead of them.
	afterEffect bool
	// feedsScalar marks a value that an address or an integer operation reads.
	feedsScalar bool
	// loaded marks a value that depends on data which each thread loaded from its own address. For alike, see
	// IsAlike.
	loaded, alike  bool
	repeats        bool // its lanes repeat after every four
	fillsLatch     bool // it must fill the latch in every lane, since a Store reads the latch
	mayBeSubnormal bool
	replacement    *Value
}

func (v *Value) isConst(n int64) bool { return v.Op == Const && v.Aux == n }

// ErrTooComplex means that compiling would take far longer than a kernel of
// this size should.
var ErrTooComplex = errors.New("the kernel's control flow is too complex to compile")

// spend takes n from the compile's work budget, and reports whether any is left. Passes call it wherever an
// unusual kernel could make them slow. An interruption empties the budget, which ends every pass.
func (f *Func) spend(n int) (ok bool) {
	f.budget -= n
	if f.Interruption() != nil {
		f.budget = -1
	}
	return f.budget >= 0
}

// Interruption returns the reason why compiling has to stop, or nil.
func (f *Func) Interruption() error { return f.interruption() }

// reset forgets an earlier translation.
func (f *Func) reset() {
	f.Blocks = nil
	f.Permutations = nil
	f.tables = nil
	f.Values = 0
	f.translations = make([]translation, len(f.Program.Instrs))
	f.leaves = map[leafKey]*Value{}
	f.tableNumbers = map[string]int{}
	f.permutationNumbers = map[isa.Permutation]int{}
	f.strideTables = map[*Value][]int64{}
}

// Build analyses a program for the launches that fit spec.
func Build(p *isa.Program, spec Spec, interruption func() error) (*Func, error) {
	f := &Func{Spec: spec, Program: p, Lanes: MinLanes, paddedThreads: pad(p, spec), budget: 1<<22 + 64*len(p.Instrs), interruption: interruption}
	inferOverBlock := func() { f.inferVariations(wholeBlock) }
	inferInVector := func() { f.inferVariations(oneVector) }
	for _, pass := range []func(){
		// These passes see one thread's program.
		f.analyse, f.findWaits, f.findColdBlocks,
		inferOverBlock, f.flattenBranches, f.skipCleanups, f.prune, f.sinkIntoColdBlocks, f.prune, f.findSubnormals,
		inferInVector, f.findLongsToNarrow, inferOverBlock, f.hoistInvariants, f.findRowWalks,
		// From here on, uniform values are separate from those that differ between threads.
		f.splitUniforms, f.prune, f.chooseLanes, f.formGuards,
		f.formAccesses, f.dropRedundantStores, f.groupStores, f.groupLoads, f.prune, f.choosePrefetches,
		f.rebasePointers, f.findIndexLists, f.shareChecks, f.prune, f.findAlike,
	} {
		pass()
		if !f.spend(0) {
			return nil, cmp.Or(interruption(), ErrTooComplex)
		}
	}
	return f, nil
}
