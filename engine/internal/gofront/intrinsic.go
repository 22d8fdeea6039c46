package gofront

import (
	"go/types"
	"path"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// intrinsic compiles a function of the library that has no Go to inline.
type intrinsic func(c *compiler, call invocation) []value

// intrinsics is keyed by the last part of a package's path and a function's name, as in "bits.reverse".
var intrinsics = map[string]intrinsic{}

func intrinsicFor(f *types.Func) intrinsic { return intrinsics[path.Base(f.Pkg().Path())+"."+f.Name()] }

func init() {
	registerArithmetic()
	registerAtomics()
	registerCooperation()
}

// register gives an intrinsic some names, which are separated by spaces.
func register(names string, compile intrinsic) {
	for name := range strings.FieldsSeq(names) {
		intrinsics[name] = compile
	}
}

func registerArithmetic() {
	for names, op := range map[string]tree.Op{
		"math.Abs portable.abs kernel.Abs32": tree.Abs, "math.Sqrt portable.sqrt kernel.Sqrt32": tree.Sqrt,
		"math.Floor kernel.Floor32": tree.Floor, "math.Ceil kernel.Ceil32": tree.Ceil, "math.Trunc portable.trunc kernel.Trunc32": tree.Trunc,
		"math.RoundToEven portable.roundEven kernel.RoundToEven32": tree.RoundEven, "math.FMA portable.fma kernel.FMA32": tree.FMA,
		"math.Float32bits math.Float32frombits math.Float64bits math.Float64frombits": tree.Bitcast,
		"kernel.Bits kernel.Float16FromBits kernel.BFloat16FromBits":                  tree.Bitcast,
		"bits.onesCount": tree.OnesCount, "bits.leadingZeros": tree.LeadingZeros, "bits.reverse": tree.Reverse, "bits.mulHigh": tree.MulHigh,
		"kernel.DP4A": tree.DotProduct,
		"kernel.Add":  tree.Add, "kernel.Sub": tree.Sub, "kernel.Mul": tree.Mul, "kernel.Div": tree.Div, "kernel.Neg": tree.Neg, "kernel.Less": tree.Lt,
	} {
		register(names, func(c *compiler, call invocation) []value {
			var args []*tree.Node
			for _, arg := range call.args {
				args = append(args, arg.node)
			}
			return []value{{node: c.b.Emit(op, c.resultOf(call).scalar, args...)}}
		})
	}
	register("kernel.NewFloat16 kernel.NewBFloat16 kernel.Float32", func(c *compiler, call invocation) []value {
		return []value{{node: c.b.Convert(call.args[0].node, c.resultOf(call).scalar)}}
	})
	register("portable.single", func(c *compiler, call invocation) []value {
		return []value{{node: c.b.Bool(call.typeArgs[0].completed().scalar == tree.F32)}}
	})
	register("portable.pick", func(c *compiler, call invocation) []value {
		if c.resultOf(call).scalar == tree.F32 {
			return call.args[:1]
		}
		return call.args[1:]
	})
}

func (c *compiler) resultOf(call invocation) *goType { return c.goTypeOf(c.typeOf(call.syntax)) }
