package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// Go's int has 64 bits, and a GPU needs two to four instructions for a 64-bit operation where a 32-bit one needs
// one. Nearly every launch has sizes that fit 32 bits, so a kernel gets a second version for those launches. All
// threads choose the same version, since the choice depends only on the launch.

// In a small launch, lengths are below smallLength. Int parameters, and the grid's width in threads, are below
// smallSize. The sum of two values below smallSize still fits in an int32.
const (
	smallLength = 1 << 31
	smallSize   = 1 << 30
)

// Limit says that a leaf is not negative, and is less than a number.
type Limit struct {
	Leaf  *tree.Node
	Below int64
}

// Versions are the optimised forms of a kernel, as [Run] describes them.
type Versions struct {
	General *tree.Kernel
	// Small is for the launches that are within Limits. It is nil if it would not pay.
	Small  *tree.Kernel
	Limits []Limit
}

// RunVersions is [Run], with a version for small launches if the block is known.
func RunVersions(k *tree.Kernel, o Options) (v Versions, steps int) {
	general := newPassRunner(k, o)
	prepared := general.prepare(k)
	if general.forGPU() && prepared.kernel.Nodes <= maxVersionedNodes {
		v.Limits = findLimits(prepared.kernel, o.Block)
	}
	if len(v.Limits) == 0 {
		return Versions{General: general.finish(prepared)}, general.steps
	}
	small := &passRunner{Options: o, nodeBudget: general.nodeBudget, requiredBlock: general.requiredBlock, limits: map[leafName]int64{}}
	for _, limit := range v.Limits {
		small.limits[nameOf(limit.Leaf)] = limit.Below
	}
	v.Small = small.finish(small.simplify(prepared.kernel, passOptions{}))
	general.fallback = hasLoop(prepared.kernel)
	v.General = general.finish(prepared)
	if !general.fallback && cost(v.Small.Body)+testCost(v.Limits) >= cost(v.General.Body) {
		v.Small, v.Limits = nil, nil
	}
	return v, general.steps + small.steps
}

// maxVersionedNodes bounds a kernel that is written twice.
const maxVersionedNodes = 1 << 14

// leafName is the same for a leaf in every copy of a kernel.
type leafName struct {
	op  tree.Op
	imm uint64
}

func nameOf(leaf *tree.Node) leafName { return leafName{leaf.Op, leaf.Imm} }

// findLimits returns a limit for each length, each int parameter and the grid's width, if an index or a branch
// is computed from it. A parameter such as a seed therefore gets no limit.
func findLimits(k *tree.Kernel, block [3]int) (limits []Limit) {
	var pending []*tree.Node
	assigned := map[*tree.Node][]*tree.Node{}
	for n := range tree.Walk(k.Body) {
		switch n.Op {
		case tree.Set:
			assigned[n.Args[0]] = append(assigned[n.Args[0]], n.Args[1])
		case tree.Offset:
			pending = append(pending, n.Args[1])
		case tree.If, tree.Check:
			pending = append(pending, n.Args[0])
		}
	}
	seen := make([]bool, k.Nodes)
	usesGrid := false
	for i := 0; i < len(pending); i++ {
		n := pending[i]
		if seen[n.ID] {
			continue
		}
		seen[n.ID] = true
		switch {
		case n.Op == tree.Length:
			limits = append(limits, Limit{n, smallLength})
		case n.Op == tree.Argument && n.Type == tree.I64:
			limits = append(limits, Limit{n, smallSize})
		case n.Op == tree.Builtin:
			growsWithGrid := slices.Contains([]tree.Coordinate{tree.GlobalID, tree.BlockID, tree.GridDim}, n.Coordinate())
			usesGrid = usesGrid || (growsWithGrid && n.Axis() == 0)
		case carriesSize(n):
			pending = append(append(pending, n.Args...), assigned[n]...)
		}
	}
	if usesGrid {
		limits = append(limits, Limit{&tree.Node{Op: tree.Builtin, Type: tree.I32, Imm: gridWidth.imm}, smallSize / int64(block[0])})
	}
	return limits
}

var gridWidth = leafName{tree.Builtin, tree.GridDim.Along(0)}

// carriesSize reports whether small operands make a node cheaper, or keep it small.
func carriesSize(n *tree.Node) bool {
	switch n.Op {
	case tree.Add, tree.Sub, tree.Mul, tree.Div, tree.Rem, tree.Min, tree.Max, tree.Neg, tree.Select, tree.Var, tree.Get, tree.Convert:
		return isWide(n.Type) || n.Type == tree.Bool
	case tree.Shl, tree.Shr:
		return n.Type == tree.I64
	case tree.And, tree.Or, tree.Not:
		return n.Type == tree.Bool
	default:
		return n.Op.IsComparison() && n.Args[0].Op != tree.Load && n.Args[1].Op != tree.Load
	}
}

func hasLoop(k *tree.Kernel) bool {
	for n := range tree.Walk(k.Body) {
		if n.Op == tree.Loop {
			return true
		}
	}
	return false
}

// testCost estimates the instructions that choose a version.
func testCost(limits []Limit) int { return 2*len(limits) + 2 }

// cost estimates the instructions that a list without loops spends on integers.
func cost(list []*tree.Node) (total int) {
	for _, n := range list {
		switch {
		case n.Op == tree.If && n.Imm == Unlikely:
		case !n.Op.IsPure():
			total += cost(n.Body) + cost(n.Tail)
		case n.Op == tree.Convert, n.Op == tree.Offset && n.Args[len(n.Args)-1].Op == tree.Const:
		case !slices.ContainsFunc(n.Args, func(arg *tree.Node) bool { return isWide(arg.Type) }):
			total++
		case n.Op == tree.Div || n.Op == tree.Rem:
			total += 8 * slowWeight
		case n.Op == tree.Mul:
			total += 4
		default:
			total += 2
		}
	}
	return total
}
