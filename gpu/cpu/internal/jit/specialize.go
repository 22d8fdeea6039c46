package jit

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// Code that is compiled for a launch's exact sizes is faster than general code: strides and divisors are
// constants, loops have known lengths, and most bounds checks are proved away. The sizes are the integer
// parameters, the grid, and the lengths of the buffers.
//
// A kernel's first launch has to be compiled anyway, so a large one gets specialised code at once. After
// that, a set of sizes gets its own code when it is hot: when its launches have together run for as long as a
// compile takes. So compiling never costs much more time than the launches themselves.

const (
	// A size that has taken more than maxValues values, as a seed or a time step does, is no
	// longer specialised on.
	maxValues = 8
	// A first launch is large if it has this many threads, or a buffer of this many bytes.
	largeThreads, largeBytes = 1 << 14, 1 << 18
	// Launches shorter than shortestCounted do not make their sizes hot. Looking up their specialised code
	// would cost as much as it saves.
	shortestCounted = 50 * time.Microsecond
)

// Policy says when to specialise. Tests set it, to reach both kinds of code.
type Policy uint8

// The policies.
const (
	WhenItPays Policy = iota
	Always
	Never
)

// specializer tracks the sizes of one kind of launch.
type specializer struct {
	// params are the integer parameters that hold no pointer.
	params []isa.Extent
	// seen has the distinct values of each size, up to one more than maxValues.
	seen [][]uint64
	// sizes holds the sizes of the latest launch.
	sizes   []uint64
	entries map[string]*specialization
	// initial is the entry of a large first launch, which is used without being hot. It is cleared by the
	// first launch whose sizes are different and not hot.
	initial *specialization
	// anyIsHot is set once some entry is hot. Until then, a launch looks up its entry only if initial is set.
	anyIsHot bool
}

// specialization is the code and the total running time for one set of sizes.
type specialization struct {
	kernel machine.Kernel // nil until it is compiled
	ranFor time.Duration
}

func newSpecializer(params []ssa.ParamBound, pointers []machine.Pointer) *specializer {
	s := &specializer{entries: map[string]*specialization{}}
	for _, param := range params {
		overlaps := func(p machine.Pointer) bool { return param.Offset < p.At+8 && p.At < param.Offset+param.Size }
		if !slices.ContainsFunc(pointers, overlaps) {
			s.params = append(s.params, param.Extent)
		}
	}
	return s
}

func isLarge(l *machine.Launch) bool {
	return l.Grid.Count() >= largeThreads/l.Block.Count() ||
		slices.ContainsFunc(l.Memory, func(r machine.Region) bool { return r.Readable >= largeBytes })
}

// observe records a launch's sizes, and appends to key those that are still specialised on.
func (s *specializer) observe(key []byte, l *machine.Launch) []byte {
	s.sizes = s.sizes[:0]
	for _, param := range s.params {
		s.sizes = append(s.sizes, paramAt(l, param.Offset, param.Size))
	}
	s.sizes = append(s.sizes, uint64(l.Grid[0]), uint64(l.Grid[1]), uint64(l.Grid[2]), uint64(l.DynamicSharedBytes))
	for _, region := range l.Memory[isa.FirstBufferSlot:] {
		s.sizes = append(s.sizes, region.Readable, region.Writable)
	}
	if s.seen == nil {
		s.seen = make([][]uint64, len(s.sizes))
	}
	for i, size := range s.sizes {
		if s.isSteady(i) && !slices.Contains(s.seen[i], size) {
			s.seen[i] = append(s.seen[i], size)
		}
		// A size that is dropped shortens the key, so older entries never match again.
		if s.isSteady(i) {
			key = binary.LittleEndian.AppendUint64(key, size)
		}
	}
	return key
}

// isSteady reports whether the size with the given index has taken few enough values to be specialised on.
func (s *specializer) isSteady(size int) bool { return len(s.seen[size]) <= maxValues }

// entry returns the entry for a key, and makes it if need be.
func (s *specializer) entry(key []byte) *specialization {
	e := s.entries[string(key)]
	if e == nil {
		if len(s.entries) == maxVariants {
			clear(s.entries)
		}
		e = &specialization{}
		s.entries[string(key)] = e
	}
	return e
}

// fixed returns the steady sizes of the launch that observe saw last.
func (s *specializer) fixed() ssa.Fixed {
	position := 0
	next := func() (size int64, isSteady bool) {
		position++
		return int64(s.sizes[position-1]), s.isSteady(position - 1)
	}
	nextOrZero := func() int64 {
		if size, isSteady := next(); isSteady {
			return size
		}
		return 0
	}
	fixed := ssa.Fixed{Params: map[isa.Extent]int64{}}
	for _, param := range s.params {
		if value, isSteady := next(); isSteady {
			fixed.Params[param] = value
		}
	}
	for axis := range fixed.Grid {
		fixed.Grid[axis] = nextOrZero()
	}
	fixed.DynamicSharedBytes = nextOrZero()
	for position < len(s.sizes) {
		fixed.Buffers = append(fixed.Buffers, ssa.BufferSize{Readable: nextOrZero(), Writable: nextOrZero()})
	}
	return fixed
}
