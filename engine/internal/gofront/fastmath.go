package gofront

import (
	"go/ast"
	"go/types"
	"math"
	"math/bits"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file holds what the front end does under fast math. It replaces the math
// functions that the hardware approximates, and marks the arithmetic that has to stay
// precise. optimize.FastMath does the rest.

// approximator writes arithmetic on float32.
type approximator struct{ *tree.Builder }

// approximations is indexed by a function's name in package math. Each entry takes
// the function's arguments as float32, and returns its results.
var approximations = map[string]func(a approximator, args []*tree.Node) []*tree.Node{
	"Sqrt":  ofOne(func(a approximator, x *tree.Node) *tree.Node { return a.Unary(tree.Sqrt, x) }),
	"Exp":   ofOne(func(a approximator, x *tree.Node) *tree.Node { return a.exp2(a.times(x, math.Log2E)) }),
	"Exp2":  ofOne(approximator.exp2),
	"Log":   ofOne(func(a approximator, x *tree.Node) *tree.Node { return a.times(a.log2(x), math.Ln2) }),
	"Log10": ofOne(func(a approximator, x *tree.Node) *tree.Node { return a.times(a.log2(x), math.Ln2/math.Ln10) }),
	"Log2":  ofOne(approximator.log2),
	"Sin":   ofOne(approximator.sin),
	"Cos":   ofOne(approximator.cos),
	"Tan":   ofOne(func(a approximator, x *tree.Node) *tree.Node { return a.Binary(tree.Div, a.sin(x), a.cos(x)) }),
	"Tanh":  ofOne(func(a approximator, x *tree.Node) *tree.Node { return a.Unary(tree.ApproxTanh, x) }),
	"Sincos": func(a approximator, args []*tree.Node) []*tree.Node {
		return []*tree.Node{a.sin(args[0]), a.cos(args[0])}
	},
	"Pow": func(a approximator, args []*tree.Node) []*tree.Node {
		return []*tree.Node{a.pow(args[0], args[1])}
	},
}

func ofOne(f func(approximator, *tree.Node) *tree.Node) func(approximator, []*tree.Node) []*tree.Node {
	return func(a approximator, args []*tree.Node) []*tree.Node { return []*tree.Node{f(a, args[0])} }
}

// toleratesFastMath holds the float32 functions that stay accurate when their own arithmetic is
// fused and approximate. The others rely on exact steps, or divide by any number.
var toleratesFastMath = map[string]bool{
	"Acos": true, "Asin": true, "Atan": true, "Cbrt": true, "Cosh": true, "Sinh": true, "Erf": true, "Erfc": true, "Log1p": true,
}

func (a approximator) exp2(x *tree.Node) *tree.Node { return a.Unary(tree.ApproxExp2, x) }
func (a approximator) log2(x *tree.Node) *tree.Node { return a.Unary(tree.ApproxLog2, x) }
func (a approximator) sin(x *tree.Node) *tree.Node  { return a.Unary(tree.ApproxSin, x) }
func (a approximator) cos(x *tree.Node) *tree.Node  { return a.Unary(tree.ApproxCos, x) }

func (a approximator) times(x *tree.Node, factor float64) *tree.Node {
	return a.Binary(tree.Mul, x, a.Float(tree.F32, factor))
}

// pow multiplies out a small whole exponent that is a constant, so that x can be negative.
func (a approximator) pow(x, y *tree.Node) *tree.Node {
	const maxMultiplied = 64
	exponent := tree.F32.FloatValue(y.Imm)
	if y.Op != tree.Const || exponent != math.Trunc(exponent) || math.Abs(exponent) > maxMultiplied {
		return a.exp2(a.Binary(tree.Mul, y, a.log2(x)))
	}
	if exponent == 0 {
		return a.Float(tree.F32, 1)
	}
	power, count := x, uint(math.Abs(exponent))
	for bit := bits.Len(count) - 2; bit >= 0; bit-- {
		power = a.Binary(tree.Mul, power, power)
		if count>>bit&1 != 0 {
			power = a.Binary(tree.Mul, power, x)
		}
	}
	if exponent < 0 {
		return a.Binary(tree.Div, a.Float(tree.F32, 1), power)
	}
	return power
}

func (c *compiler) approximate(name string, args []value) (results []value) {
	var nodes []*tree.Node
	for _, arg := range args {
		nodes = append(nodes, arg.node)
	}
	for _, result := range approximations[name](approximator{c.b}, nodes) {
		results = append(results, value{node: result})
	}
	return results
}

// fastLibraryCall compiles a call of a function that package portable supplies.
func (c *compiler) fastLibraryCall(call invocation, inline func() []value) []value {
	name, float := precisionOf(call.function)
	if float == types.Float32 && approximations[name] != nil {
		c.setPosition(call.syntax.Pos())
		return c.approximate(name, call.args)
	}
	wasPrecise := c.b.Precise
	c.b.Precise = float != types.Float32 || !toleratesFastMath[name]
	results := inline()
	c.b.Precise = wasPrecise
	return results
}

// fastNarrowedCall compiles the operand of float32(math.F(float64(x))) as the float32
// function, if x is a float32 and the hardware approximates F.
func (c *compiler) fastNarrowedCall(operand ast.Expr) (result value, ok bool) {
	call, isCall := ast.Unparen(operand).(*ast.CallExpr)
	if !isCall {
		return value{}, false
	}
	f, isFunction := c.objectOf(withoutTypeArguments(call.Fun)).(*types.Func)
	if !isFunction || f.Pkg() != libraries["math"]().pkg || approximations[f.Name()] == nil {
		return value{}, false
	}
	var singles []ast.Expr
	for _, arg := range call.Args {
		single := c.beforeWidening(arg)
		if single == nil {
			return value{}, false
		}
		singles = append(singles, single)
	}
	args := c.values(singles)
	for i, single := range singles {
		if known := c.info.Types[single].Value; known != nil {
			args[i].node = c.constant(known, tree.F32)
		}
	}
	return c.approximate(f.Name(), args)[0], true
}

// beforeWidening returns x if e is float64(x) for a float32 x, and e itself if it is a constant. Otherwise it
// returns nil.
func (c *compiler) beforeWidening(e ast.Expr) ast.Expr {
	if c.info.Types[e].Value != nil {
		return e
	}
	conversion, isCall := ast.Unparen(e).(*ast.CallExpr)
	if !isCall || !c.info.Types[conversion.Fun].IsType() || c.goTypeOf(c.typeOf(conversion.Args[0])).scalar != tree.F32 {
		return nil
	}
	return conversion.Args[0]
}

// preventFusion stops fast math from fusing n into a multiply-add. In Go, an explicit conversion of a product
// has that effect.
func preventFusion(n *tree.Node) {
	if n.Op == tree.Mul || n.Op == tree.Neg || n.Op == tree.Get {
		n.Precise = true
	}
}
