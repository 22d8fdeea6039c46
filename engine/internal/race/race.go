// Package race proves that a kernel has no data race: that no thread stores to memory which another can load or
// store, unless a barrier separates them or both store the same value. Atomics do not race with each other.
//
// The proof follows two arbitrary threads. Each address becomes a polynomial in the thread's coordinates, the
// parameters and the iteration counts of loops. For each pair of accesses that no barrier separates, equal addresses
// must then imply that the two threads are the same thread.
//
// It assumes two things: that index arithmetic of 32 bits or more does not overflow, and that a divisor which is the
// same in every thread is not negative. In this package, "natural" means "not negative".
package race

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// Launch describes a set of launch shapes. The zero Launch includes every shape.
type Launch struct {
	// Block and Grid hold the size of each axis, or 0 if it can be any.
	Block, Grid [3]int
	// WholeWarps means that the block's size along x is a multiple of a warp's.
	WholeWarps bool
}

// Includes reports whether a launch of this grid and block is one of those that l describes.
func (l Launch) Includes(grid, block [3]int) bool {
	for axis := range 3 {
		blockMatches := l.Block[axis] == 0 || l.Block[axis] == block[axis]
		gridMatches := l.Grid[axis] == 0 || l.Grid[axis] == grid[axis]
		if !blockMatches || !gridMatches {
			return false
		}
	}
	return !l.WholeWarps || block[0]%tree.WarpSize == 0
}

// Intended returns the launches that a kernel seems to be written for. They have size 1 along y and z, unless
// the kernel reads that axis. A one-dimensional block has whole warps.
func Intended(k *tree.Kernel) Launch {
	var reads [tree.Coordinates][3]bool
	used := k.Used()
	for n := range tree.Walk(k.Body) {
		for _, arg := range n.Args {
			if arg.Op == tree.Builtin && used[arg.ID] {
				reads[arg.Coordinate()][arg.Axis()] = true
			}
		}
	}
	// Thread.Warp reads every axis of the block, only to number its threads.
	onlyNumbers := reads[tree.LocalID][2] && reads[tree.BlockDim][1]
	l := Launch{Block: k.Block}
	for axis := 1; axis < 3; axis++ {
		if reads[tree.GlobalID][axis] || (reads[tree.LocalID][axis] && !onlyNumbers) {
			continue
		}
		if k.Block[axis] == 0 {
			l.Block[axis] = 1
		}
		if !reads[tree.BlockID][axis] {
			l.Grid[axis] = 1
		}
	}
	l.WholeWarps = l.Block == [3]int{0, 1, 1}
	return l
}

// maxSteps bounds the work of a proof. A kernel that needs more counts as having a race.
const maxSteps = 200_000

// Free reports whether a kernel can be proved to have no data race in any of the launches l. The kernel must
// have passed [tree.Verify].
func Free(k *tree.Kernel, l Launch) bool {
	a := newAnalysis(k, l)
	a.statements(k.Body)
	for _, s := range [...]scope{sameBlock, otherBlock} {
		if len(a.coordinates[s]) > 0 && !a.isFreeIn(s) {
			return false
		}
	}
	return true
}

// scope says how the two threads of a proof are related.
type scope uint8

const (
	sameBlock scope = iota
	otherBlock
	scopes
)

// analysis is the state of one proof.
type analysis struct {
	kernel *tree.Kernel
	launch Launch
	dataflow
	written []bool // by parameter
	steps   int

	symbols  []symbol
	interned map[string]symbolID
	// builtins holds the value of each coordinate. coordinates holds, for each scope, the symbols that
	// distinguish its two threads.
	builtins    [tree.Coordinates][3]polynomial
	coordinates [scopes][]symbolID

	// values holds, by Node.ID, the value of each node and the present one of each variable.
	values   []value
	path     *path
	loop     *loop
	loops    map[*tree.Node]*loop
	exits    map[*tree.Node][]*path
	accesses map[*tree.Node]*access
	// provedDisjoint holds the differences of offsets that were proved to be nonzero without any path's conditions.
	provedDisjoint map[string]bool
	// cachedLaunchFacts is filled by launchFacts.
	cachedLaunchFacts *facts
}

func newAnalysis(k *tree.Kernel, l Launch) *analysis {
	a := &analysis{
		kernel: k, launch: l, dataflow: newDataflow(k, l), written: k.Written(),
		symbols: make([]symbol, 1), interned: map[string]symbolID{},
		values: make([]value, k.Nodes), loops: map[*tree.Node]*loop{}, exits: map[*tree.Node][]*path{},
		accesses: map[*tree.Node]*access{}, provedDisjoint: map[string]bool{},
	}
	a.declareCoordinates()
	return a
}
