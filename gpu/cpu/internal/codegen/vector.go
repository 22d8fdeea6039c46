package codegen

import (
	"math/bits"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// direct lists the operations that are one instruction, on words and on longs.
var direct = map[ssa.Op][2]x64.VOp{
	ssa.Add: {x64.Vpaddd, x64.Vpaddq}, ssa.Sub: {x64.Vpsubd, x64.Vpsubq},
	ssa.And: {x64.Vpand, x64.Vpand}, ssa.Or: {x64.Vpor, x64.Vpor}, ssa.Xor: {x64.Vpxor, x64.Vpxor},
	ssa.FAdd: {x64.Vaddps, x64.Vaddpd}, ssa.FSub: {x64.Vsubps, x64.Vsubpd},
	ssa.FMul: {x64.Vmulps, x64.Vmulpd}, ssa.FDiv: {x64.Vdivps, x64.Vdivpd},
	ssa.FMin: {x64.Vminps, x64.Vminpd}, ssa.FMax: {x64.Vmaxps, x64.Vmaxpd},
}

// roundingBits encodes a rounding, for MXCSR and for vroundps.
var roundingBits = [...]byte{arith.Nearest: 0, arith.Down: 1, arith.Up: 2, arith.TowardZero: 3}

// suppressInexact keeps vroundps from flagging an inexact result.
const suppressInexact = 8

func (g *generator) vectorOp(v *ssa.Value) {
	if v.Op == ssa.Permute {
		g.permute(v)
		return
	}
	if v.Op == ssa.Field {
		g.field(v)
		return
	}
	if v.IsFloat() && v.Op != ssa.FRound && v.Aux != 0 {
		g.setRounding(arith.Rounding(v.Aux))
		defer g.setRounding(arith.Nearest)
	}
	for g.slice = 0; g.slice < g.slices && (g.slice == 0 || !v.IsAlike()); g.slice++ {
		g.sliceOp(v)
	}
}

func (g *generator) setRounding(r arith.Rounding) {
	const maskedAndRaised, modeShift = 0x1fbf, 13 // every exception is masked; nothing reads the flags
	const denormalsAreZero = 1 << 6
	control := maskedAndRaised | int64(roundingBits[r])<<modeShift
	if g.f.ZeroesSubnormals {
		control |= denormalsAreZero
	}
	g.LoadControl(g.splat(4, control))
}

func (g *generator) sliceOp(v *ssa.Value) {
	switch v.Op {
	case ssa.Compare, ssa.FCompare:
		g.defineVec(0, g.comparison(v))
	case ssa.GetLatch:
		g.getLatch(v)
	case ssa.GetRows:
		g.getRows(v)
	case ssa.Span:
		g.span(v)
	case ssa.OnesCount:
		g.onesCount(v)
	case ssa.LeadingZeros:
		g.leadingZeros(v)
	case ssa.Extend, ssa.Truncate, ssa.FResize, ssa.FromHalf, ssa.ToHalf, ssa.IntToFloat, ssa.FloatToInt:
		g.convert(v)
	default:
		g.eachHalf(v, func(half int) x64.Vec { return g.elementwise(v, half) })
	}
}

// eachHalf defines v's slice.
func (g *generator) eachHalf(v *ssa.Value, compute func(half int) x64.Vec) {
	for half := range min(halves(v), g.forms(v)) {
		g.defineVec(half, compute(half))
	}
}

// binary emits an instruction on the same half of both arguments.
func (g *generator) binary(op x64.VOp, x, y *ssa.Value, half int) x64.Vec {
	a, b := g.vec(x, half), g.vecOrMem(y, half)
	dst := g.tempVec()
	g.V3(op, dst, a, b)
	return dst
}

func (g *generator) elementwise(v *ssa.Value, half int) x64.Vec {
	x, y := v.Args[0], v.Args[len(v.Args)-1]
	switch v.Op {
	case ssa.Copy, ssa.Spread:
		return g.ownVec(x, half)
	case ssa.Mul:
		return g.multiply(v, half)
	case ssa.MulHigh:
		return g.multiplyHigh(v, half)
	case ssa.Div:
		if v.Kind == ssa.Long {
			return g.divideLongs(v, half)
		}
		return g.divideWords(v)
	case ssa.Shl, ssa.Shr:
		return g.shift(v, half)
	case ssa.Min, ssa.Max:
		return g.extremum(v, half)
	case ssa.Select:
		if g.fusedComparisons[x] {
			return g.compareAndSelect(v)
		}
		mask := g.widened(x64.Vpmovsxdq, x, v, half)
		ifFalse := g.vec(y, half)
		ifTrue := g.vecOrMem(v.Args[1], half)
		dst := g.tempVec()
		g.Blend(dst, ifFalse, ifTrue, mask)
		return dst
	case ssa.FSqrt:
		src, dst := g.vecOrMem(x, half), g.tempVec()
		g.V2(bySize(sizeOf(v), x64.Vsqrtps, x64.Vsqrtpd), dst, src)
		return dst
	case ssa.FRound:
		src, dst := g.vecOrMem(x, half), g.tempVec()
		g.V2Int(bySize(sizeOf(v), x64.Vroundps, x64.Vroundpd), dst, src, roundingBits[v.Aux]|suppressInexact)
		return dst
	case ssa.FMA:
		if _, inRegister := g.vectors.find(partOf(y, g.inSlice(y, half))); !g.diesHere(y) || y.FitsRegister() || !inRegister && g.diesHere(x) {
			factor := g.vec(v.Args[1], half)
			addend := g.vecOrMem(y, half)
			dst := g.ownVec(x, half)
			g.V3(bySize(sizeOf(v), x64.Vfmadd213ps, x64.Vfmadd213pd), dst, factor, addend)
			return dst
		}
		a := g.vec(x, half)
		b := g.vecOrMem(v.Args[1], half)
		dst := g.ownVec(y, half)
		g.V3(bySize(sizeOf(v), x64.Vfmadd231ps, x64.Vfmadd231pd), dst, a, b)
		return dst
	}
	return g.binary(direct[v.Op][halves(v)-1], x, y, half)
}

// widened returns the lanes of a word that go with one half of like, converted
// by op if like is a long.
func (g *generator) widened(op x64.VOp, word, like *ssa.Value, half int) x64.Vec {
	src := g.vec(word, 0)
	if like.Kind != ssa.Long {
		return src
	}
	dst := g.tempVec()
	if half == 1 {
		g.HighHalf(dst, src)
		src = dst
	}
	g.V2(op, dst, src)
	return dst
}

func (g *generator) shift(v *ssa.Value, half int) x64.Vec {
	op, amount := shiftOf(v), v.Args[1]
	src, dst := g.vec(v.Args[0], half), g.tempVec()
	if op == x64.Sar && v.Kind == ssa.Long && g.AVX512 && amount.Op == ssa.Const {
		g.V3(x64.Vpsravq, dst, src, g.splat(8, amount.Aux))
		return dst
	}
	if op == x64.Sar && v.Kind == ssa.Long {
		// AVX2 has no such instruction: shift the complement of a negative.
		const sign = scratchA
		g.V3(x64.Vpxor, sign, sign, sign)
		g.Compare(x64.Vpcmpgtq, sign, sign, src)
		g.V3(x64.Vpxor, dst, src, sign)
		defer g.V3(x64.Vpxor, dst, dst, sign)
		op, src = x64.Shr, dst
	}
	if amount.Op == ssa.Const {
		g.ShiftLanes(op, sizeOf(v), dst, src, int(amount.Aux))
		return dst
	}
	variable := map[x64.Shift]x64.VOp{
		x64.Shl: bySize(sizeOf(v), x64.Vpsllvd, x64.Vpsllvq), x64.Shr: bySize(sizeOf(v), x64.Vpsrlvd, x64.Vpsrlvq), x64.Sar: x64.Vpsravd}[op]
	g.V3(variable, dst, src, g.widened(x64.Vpmovzxdq, amount, v, half))
	return dst
}

func (g *generator) extremum(v *ssa.Value, half int) x64.Vec {
	x, y := v.Args[0], v.Args[1]
	if v.Kind != ssa.Long {
		ops := map[ssa.Op][2]x64.VOp{ssa.Min: {x64.Vpminud, x64.Vpminsd}, ssa.Max: {x64.Vpmaxud, x64.Vpmaxsd}}[v.Op]
		return g.binary(ops[arith.Bit(v.Signed)], x, y, half)
	}
	dst := g.greater(x, y, half, v.Signed)
	if v.Op == ssa.Max {
		x, y = y, x
	}
	g.Blend(dst, g.vec(x, half), g.vec(y, half), dst)
	return dst
}

// onesCount looks up each nibble, and sums the bytes with a multiplication.
func (g *generator) onesCount(v *ssa.Value) {
	const table, high = scratchA, scratchB
	var counts [x64.ConstantBytes]byte
	for i := range counts {
		counts[i] = byte(bits.OnesCount(uint(i % 16)))
	}
	x := g.vec(v.Args[0], 0)
	dst := g.tempVec()
	nibbles := g.splat(4, 0x0f0f0f0f)
	g.V2(x64.Vmovups, table, g.Constant(counts))
	g.ShiftLanes(x64.Shr, 4, high, x, 4)
	g.V3(x64.Vpand, high, high, nibbles)
	g.V3(x64.Vpand, dst, x, nibbles)
	g.V3(x64.Vpshufb, high, table, high)
	g.V3(x64.Vpshufb, dst, table, dst)
	g.V3(x64.Vpaddd, dst, dst, high)
	g.V3(x64.Vpmulld, dst, dst, g.splat(4, 0x01010101))
	g.ShiftLanes(x64.Shr, 4, dst, dst, 24)
	g.defineVec(0, dst)
}

// leadingZeros reads the exponent of the number as a float. Clearing a bit
// below the highest keeps that from rounding up.
func (g *generator) leadingZeros(v *ssa.Value) {
	const fractionBits, exponentOfTopBit = 23, 127 + 31
	x, dst := g.vec(v.Args[0], 0), g.tempVec()
	g.ShiftLanes(x64.Shr, 4, dst, x, 8)
	g.V3(x64.Vpandn, dst, dst, x)
	g.V2(x64.Vcvtdq2ps, dst, dst)
	g.ShiftLanes(x64.Shr, 4, dst, dst, fractionBits)
	g.V2(x64.Vmovups, scratchA, g.splat(4, exponentOfTopBit))
	g.V3(x64.Vpsubusw, dst, scratchA, dst) // a negative number saturates to 0
	g.V3(x64.Vpminud, dst, dst, g.splat(4, 32))
	g.defineVec(0, dst)
}
