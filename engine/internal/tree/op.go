package tree

// Op is what a node does. Arithmetic is Go's.
type Op uint8

// The operations. The canonical form holds their names, not their numbers.
const (
	// Leaves belong to no list, and can be used anywhere.

	Const       Op = iota // Imm is the bits, as Type.Wrap leaves them
	Argument              // the value or address of a parameter: see Node.Param
	Length                // the element count of buffer parameter Imm
	Builtin               // one axis of one of the thread's coordinates: see Coordinate.Along
	Lane                  // the thread's position in its warp
	SharedBytes           // the size of the block's dynamic shared memory
	Table                 // the Global address of Kernel.Tables[Imm]
	Address               // the start of Kernel.Storage[Imm]

	// These compute a value from their arguments alone.

	Add
	Sub
	Mul
	Div // an integer divisor has been checked against zero
	Rem
	Min
	Max
	And // of integers or of bools, like Or, Xor and Not
	Or
	Xor
	Shl // the count is unsigned, and of any width
	Shr
	Eq
	Ne
	Lt
	Le
	Neg
	Not
	Abs
	Sqrt
	Floor
	Ceil
	Trunc
	RoundEven
	FMA
	MulHigh    // the upper half of the full product of unsigned integers
	MulWide    // the 64-bit product of 32-bit integers, which only the optimiser makes
	DotProduct // Args[2] plus the products of the four bytes of Args[0] and Args[1]
	OnesCount
	LeadingZeros
	Reverse
	Convert
	Bitcast
	Select // Args[1] if Args[0], and otherwise Args[2]
	Offset // the address Args[0] + Args[1]*Imm

	// These are the hardware's approximations of float32 functions, which only fast
	// math uses. They are pure too, but devices differ, so they are never folded.

	ApproxReciprocal
	ApproxSqrt
	ApproxReciprocalSqrt
	ApproxExp2
	ApproxLog2
	ApproxSin
	ApproxCos
	ApproxTanh

	// These read or write state.

	Var   // declares a variable that starts as Args[0]; only Get and Set take it
	Get   // the present value of variable Args[0]
	Set   // variable Args[0] becomes Args[1]
	Load  // from address Args[0]
	Store // Args[1] at address Args[0]

	// Atomics are sequentially consistent unless Imm is Relaxed, and yield the old value.

	AtomicLoad
	AtomicStore
	AtomicAdd
	AtomicAnd
	AtomicOr
	AtomicXor
	AtomicMin
	AtomicMax
	AtomicSwap
	AtomicCAS // stores Args[2] if the old value is Args[1]

	// These wait for the threads of the warp that have not ended.

	Shuffle    // Args[0] of lane Args[1], or of this lane if that one is absent
	Ballot     // a bit for each lane in which Args[0] holds
	WarpReduce // Args[0] of every lane, combined by Op(Imm) in pairs, neighbours first
	Match      // a bit for each lane that has the same Args[0]
	WholeWarp  // whether all 32 lanes are still running
	// MatrixLoad reads a tile at address Args[0], with Args[1] elements from row to row: see Node.Tile.
	MatrixLoad
	// MatrixMultiply takes the words of two tiles of Type(Imm), and then the sums to add to.
	MatrixMultiply
	WarpBarrier

	// Result is result number Imm of the matrix operation Args[0]. The operation's own value is result 0.
	Result

	// Print calls C's printf with the format at Args[0]. The values are Args[2:], of 64 bits
	// each, and are passed through the Local memory at Args[1].
	Print

	// These decide what runs next.

	If          // runs Body if Args[0], and otherwise Tail
	Block       // runs Body
	Loop        // runs Body and then Tail, for ever
	Break       // goes past the end of Target, a Block or a Loop
	Continue    // goes from the Body of Target to its Tail
	Return      // ends the thread
	Check       // raises Kernel.Traps[Imm] unless Args[0], and reports Args[1:]
	Barrier     // waits for the block's running threads
	GridBarrier // waits for the grid's running threads
	// CollectiveOp performs Kernel.Collectives[Imm]. Its arguments are the address and length of the destination,
	// and then those of the source. Its Body is the code that does the same on a single rank.
	CollectiveOp
)

