package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

func (g *generator) convert(v *ssa.Value) {
	x := v.Args[0]
	if v.Kind == ssa.Long {
		op := map[ssa.Op]x64.VOp{ssa.Extend: x64.Vpmovzxdq, ssa.FResize: x64.Vcvtps2pd, ssa.IntToFloat: x64.Vcvtdq2pd}[v.Op]
		if v.Signed {
			op = x64.Vpmovsxdq
		}
		g.eachHalf(v, func(half int) x64.Vec { return g.widened(op, x, v, half) })
		return
	}
	var src []x64.Vec
	for half := range halves(x) {
		src = append(src, g.vec(x, half))
	}
	dst := g.tempVec()
	g.toWord(v, dst, src)
	g.defineVec(0, dst)
}

func (g *generator) toWord(v *ssa.Value, dst x64.Vec, src []x64.Vec) {
	switch {
	case v.Op == ssa.Truncate:
		g.Words(dst, src[0], src[1], x64.LowWords)
	case v.Op == ssa.FromHalf:
		g.PackShorts(dst, src[0])
		g.V2(x64.Vcvtph2ps, dst, dst)
	case v.Op == ssa.ToHalf:
		const toNearest = 0
		g.V2Int(x64.Vcvtps2ph, src[0], dst, toNearest)
		g.V2(x64.Vpmovzxwd, dst, dst)
	case v.Op == ssa.IntToFloat:
		g.V2(x64.Vcvtdq2ps, dst, src[0])
	case len(src) == 1:
		g.V2(x64.Vcvttps2dq, dst, src[0])
	default:
		op, high := x64.Vcvttpd2dq, scratchA
		if v.Op == ssa.FResize {
			op = x64.Vcvtpd2ps
		}
		g.V2(op, dst, src[0])
		g.V2(op, high, src[1])
		g.JoinHalves(dst, dst, high)
	}
}
