// Package optimize rewrites a kernel into a faster one with the same meaning.
//
// Most of the work is done by one forward pass, the simplifier. It copies an input kernel to an output, and tracks
// what is known of each value and variable on the way. The other passes only reshape that copy so that the
// simplifier's next run can see more. Each pass takes time in proportion to the kernel, and runs a bounded number of
// times.
//
// Together with package lower, it does this to every kernel. Here d is the signature's ideal_unroll_depth.
//
//   - It computes constants, shares repeated expressions and loads, and removes dead code. It never reorders float
//     arithmetic.
//   - It removes the bounds checks that follow from ranges, an enclosing if, an early return, an earlier check or a
//     loop's condition. Neighbouring checks share one branch. A check that cannot fail in a narrow block also tests
//     the block's width, which lets the CPU device drop it.
//   - It narrows an int to 32 bits if its range fits.
//   - It turns small branches that only assign into selects, and moves a loop's test to its end.
//   - It fully unrolls small loops of up to 8d known iterations, and unrolls other small counted loops d times.
//   - It moves an array to registers if all its indices are constant after unrolling. For that it unrolls loops of
//     up to 256 iterations, or 8,192 if they clear an array, and adds at most 100,000 nodes.
//   - It joins neighbouring loads or stores that are provably aligned.
//   - It uses ld.global.nc for tables, and for parameters that the kernel never writes. A megakernel does so only
//     for tables.
//   - It has a loop whose end depends on other threads poll for a trap. The loop polls once in 64 iterations if it
//     has an atomic, a barrier or a warp operation, and otherwise once, on entry.
//
// A kernel that is compiled for one block, as on a GPU, also gets these:
//
//   - Its block is declared with .reqntid, so a thread can have all the registers that such a block allows.
//   - A copy with 32-bit indices is added where that pays. The copy runs if lengths are below 2³¹, the int
//     parameters that indices and branches use are in [0, 2³⁰), and the grid is under about 2³⁰ threads wide.
//   - An innermost loop's indices are checked once, at their first and last values. A fast copy of the loop then
//     has none of those checks, advances pointers, and is unrolled up to 4d times. A thread that fails the check
//     runs the original loop, so that a trap names the right index. If threads synchronise in the loop, the whole
//     block makes the same choice.
//   - Of several related indices into one array, only the lowest and the highest are checked.
//   - 16 bytes of 8- or 16-bit values move in one access.
//   - Division by a constant becomes a multiplication. 64-bit values are divided in 32 bits when both fit.
//   - The test for absent lanes is dropped where a warp is sure to be full. The aligned bar.sync is used if all
//     threads take the same path to each barrier.
//   - The kernel starts by testing whether an earlier launch has trapped: see package statuschain.
package optimize

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// Options are all that the result depends on, beside the kernel.
type Options struct {
	// Unroll is the unroll factor for counted loops. It also scales the limit on loops of known length that are
	// unrolled in full.
	Unroll int
	// OneRank replaces each collective with the code that does the same on a single rank.
	OneRank bool
	// Block is the only block that the kernel will run with, or zero for any.
	Block [3]int
}

// maxPromotions bounds the rounds of moving local arrays to registers. One round can make the indices of
// another array constant.
const maxPromotions = 4

// Run returns the optimised form of a kernel that has passed [tree.Verify], and
// the number of steps that it took. The result is fit only for lowering: it has
// no Continue, no loop with a Tail and no atomic on local memory, its Builtins
// are of 32 bits, and a Check reports integers of any type.
func Run(k *tree.Kernel, o Options) (optimised *tree.Kernel, steps int) {
	p := newPassRunner(k, o)
	k = p.finish(p.prepare(k))
	return k, p.steps
}

// forGPU reports whether to apply the optimisations that pay only on a GPU. A known block means a GPU, since
// only a GPU's code is compiled for one block. The CPU device does better with loops and checks as they were
// written.
func (o Options) forGPU() bool { return o.Block != [3]int{} }

// prepare runs the passes after which the kernel can still be optimised further.
func (p *passRunner) prepare(k *tree.Kernel) passResult {
	k = p.simplify(k, passOptions{}).kernel
	if flatten(k) {
		k = p.simplify(k, passOptions{}).kernel
	}
	last := p.unrollLoops(k)
	for range maxPromotions {
		if !promote(last.kernel) {
			break
		}
		flatten(last.kernel)
		last = p.unrollLoops(p.simplify(last.kernel, passOptions{}).kernel)
	}
	if p.forGPU() {
		hoistInvariants(last.kernel)
	}
	return last
}

// finish runs the last passes, after which the kernel is fit only for lowering.
func (p *passRunner) finish(prepared passResult) *tree.Kernel {
	final := p.simplify(prepared.kernel, passOptions{final: true, ranges: prepared.ranges, safeWidths: p.findSafeWidths(prepared.kernel)})
	hoistChecks(final.kernel, final.earlyLoads)
	dropUnusedStorage(final.kernel)
	return final.kernel
}

// passRunner runs the passes over one version of a kernel, and holds the state that they share.
type passRunner struct {
	Options
	// nodeBudget is the nodes that unrolling may still add.
	nodeBudget int
	steps      int // the work done so far, which tests keep in proportion to the kernel
	// limits holds upper bounds on some leaves. It is set only in the version for small launches: see
	// [Versions].
	limits map[leafName]int64
	// fallback is set in the general version of a kernel with loops that also has a version for small launches.
	// It seldom runs, so it is unrolled less.
	fallback bool
	// requiredBlock is the block that the kernel declares, or zero.
	requiredBlock [3]int
}

func newPassRunner(k *tree.Kernel, o Options) *passRunner {
	p := &passRunner{Options: o, nodeBudget: tree.MaxNodes}
	if k.BlockRequired {
		p.requiredBlock = k.Block
	}
	return p
}

// unrollLoops unrolls loops of known length. It allows longer ones if they index a local array, so that the array
// can move to registers. If an array stays in memory all the same, it starts again without that allowance.
func (p *passRunner) unrollLoops(k *tree.Kernel) passResult {
	nodeBudget := p.nodeBudget
	promotable := promotableStorage(k)
	result := p.simplify(k, passOptions{unroll: true, promotable: promotable})
	wasWasted := false
	for i, fixed := range constantlyIndexedStorage(result.kernel) {
		if !fixed && result.unrolledFor[i] {
			promotable[i] = false
			wasWasted = true
		}
	}
	if !wasWasted {
		return result
	}
	p.nodeBudget = nodeBudget
	return p.simplify(k, passOptions{unroll: true, promotable: promotable})
}

// newNode makes a node of k that is in no list yet.
func newNode(k *tree.Kernel, op tree.Op, t tree.Type, imm uint64, args ...*tree.Node) *tree.Node {
	k.Nodes++
	return &tree.Node{ID: k.Nodes - 1, Op: op, Type: t, Imm: imm, Args: args}
}

// rewriteLists replaces each list of a kernel, the nested ones first.
func rewriteLists(list []*tree.Node, rewrite func([]*tree.Node) []*tree.Node) []*tree.Node {
	if len(list) == 0 {
		return nil
	}
	for _, n := range list {
		n.Body, n.Tail = rewriteLists(n.Body, rewrite), rewriteLists(n.Tail, rewrite)
	}
	return rewrite(list)
}
