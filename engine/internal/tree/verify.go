package tree

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// Verify reports the first way in which a built kernel is not well formed.
// Lowering assumes that there is none.
func Verify(k *Kernel) error {
	for _, p := range k.Params {
		if !p.Element().isPlain() {
			return diag.New(fmt.Sprintf("parameter %q has no valid type", p.Name), "give it one of the IR's types")
		}
	}
	v := verifier{kernel: k, inScope: make([]bool, k.Nodes)}
	return v.list(k.Body, nil)
}

type verifier struct {
	kernel  *Kernel
	inScope []bool
	// open holds the nodes whose Body is being verified.
	open []*Node
}

func (v *verifier) list(list []*Node, owner *Node) error {
	v.open = append(v.open, owner)
	for _, n := range list {
		if err := v.node(n); err != nil {
			return err
		}
		v.inScope[n.ID] = true
	}
	for _, n := range list {
		v.inScope[n.ID] = false
	}
	v.open = v.open[:len(v.open)-1]
	return nil
}

func (v *verifier) node(n *Node) error {
	for i, arg := range n.Args {
		if !arg.Op.IsLeaf() && !v.inScope[arg.ID] {
			return n.At.Error(fmt.Sprintf("%v uses a value from line %d outside the branch or loop that made it", n.Op, arg.At.Line),
				"carry the value out in a variable that is declared before the branch or loop")
		}
		wantsVariable := i == 0 && (n.Op == Get || n.Op == Set)
		if wantsVariable != (arg.Op == Var) {
			return n.At.Error(fmt.Sprintf("%v confuses a variable with a value", n.Op), "read the variable first")
		}
	}
	switch {
	case !wellTyped(n):
		return n.At.Error(describe(n)+" is not defined", "convert the operands to types that the operation takes")
	case (n.Op == Div || n.Op == Rem) && n.Type.IsInteger() && n.Args[1].Op == Const && n.Args[1].Imm == 0:
		return n.At.Error("the divisor is the constant zero", "divide by another value")
	case n.Op == CollectiveOp && !v.kernel.Collectives[n.Imm].wellTyped():
		return n.At.Error(v.kernel.Collectives[n.Imm].Kind.String()+" cannot combine its elements in that way", "use a sum, minimum or maximum of numbers, or a bitwise operation on integers")
	case n.Op == Break || n.Op == Continue:
		insideTarget := n.Target != nil && slices.Contains(v.open, n.Target)
		if !insideTarget || (n.Op == Continue && n.Target.Op != Loop) {
			return n.At.Error(fmt.Sprintf("%v is outside a loop", n.Op), "move it into the body of one")
		}
	}
	if err := v.list(n.Body, n); err != nil {
		return err
	}
	return v.list(n.Tail, nil)
}

func describe(n *Node) string {
	var operands []string
	for _, arg := range n.Args {
		operands = append(operands, arg.Type.String())
	}
	text := fmt.Sprintf("%v(%s)", n.Op, strings.Join(operands, ", "))
	if n.Type != Void {
		text += " giving " + n.Type.String()
	}
	return text
}

func wellTyped(n *Node) bool {
	t := n.Type
	takes := func(want ...Type) bool {
		return slices.EqualFunc(n.Args, want, func(arg *Node, t Type) bool { return arg.Type == t })
	}
	var x, y Type
	if len(n.Args) > 0 {
		x = n.Args[0].Type
	}
	if len(n.Args) > 1 {
		y = n.Args[1].Type
	}
	atomic := func(t Type) bool { return x.IsAddress() && t.IsInteger() && t.Size() >= 4 }

	switch n.Op {
	case Add, Sub, Mul, Div, Min, Max:
		return t.IsNumber() && takes(t, t)
	case Rem:
		return t.IsInteger() && takes(t, t)
	case And, Or, Xor:
		return (t.IsInteger() || t == Bool) && takes(t, t)
	case Shl, Shr:
		return t.IsInteger() && y.IsInteger() && !y.IsSigned() && takes(t, y)
	case Eq, Ne:
		return t == Bool && (x.IsScalar() || x.IsAddress()) && takes(x, x)
	case Lt, Le:
		return t == Bool && x.IsNumber() && takes(x, x)
	case Neg:
		return t.IsNumber() && takes(t)
	case Not:
		return (t.IsInteger() || t == Bool) && takes(t)
	case Abs, Sqrt, Floor, Ceil, Trunc, RoundEven:
		return t.IsFloat() && takes(t)
	case FMA:
		return t.IsFloat() && !t.IsHalf() && takes(t, t, t)
	case ApproxReciprocal, ApproxSqrt, ApproxReciprocalSqrt, ApproxExp2, ApproxLog2, ApproxSin, ApproxCos, ApproxTanh:
		return t == F32 && takes(t)
	case MulHigh:
		return (t == U32 || t == U64) && takes(t, t)
	case OnesCount, LeadingZeros, Reverse:
		return (t == U32 || t == U64) && takes(t)
	case Convert:
		// A 16-bit float converts only to float32, and only from a float.
		halvesAllowed := (!x.IsHalf() || t == F32) && (!t.IsHalf() || x.IsFloat())
		return t.IsNumber() && x.IsNumber() && t != x && halvesAllowed && takes(x)
	case Bitcast:
		return t.IsNumber() && x.IsNumber() && t.IsFloat() != x.IsFloat() && t.Size() == x.Size() && takes(x)
	case Select:
		return t != Void && takes(Bool, t, t)
	case Offset:
		return t.IsAddress() && y.IsInteger() && takes(t, y)
	case Var, Get:
		return (t.IsScalar() || t.IsAddress()) && takes(t)
	case Set:
		return takes(x, x)
	case Load:
		return t.IsScalar() && x.IsAddress() && takes(x)
	case Store:
		return y.IsScalar() && x.IsAddress() && takes(x, y)
	case AtomicLoad:
		return atomic(t) && takes(x)
	case AtomicStore:
		return atomic(y) && takes(x, y)
	case AtomicAdd, AtomicMin, AtomicMax:
		return x.IsAddress() && t.IsNumber() && t.Size() >= 4 && takes(x, t)
	case AtomicAnd, AtomicOr, AtomicXor, AtomicSwap:
		return atomic(t) && takes(x, t)
	case AtomicCAS:
		return atomic(t) && takes(x, t, t)
	case Shuffle:
		return t.IsScalar() && y.IsInteger() && takes(t, y)
	case DotProduct:
		return (t == I32 || t == U32) && takes(t, t, t)
	case Match:
		return t == U32 && x.IsInteger() && takes(x)
	case WholeWarp:
		return t == Bool && takes()
	case MatrixLoad:
		return t == U32 && (x == Global || x == Shared) && takes(x, I64)
	case MatrixMultiply:
		return t == SumType(Type(n.Imm)) && len(n.Args) == 2*TileWords+TileSums
	case Result:
		return takes(t)
	case Ballot:
		return t == U32 && takes(Bool)
	case WarpReduce:
		return canReduce(Op(n.Imm), t) && takes(t)
	case CollectiveOp:
		return takes(Global, I64, Global, I64)
	case Print:
		return x == Global && y == Local
	case If:
		return takes(Bool)
	case Check:
		return takes(Bool) || takes(Bool, U64, U64)
	case Block, Loop, Break, Continue, Return, Barrier, WarpBarrier, GridBarrier:
		return takes()
	default:
		return false
	}
}
