package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/schedule"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

// Up to fewVectors, looking at each vector is faster than finding the active ones.
const fewVectors = 8

func (g *generator) hasFewVectors() bool { return g.f.Vectors() <= fewVectors }

// eachActiveVector emits a loop that runs body for each vector with an active thread. body can jump to next
// to skip the rest of its vector.
func (g *generator) eachActiveVector(body func(next x64.Label)) {
	g.eachVectorAmong(g.plan.AllVectors(), body)
}

// eachVectorAmong is eachActiveVector where no vector outside a range is active.
func (g *generator) eachVectorAmong(possible schedule.VectorRange, body func(next x64.Label)) {
	const toBePatched = 1 << 30
	next := g.NewLabel()
	isShort := possible.Last-possible.First < fewVectors
	if isShort {
		g.Set(vector, int64(possible.First*g.maskBytes))
	} else {
		g.Load(4, vector, firstVector)
	}
	if isShort && possible.First == 0 {
		g.Lea(8, section, inHeader(toBePatched))
	} else {
		g.MultiplyInt(4, section, vector, toBePatched)
		g.wantBytesPerMaskByte = append(g.wantBytesPerMaskByte, g.Here())
		g.Lea(8, section, inHeader(toBePatched).By(section, 1))
	}
	g.wantHeaderBytes = append(g.wantHeaderBytes, g.Here())
	if possible.First == possible.Last {
		body(next)
		g.Bind(next)
		return
	}

	top := g.Here()
	g.DoInt(x64.Cmp, g.maskBytes, activeLanes, 0)
	g.JumpIf(x64.Zero, next)
	body(next)
	g.Bind(next)
	g.DoInt(x64.Add, 8, section, toBePatched)
	g.wantVectorBytes = append(g.wantVectorBytes, g.Here())
	g.DoInt(x64.Add, 4, vector, int32(g.maskBytes))
	if isShort {
		g.DoInt(x64.Cmp, 4, vector, int32(possible.Last*g.maskBytes))
	} else {
		g.Do(x64.Cmp, 4, vector, lastVector)
	}
	g.JumpIf(x64.BelowOrEqual, top)
}
