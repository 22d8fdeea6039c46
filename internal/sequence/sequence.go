// Package sequence works out how the memory of launches overlaps, and so in which order a
// sequence's steps have to run and which code each needs. It touches no device.
package sequence

import (
	"math"
	"math/big"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

// Alignment is what a kernel's fastest code assumes of every address.
const Alignment = 16

// Whole is the span of all of a slot, whatever its size.
var Whole = span.Span{End: math.MaxInt64 / 2}

// Slot is the memory that one argument of a run points to.
type Slot struct {
	// Buffer is 0 for memory that the run has to itself, such as a slice's.
	Buffer requests.ID
	Span   span.Span
	// Varies means that other runs with the same plan may pass another view. Such a view has the same
	// alignment, and the same [Overlap] with every other slot.
	Varies bool
}

// Overlap says how the parts of two slots share memory.
func Overlap(a, b Slot) engine.Overlap {
	if a.Buffer == 0 || a.Buffer != b.Buffer {
		return engine.Disjoint
	}
	return overlapOf(a.Span, b.Span)
}

func overlapOf(a, b span.Span) engine.Overlap {
	switch {
	case !a.Overlaps(b):
		return engine.Disjoint
	case a == b:
		return engine.Identical
	}
	return engine.Overlapping
}

// Operand is the part of a slot that a step is given.
type Operand struct {
	Slot int
	// Span counts from the slot's start.
	Span    span.Span
	Written bool
}

// Slots are the arguments of a run, by their index.
type Slots []Slot

// conflict says how two operands overlap in any run of a plan, if either is written.
func (s Slots) conflict(a, b Operand) engine.Overlap {
	if !a.Written && !b.Written {
		return engine.Disjoint
	}
	slots := engine.Identical
	if a.Slot != b.Slot {
		slots = Overlap(s[a.Slot], s[b.Slot])
	}
	switch {
	case slots == engine.Identical:
		return overlapOf(a.Span, b.Span)
	case slots == engine.Disjoint || s[a.Slot].Varies || s[b.Slot].Varies:
		return slots
	}
	return overlapOf(s.inBuffer(a), s.inBuffer(b))
}

func (s Slots) inBuffer(o Operand) span.Span {
	slot := s[o.Slot].Span
	return span.Of(slot.Start+o.Span.Start, o.Span.Len()).Intersect(slot)
}

// Layout returns what the code of a step has to allow.
func (s Slots) Layout(operands []Operand) (layout engine.Layout) {
	for i, o := range operands {
		layout.Unaligned = layout.Unaligned || (s[o.Slot].Span.Start+o.Span.Start)%Alignment != 0
		for _, earlier := range operands[:i] {
			layout.Overlap = max(layout.Overlap, s.conflict(earlier, o))
		}
	}
	return layout
}

// Order returns, for each step, the earlier steps that it has to wait for. Steps that wait for just those
// have the same effect as if all ran one by one. No list names a step that is already implied by another.
func (s Slots) Order(steps [][]Operand) [][]int {
	after := make([][]int, len(steps))
	// ancestors has a bit for each step that one follows, directly or through others.
	ancestors := make([]big.Int, len(steps))
	for step := range steps {
		known := &ancestors[step]
		for earlier := step - 1; earlier >= 0; earlier-- {
			if known.Bit(earlier) == 0 && s.dependsOn(steps[step], steps[earlier]) {
				after[step] = append(after[step], earlier)
				known.Or(known, &ancestors[earlier]).SetBit(known, earlier, 1)
			}
		}
	}
	return after
}

func (s Slots) dependsOn(step, earlier []Operand) bool {
	for _, a := range step {
		for _, b := range earlier {
			if s.conflict(a, b) != engine.Disjoint {
				return true
			}
		}
	}
	return false
}
