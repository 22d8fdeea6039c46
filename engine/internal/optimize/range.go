package optimize

import (
	"math"
	"math/bits"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// valueRange is an inclusive range of values for an integer or a bool. A uint64 is read as an int64, so its
// range says something about its unsigned order only if the range is not negative.
type valueRange struct{ lo, hi int64 }

var fullRange = valueRange{math.MinInt64, math.MaxInt64}

func rangeOfType(t tree.Type) valueRange {
	switch width := 8 * t.Size(); {
	case t == tree.Bool:
		return valueRange{0, 1}
	case !t.IsInteger() || width == 64:
		return fullRange
	case t.IsSigned():
		return valueRange{-1 << (width - 1), 1<<(width-1) - 1}
	default:
		return valueRange{0, 1<<width - 1}
	}
}

// The limits of every launch. No device has 2^48 bytes for a buffer.
var (
	maxBlock = [3]int64{1024, 1024, 1024}
	maxGrid  = [3]int64{math.MaxInt32, math.MaxUint16, math.MaxUint16}
)

const maxLength = 1 << 48

func (p *passRunner) leafRange(n *tree.Node) valueRange {
	below, limited := p.limits[nameOf(n)]
	switch {
	case limited && n.Op != tree.Builtin:
		return valueRange{0, below - 1}
	case n.Op == tree.Const && (n.Type.IsInteger() || n.Type == tree.Bool):
		return valueRange{int64(n.Imm), int64(n.Imm)}
	case n.Op == tree.Length:
		return valueRange{0, maxLength}
	case n.Op == tree.SharedBytes:
		return valueRange{0, maxSharedBytes}
	case n.Op == tree.Lane:
		return valueRange{0, tree.WarpSize - 1}
	case n.Op == tree.Builtin:
		axis := n.Axis()
		fewest := int64(1)
		threads := maxBlock[axis]
		blocks := maxGrid[axis]
		if known := int64(max(p.Block[axis], p.requiredBlock[axis])); known != 0 {
			fewest, threads = known, known
		}
		if below, limited := p.limits[gridWidth]; limited && axis == 0 {
			blocks = below - 1
		}
		return [...]valueRange{
			tree.GlobalID: {0, threads*blocks - 1}, tree.LocalID: {0, threads - 1}, tree.BlockID: {0, blocks - 1},
			tree.BlockDim: {fewest, threads}, tree.GridDim: {1, blocks},
		}[n.Coordinate()]
	default:
		return rangeOfType(n.Type)
	}
}

// maxSharedBytes is far more than any device has for a block.
const maxSharedBytes = 1 << 28

func (a valueRange) union(b valueRange) valueRange {
	return valueRange{min(a.lo, b.lo), max(a.hi, b.hi)}
}
func (a valueRange) within(b valueRange) bool { return a.lo >= b.lo && a.hi <= b.hi }

// intersect returns the values in both ranges. If there are none, as happens in code that never runs, it returns a.
func (a valueRange) intersect(b valueRange) valueRange {
	if both := (valueRange{max(a.lo, b.lo), min(a.hi, b.hi)}); both.lo <= both.hi {
		return both
	}
	return a
}

func add(a, b int64) (sum int64, ok bool)       { return a + b, (a+b > a) == (b > 0) }
func subtract(a, b int64) (rest int64, ok bool) { return a - b, (a-b < a) == (b > 0) }

func multiply(a, b int64) (product int64, ok bool) {
	return a * b, a == 0 || a*b/a == b && (a != -1 || b != math.MinInt64)
}

// rangeFromCorners returns the range of an operation that is monotonic in each operand, by applying it to the
// ends of a and b. It reports false if any of those results overflows.
func rangeFromCorners(a, b valueRange, apply func(x, y int64) (int64, bool)) (valueRange, bool) {
	result := valueRange{math.MaxInt64, math.MinInt64}
	for _, x := range [...]int64{a.lo, a.hi} {
		for _, y := range [...]int64{b.lo, b.hi} {
			v, ok := apply(x, y)
			if !ok {
				return fullRange, false
			}
			result = result.union(valueRange{v, v})
		}
	}
	return result, true
}

// resultRange returns the range of an operation on integers, from the ranges of its last two operands. If exact
// is false, the result may have wrapped.
func resultRange(op tree.Op, t tree.Type, a, b valueRange) (result valueRange, exact bool) {
	ordered := t != tree.U64 || (a.lo >= 0 && b.lo >= 0)
	switch {
	case op == tree.Convert:
		result, exact = b, true
	case op == tree.Select:
		result, exact = a.union(b), true
	case op == tree.Add:
		result, exact = rangeFromCorners(a, b, add)
	case op == tree.Sub:
		result, exact = rangeFromCorners(a, b, subtract)
	case op == tree.Neg:
		result, exact = rangeFromCorners(valueRange{}, b, subtract)
	case op == tree.Mul || op == tree.MulWide:
		result, exact = rangeFromCorners(a, b, multiply)
	case op == tree.Shl && b.within(valueRange{0, 62}):
		result, exact = rangeFromCorners(a, valueRange{1 << b.lo, 1 << b.hi}, multiply)
	case op == tree.Shr && (t != tree.U64 || a.lo >= 0):
		if b.lo < 0 {
			b = valueRange{0, 64}
		}
		result, exact = rangeFromCorners(a, b, func(x, y int64) (int64, bool) { return x >> y, true })
	case op == tree.Shr && b.lo > 0:
		result = valueRange{0, int64(uint64(math.MaxUint64) >> b.lo)}
		exact = true
	case op == tree.Div && ordered && b.lo > 0:
		result, exact = rangeFromCorners(a, b, func(x, y int64) (int64, bool) { return x / y, true })
	case op == tree.Rem && ordered && b.lo > 0:
		result = valueRange{min(0, max(a.lo, 1-b.hi)), max(0, min(a.hi, b.hi-1))}
		exact = true
	case op == tree.Rem && t == tree.U64 && b.lo > 0:
		result = valueRange{0, b.hi - 1}
		exact = true
	case op == tree.Rem && a.lo >= 0:
		result = valueRange{0, a.hi}
		exact = true
	case op == tree.Min && ordered:
		result = valueRange{min(a.lo, b.lo), min(a.hi, b.hi)}
		exact = true
	case op == tree.Max && ordered:
		result = valueRange{max(a.lo, b.lo), max(a.hi, b.hi)}
		exact = true
	case (op == tree.And || op == tree.Min) && (a.lo >= 0 || b.lo >= 0):
		result = valueRange{0, min(a.unsignedMax(), b.unsignedMax())}
		exact = true
	case (op == tree.Or || op == tree.Xor) && a.lo >= 0 && b.lo >= 0:
		result = valueRange{0, int64(1<<uint(bits.Len64(uint64(a.hi|b.hi))) - uint64(1))}
		exact = true
	case op == tree.OnesCount || op == tree.LeadingZeros:
		result = valueRange{0, 8 * t.Size()}
		exact = true
	}
	if !exact || !result.within(rangeOfType(t)) {
		return rangeOfType(t), false
	}
	return result, true
}

// unsignedMax returns the top of the range, or math.MaxInt64 if the range includes negative values.
func (a valueRange) unsignedMax() int64 {
	if a.lo < 0 {
		return math.MaxInt64
	}
	return a.hi
}

// rangeDepth is how many levels of operands are consulted again when a node's range is looked up. More may be
// known about them now than when the node was made.
const rangeDepth = 2

// rangeOf returns the range of a value at the current point of the output.
func (s *simplifier) rangeOf(n *tree.Node) valueRange { return s.rangeAt(n, rangeDepth) }

func (s *simplifier) rangeAt(n *tree.Node, depth int) valueRange {
	s.steps++
	known := s.out.ranges[n.ID]
	if known.lo == known.hi {
		return known
	}
	if refined, found := s.refined.entries[n]; found {
		known = known.intersect(refined)
	}
	if n.Op == tree.Convert {
		depth++
	}
	if depth > 0 && !n.Op.IsLeaf() && n.Op.IsPure() {
		derived, _ := s.resultRangeAt(n.Op, n.Type, n.Args, depth-1)
		known = known.intersect(derived)
	}
	return known
}

func (s *simplifier) resultRangeAt(op tree.Op, t tree.Type, args []*tree.Node, depth int) (valueRange, bool) {
	last := args[len(args)-1]
	if !t.IsInteger() || !last.Type.IsInteger() {
		return rangeOfType(t), false
	}
	var a valueRange
	if len(args) > 1 {
		a = s.rangeAt(args[len(args)-2], depth)
	}
	return resultRange(op, t, a, s.rangeAt(last, depth))
}

// cannotWrap reports whether n is known to be the true result of its arithmetic.
func (s *simplifier) cannotWrap(n *tree.Node) bool {
	_, exact := s.resultRangeAt(n.Op, n.Type, n.Args, rangeDepth)
	return exact
}

// stripConversions removes the conversions around n that keep an integer's value.
func (s *simplifier) stripConversions(n *tree.Node) *tree.Node {
	for n.Op == tree.Convert && s.cannotWrap(n) {
		n = n.Args[0]
	}
	return n
}

// refine notes a bound that holds from here to the end of the scope.
func (s *simplifier) refine(n *tree.Node, bound valueRange) {
	if known := s.rangeOf(n); !known.within(bound) {
		s.refined.set(s.stripConversions(n), known.intersect(bound))
	}
}

// constantIfKnown replaces a value with a constant, if it can be only one.
func (s *simplifier) constantIfKnown(n *tree.Node) *tree.Node {
	if n.Op != tree.Const && (n.Type.IsInteger() || n.Type == tree.Bool) {
		if known := s.rangeAt(n, 0); known.lo == known.hi {
			return s.constant(n.Type, uint64(known.lo))
		}
	}
	return n
}
