package optimize

import (
	"math"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// FastMath returns a copy of a kernel in which multiply-adds are fused, and float32
// divisions and square roots are approximate. It leaves precise nodes as they are.
//
// Unlike [Run], it changes results. So it runs before any other pass, and its choices are the same for every
// block, target and unroll depth.
func FastMath(source *tree.Kernel) *tree.Kernel {
	k := *source
	k.FastMath = true
	r := fastMathRewriter{kernel: &k, copies: make([]*tree.Node, source.Nodes), readValues: map[*tree.Node]*tree.Node{}}
	k.Body = r.copyList(source.Body)
	return &k
}

// fastMathRewriter copies a kernel. Each copy keeps the ID of its source.
type fastMathRewriter struct {
	kernel *tree.Kernel
	copies []*tree.Node // by Node.ID
	list   []*tree.Node // being written
	// assigned holds the value of each variable that the current straight-line code has assigned. readValues
	// holds the value that each Get of such a variable reads.
	assigned, readValues map[*tree.Node]*tree.Node
}

func (r *fastMathRewriter) copyList(source []*tree.Node) []*tree.Node {
	if len(source) == 0 {
		return nil
	}
	outer := r.list
	r.list, r.assigned = nil, map[*tree.Node]*tree.Node{}
	for _, n := range source {
		r.copyNode(n)
	}
	copied := r.list
	r.list, r.assigned = outer, map[*tree.Node]*tree.Node{}
	return copied
}

func (r *fastMathRewriter) copyNode(source *tree.Node) {
	n := new(*source)
	r.copies[n.ID] = n
	n.Args = slices.Clone(n.Args)
	for i, arg := range n.Args {
		if !arg.Op.IsLeaf() {
			n.Args[i] = r.copies[arg.ID]
		}
	}
	if n.Target != nil {
		n.Target = r.copies[n.Target.ID]
	}
	n.Body = r.copyList(n.Body)
	n.Tail = r.copyList(n.Tail)

	switch {
	case n.Op == tree.Var:
		r.assigned[n] = n.Args[0]
	case n.Op == tree.Set:
		r.assigned[n.Args[0]] = n.Args[1]
	case n.Precise:
	case n.Op == tree.Get:
		r.readValues[n] = r.valueOf(r.assigned[n.Args[0]])
	case (n.Op == tree.Add || n.Op == tree.Sub) && (n.Type == tree.F32 || n.Type == tree.F64):
		r.fuse(n)
	case n.Op == tree.Div && n.Type == tree.F32:
		r.divide(n)
	case n.Op == tree.Sqrt && n.Type == tree.F32:
		n.Op = tree.ApproxSqrt
	}
	r.list = append(r.list, n)
}

// valueOf looks through a variable to the value that it is known to hold.
func (r *fastMathRewriter) valueOf(n *tree.Node) *tree.Node {
	if value := r.readValues[n]; value != nil {
		return value
	}
	return n
}

func (r *fastMathRewriter) emit(op tree.Op, x *tree.Node) *tree.Node {
	n := newNode(r.kernel, op, x.Type, 0, x)
	r.list = append(r.list, n)
	return n
}

func (r *fastMathRewriter) negateIf(negate bool, x *tree.Node) *tree.Node {
	if negate {
		return r.emit(tree.Neg, x)
	}
	return x
}

// product returns the multiplication in n, if n is x*y or -(x*y). Otherwise it returns nil.
func (r *fastMathRewriter) product(n *tree.Node) (product *tree.Node, negated bool) {
	n = r.valueOf(n)
	if n.Op == tree.Neg && !n.Precise {
		n, negated = r.valueOf(n.Args[0]), true
	}
	if n.Op != tree.Mul || n.Precise {
		return nil, false
	}
	return n, negated
}

// fuse turns a sum or a difference into an FMA, if one of its terms is a product.
func (r *fastMathRewriter) fuse(n *tree.Node) {
	subtracted := [2]bool{false, n.Op == tree.Sub}
	for _, i := range [...]int{1, 0} { // a running total is usually on the left
		product, negated := r.product(n.Args[i])
		if product == nil {
			continue
		}
		factor := r.negateIf(negated != subtracted[i], product.Args[0])
		addend := r.negateIf(subtracted[1-i], n.Args[1-i])
		n.Op, n.Args = tree.FMA, []*tree.Node{factor, product.Args[1], addend}
		return
	}
}

// divide multiplies by a reciprocal, which divisions by one value can share.
func (r *fastMathRewriter) divide(n *tree.Node) {
	dividend, divisor := n.Args[0], n.Args[1]
	if divisor.Op == tree.Const {
		r.divideByConstant(n)
		return
	}
	inverse, operand := tree.ApproxReciprocal, divisor
	if root := r.valueOf(divisor); root.Op == tree.ApproxSqrt {
		inverse, operand = tree.ApproxReciprocalSqrt, root.Args[0]
	}
	if isConstant(dividend, tree.F32.FloatBits(1)) {
		n.Op, n.Args = inverse, []*tree.Node{operand}
		return
	}
	n.Op, n.Args[1] = tree.Mul, r.emit(inverse, operand)
}

// divideByConstant keeps the division if the reciprocal is not a normal number.
func (r *fastMathRewriter) divideByConstant(n *tree.Node) {
	const leastNormal = 0x1p-126
	inverse := 1 / tree.F32.FloatValue(n.Args[1].Imm)
	if size := math.Abs(inverse); size >= leastNormal && size <= math.MaxFloat32 {
		n.Op, n.Args[1] = tree.Mul, newNode(r.kernel, tree.Const, tree.F32, tree.F32.FloatBits(inverse))
	}
}