var opNames = [...]string{
	Const: "const", Argument: "argument", Length: "length", Builtin: "builtin", Address: "address",
	Add: "add", Sub: "sub", Mul: "mul", Div: "div", Rem: "rem", Min: "min", Max: "max",
	And: "and", Or: "or", Xor: "xor", Shl: "shl", Shr: "shr", Eq: "eq", Ne: "ne", Lt: "lt", Le: "le",
	Neg: "neg", Not: "not", Abs: "abs", Sqrt: "sqrt", Floor: "floor", Ceil: "ceil", Trunc: "trunc",
	RoundEven: "round", FMA: "fma", Convert: "convert", Bitcast: "bitcast", Select: "select", Offset: "offset",
	Var: "var", Get: "get", Set: "set", Load: "load", Store: "store",
	AtomicLoad: "atomic load", AtomicStore: "atomic store", AtomicAdd: "atomic add", AtomicAnd: "atomic and",
	AtomicOr: "atomic or", AtomicSwap: "atomic swap", AtomicCAS: "atomic compare-and-swap",
	If: "if", Block: "block", Loop: "loop", Break: "break", Continue: "continue", Return: "return",
	Print: "print", Check: "check", Barrier: "barrier", GridBarrier: "grid barrier", CollectiveOp: "collective",
	SharedBytes: "dynamic shared bytes", DotProduct: "dot product", Match: "warp match", WholeWarp: "whole warp",
	MatrixLoad: "matrix load", MatrixMultiply: "matrix multiply", Result: "result",
	Lane: "lane", Table: "table", MulHigh: "high multiply", MulWide: "wide multiply", OnesCount: "ones count", LeadingZeros: "leading zeros", Reverse: "reverse",
	AtomicXor: "atomic xor", AtomicMin: "atomic min", AtomicMax: "atomic max",
	Shuffle: "warp shuffle", Ballot: "warp ballot", WarpReduce: "warp reduction", WarpBarrier: "warp barrier",
	ApproxReciprocal: "approximate reciprocal", ApproxSqrt: "approximate sqrt", ApproxReciprocalSqrt: "approximate reciprocal sqrt",
	ApproxExp2: "approximate exp2", ApproxLog2: "approximate log2",
	ApproxSin: "approximate sin", ApproxCos: "approximate cos", ApproxTanh: "approximate tanh",
}

func (op Op) String() string { return opNames[op] }

// IsLeaf reports whether a node belongs to no list.
func (op Op) IsLeaf() bool { return op <= Address }

// IsPure reports whether the result depends on the arguments alone.
func (op Op) IsPure() bool { return op <= ApproxTanh }

// IsApproximate reports whether the result can differ between devices.
func (op Op) IsApproximate() bool { return op >= ApproxReciprocal && op <= ApproxTanh }

// IsComparison reports whether op compares two values.
func (op Op) IsComparison() bool { return op >= Eq && op <= Le }

// IsAtomic reports whether op is an atomic access to memory.
func (op Op) IsAtomic() bool { return op >= AtomicLoad && op <= AtomicCAS }

// IsUpdate reports whether op is an atomic from AtomicAdd to AtomicMax, each of which commutes.
func (op Op) IsUpdate() bool { return op >= AtomicAdd && op <= AtomicMax }

// UpdateOp returns the arithmetic of an atomic from AtomicAdd to AtomicMax.
func (op Op) UpdateOp() Op { return [...]Op{Add, And, Or, Xor, Min, Max}[op-AtomicAdd] }

// IsWarp reports whether op involves the other threads of a warp.
func (op Op) IsWarp() bool { return op >= Shuffle && op <= WarpBarrier }

// Coordinate is one of the thread's positions or sizes, each of which has an x, a y and a z.
type Coordinate uint64

// The coordinates, named as the fields of kernel.Thread are.
const (
	GlobalID Coordinate = iota
	LocalID
	BlockID
	BlockDim
	GridDim
	// Coordinates is the number of coordinates.
	Coordinates
)

// Along returns the Imm of the Builtin that reads one axis of c. The axis is from 0 to 2.
func (c Coordinate) Along(axis uint64) uint64 { return 3*uint64(c) + axis }

// Coordinate returns the coordinate that a Builtin reads.
func (n *Node) Coordinate() Coordinate { return Coordinate(n.Imm / 3) }

// Axis returns the axis that a Builtin reads.
func (n *Node) Axis() uint64 { return n.Imm % 3 }
