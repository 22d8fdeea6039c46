package codegen

import (
	"math"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

func (g *generator) multiply(v *ssa.Value, half int) x64.Vec {
	x, y := v.Args[0], v.Args[1]
	unsignedWord := func(v *ssa.Value) bool { return v.Lo >= 0 && v.Hi <= math.MaxUint32 }
	switch {
	case v.Kind != ssa.Long:
		return g.binary(x64.Vpmulld, x, y, half)
	case x.FitsWord() && y.FitsWord():
		return g.binary(x64.Vpmuldq, x, y, half)
	case unsignedWord(x) && unsignedWord(y):
		return g.binary(x64.Vpmuludq, x, y, half)
	case g.AVX512:
		return g.binary(x64.Vpmullq, x, y, half)
	}
	a := g.vec(x, half)
	b := g.vec(y, half)
	cross := scratchA
	dst := g.tempVec()
	g.ShiftLanes(x64.Shr, 8, cross, a, 32)
	g.V3(x64.Vpmuludq, cross, cross, b)
	if !unsignedWord(y) {
		var highOfB x64.Operand = dst
		if y.Op == ssa.Const {
			highOfB = g.splat(8, y.Aux>>32)
		} else {
			g.ShiftLanes(x64.Shr, 8, dst, b, 32)
		}
		g.V3(x64.Vpmuludq, dst, a, highOfB)
		g.V3(x64.Vpaddq, cross, cross, dst)
	}
	g.ShiftLanes(x64.Shl, 8, cross, cross, 32)
	g.V3(x64.Vpmuludq, dst, a, b)
	g.V3(x64.Vpaddq, dst, dst, cross)
	return dst
}

func (g *generator) multiplyHigh(v *ssa.Value, half int) x64.Vec {
	a := g.vec(v.Args[0], half)
	b := g.vec(v.Args[1], half)
	dst := g.tempVec()
	if v.Kind == ssa.Long {
		g.highOfLongs(dst, a, b, v.Signed)
		return dst
	}
	const odd = scratchA
	op := x64.Vpmuludq
	if v.Signed {
		op = x64.Vpmuldq
	}
	g.ShiftLanes(x64.Shr, 8, dst, a, 32)
	g.ShiftLanes(x64.Shr, 8, odd, b, 32)
	g.V3(op, odd, odd, dst)
	g.V3(op, dst, a, b)
	g.ShiftLanes(x64.Shr, 8, dst, dst, 32)
	g.V3(x64.Vpand, odd, odd, g.splat(8, -1<<32))
	g.V3(x64.Vpor, dst, dst, odd)
	return dst
}

// highOfLongs is long multiplication, with words for digits.
func (g *generator) highOfLongs(dst, a, b x64.Vec, signed bool) {
	const middle, temp, highOfB = scratchA, scratchB, scratchC
	carryTo := func(sum, from x64.Vec) {
		g.ShiftLanes(x64.Shr, 8, temp, from, 32)
		g.V3(x64.Vpaddq, sum, sum, temp)
	}
	g.ShiftLanes(x64.Shr, 8, dst, a, 32)
	g.ShiftLanes(x64.Shr, 8, highOfB, b, 32)
	g.V3(x64.Vpmuludq, middle, dst, b)
	g.V3(x64.Vpmuludq, dst, dst, highOfB)
	g.V3(x64.Vpmuludq, temp, a, b)
	carryTo(middle, temp)
	carryTo(dst, middle)
	g.V3(x64.Vpand, middle, middle, g.splat(8, math.MaxUint32))
	g.V3(x64.Vpmuludq, temp, a, highOfB)
	g.V3(x64.Vpaddq, middle, middle, temp)
	carryTo(dst, middle)
	for i := 0; signed && i < 2; i, a, b = i+1, b, a {
		g.V3(x64.Vpxor, temp, temp, temp)
		g.Compare(x64.Vpcmpgtq, temp, temp, a)
		g.V3(x64.Vpand, temp, temp, b)
		g.V3(x64.Vpsubq, dst, dst, temp)
	}
}

// A quotient of numbers up to exactInFloat, found in float64, is close enough to
// truncate.
const exactInFloat = 1 << 52

func (g *generator) divideWords(v *ssa.Value) x64.Vec {
	x := v.Args[0]
	y := v.Args[1]
	longs := &ssa.Value{Kind: ssa.Long}
	var quotients [2]x64.Vec
	isSigned := v.Signed || x.Lo >= 0 && y.Lo >= 0
	for half := range quotients {
		if isSigned {
			q := g.widened(x64.Vcvtdq2pd, x, longs, half)
			g.V3(x64.Vdivpd, q, q, g.widened(x64.Vcvtdq2pd, y, longs, half))
			g.V2(x64.Vcvttpd2dq, q, q)
			quotients[half] = q
		} else {
			quotients[half] = g.widened(x64.Vpmovzxdq, x, longs, half)
			g.divideAsFloats(quotients[half], quotients[half], g.widened(x64.Vpmovzxdq, y, longs, half))
		}
	}
	dst, byZero := quotients[0], quotients[1]
	if isSigned {
		g.JoinHalves(dst, dst, quotients[1])
	} else {
		g.Words(dst, dst, quotients[1], x64.LowWords)
	}
	g.Compare(x64.Vpcmpeqd, byZero, g.vec(y, 0), g.splat(4, 0))
	g.V3(x64.Vpor, dst, dst, byZero)
	return dst
}

// divideLongs divides in float64 if every operand is small enough, as indices are. Otherwise it divides the
// lanes one by one.
func (g *generator) divideLongs(v *ssa.Value, half int) x64.Vec {
	a := g.vec(v.Args[0], half)
	b := g.vec(v.Args[1], half)
	dst := g.tempVec()
	done := g.NewLabel()
	g.V3(x64.Vpaddq, dst, b, g.ones())
	g.V3(x64.Vpor, dst, dst, a)
	g.TestLanes(dst, g.splat(8, -exactInFloat))
	g.JumpIf(x64.NotZero, g.OutOfLine(func() {
		g.V2(x64.VmovupsStore, a, stagedFirst)
		g.V2(x64.VmovupsStore, b, stagedSecond)
		g.Set(pending, int64(g.registerBytes-8))
		top := g.Here()
		g.Load(8, x64.RAX, stagedFirst.By(pending, 1))
		g.Load(8, x64.RCX, stagedSecond.By(pending, 1))
		g.divideOrMulHigh(v)
		g.Store(8, stagedResult.By(pending, 1), x64.RAX)
		g.DoInt(x64.Sub, 4, pending, 8)
		g.JumpIf(x64.AboveOrEqual, top)
		g.V2(x64.Vmovups, dst, stagedResult)
		g.Jump(done)
	}))
	g.divideAsFloats(dst, a, b)
	g.Bind(done)
	return dst
}

// divideAsFloats divides longs that are at most exactInFloat.
func (g *generator) divideAsFloats(dst, a, b x64.Vec) {
	const origin, divisor = scratchA, scratchB
	g.V2(x64.Vmovups, origin, g.splat(8, int64(math.Float64bits(exactInFloat))))
	g.V3(x64.Vpaddq, divisor, b, origin)
	g.V3(x64.Vpaddq, dst, a, origin)
	g.V3(x64.Vsubpd, divisor, divisor, origin)
	g.V3(x64.Vsubpd, dst, dst, origin)
	g.V3(x64.Vdivpd, dst, dst, divisor)
	g.V2Int(x64.Vroundpd, dst, dst, roundingBits[arith.TowardZero]|suppressInexact)
	g.V3(x64.Vaddpd, dst, dst, origin)
	g.V3(x64.Vpsubq, dst, dst, origin)
}
