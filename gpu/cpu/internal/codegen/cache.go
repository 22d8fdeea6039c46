package codegen

import (
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/x64"
)

const lineBytes = 64

// prefetch emits prefetches for a regular access whose address is in RAX. It remembers the address that this
// vector used last time, in the previous iteration or block, and assumes that later addresses will keep the
// same distance. It changes RCX.
func (a *access) prefetch(step int64) {
	g, reach := a.g, int(step)*a.g.f.Lanes
	if !a.wantsPrefetch(step) || a.alreadyPrefetched() {
		return
	}
	last := x64.At(section, int32(g.section.scalar()))
	g.Load(8, x64.RCX, x64.RAX)
	g.Do(x64.Sub, 8, x64.RCX, last)
	g.Store(8, last, x64.RAX)
	for at := 0; at < reach; at += lineBytes {
		g.Prefetch(x64.At(x64.RAX, int32(at)).By(x64.RCX, a.PrefetchAhead))
	}
}

func (a *access) wantsPrefetch(step int64) bool {
	const mostLines = 4
	reach := int(step) * a.g.f.Lanes
	return a.PrefetchAhead > 0 && reach <= mostLines*lineBytes
}

// prefetchTile is prefetch for an irregular 16-byte load in a loop. The lanes of such a load often cover a
// few short rows of a matrix. The places must be relative to RAX.
func (a *access) prefetchTile(place func(lane int) x64.Mem) {
	g := a.g
	_, isRegular := a.Step()
	if a.Private || isRegular || a.v.Block.Loop == nil {
		return
	}
	last := x64.At(section, int32(g.section.scalar()))
	g.Lea(8, x64.RCX, place(0))
	g.Load(8, x64.RDX, x64.RCX)
	g.Do(x64.Sub, 8, x64.RDX, last)
	g.Store(8, last, x64.RCX)
	g.Do(x64.Add, 8, x64.RAX, x64.RDX)
	for lane := 0; lane < g.f.Lanes; lane += lineBytes / quadBytes {
		g.Prefetch(place(lane))
	}
	g.Do(x64.Sub, 8, x64.RAX, x64.RDX)
}

// alreadyPrefetched reports whether an earlier access in this list of steps has prefetched nearly the same
// offset. If none has, it records this one. It ignores the region, so a[i] and b[i] may share one prefetch.
// Prefetching both made the benchmarks no faster.
func (a *access) alreadyPrefetched() bool {
	key := [2]*ssa.Value{a.Base, a.Index}
	for _, offset := range a.g.prefetches[key] {
		if max(offset-a.Offset, a.Offset-offset) < lineBytes {
			return true
		}
	}
	a.g.prefetches[key] = append(a.g.prefetches[key], a.Offset)
	return false
}

func (a *access) streams() bool {
	return a.Streams && !a.v.Is128Bit() && a.v.Size >= 4 && a.v.Size*a.g.f.Lanes >= lineBytes
}

// tryStreaming finishes a store of whole lines at RAX without first reading them
// into the cache.
func (a *access) tryStreaming() {
	g, unaligned := a.g, a.g.NewLabel()
	g.TestByte(x64.RAX, lineBytes-1)
	g.JumpIf(x64.NotZero, unaligned)
	for form := range g.slices * halves(a.Data) {
		g.V2(x64.Vmovntps, g.held(a.Data, form, scratchA), x64.At(x64.RAX, int32(form*g.registerBytes)))
	}
	g.Jump(a.done)
	g.Bind(unaligned)
}

// loadIndex loads an index from a list. It also reads an index further along the list, which machine.Padding
// makes safe, and prefetches the element that it selects. The processor would not look that far ahead by
// itself when rows are short.
func (l *serial) loadIndex(a *access, place x64.Mem) {
	const ahead = lineBytes - 4
	g := l.g
	g.copyBetween(4, l.places[a.v], place)
	if _, inMemory := l.places[a.v].(x64.Mem); inMemory {
		return // the copy overwrote RDX, which place may use
	}
	g.Load(4, x64.RAX, place.Plus(ahead))
	scale := int(a.Feeds.Scale)
	if l.lookedUp != nil && l.lookedUp.Slot == a.Feeds.Slot {
		g.Prefetch(x64.At(x64.RDX, 0).By(x64.RAX, scale))
	} else {
		g.Lea(8, x64.RAX, x64.Scaled(x64.RAX, scale))
		g.Do(x64.Add, 8, x64.RAX, region(a.Feeds.Slot).Plus(regionBase))
		g.Prefetch(x64.At(x64.RAX, 0))
	}
}
