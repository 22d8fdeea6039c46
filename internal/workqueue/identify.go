package workqueue

import "unsafe"

// sliceIndex finds which of the items' slices are the same slice, and numbers the distinct ones.
type sliceIndex struct {
	// numbers holds the slice's number for each argument that is a non-empty slice, in the order of the items.
	numbers []int32
	// latest holds the current region of each distinct slice, by its number. assignLevels fills it in.
	latest []int32
	// uses holds the slice arguments, and spare is scratch space for sorting them.
	uses, spare []sliceUse
}

// sliceUse is one argument that is a slice, by the addresses of its memory.
type sliceUse struct {
	start, end uintptr
	index      int32 // into numbers
	written    bool
}

// identify numbers the distinct slices. It fails if a written slice partly overlaps another, since each would
// get its own copy on the device.
func (s *sliceIndex) identify(items []*Item) (ok bool) {
	s.uses = s.uses[:0]
	for _, item := range items {
		for i := range item.Memory {
			if m := &item.Memory[i]; len(m.Slice) > 0 {
				start := uintptr(unsafe.Pointer(&m.Slice[0]))
				s.uses = append(s.uses, sliceUse{start: start, end: start + uintptr(len(m.Slice)), index: int32(len(s.uses)), written: m.Written})
			}
		}
	}
	s.sortByStart()
	s.numbers = zeroed(s.numbers, len(s.uses))
	s.latest = s.latest[:0]
	var usedUntil, writtenUntil uintptr
	for uses := s.uses; len(uses) > 0; {
		// The next uses with the same start and end are one distinct slice.
		first := uses[0]
		number := int32(len(s.latest))
		s.latest = append(s.latest, 0)
		written := false
		for len(uses) > 0 && uses[0].start == first.start && uses[0].end == first.end {
			s.numbers[uses[0].index] = number
			written = written || uses[0].written
			uses = uses[1:]
		}
		if first.start < writtenUntil || (written && first.start < usedUntil) {
			return false
		}
		usedUntil = max(usedUntil, first.end)
		if written {
			writtenUntil = first.end
		}
	}
	return true
}

// sortByStart is a radix sort, which skips the bits that all addresses share. A
// comparison sort would take as long as the rest of packing.
func (s *sliceIndex) sortByStart() {
	const digitBits = 8
	const digits = 1 << digitBits
	var differing uintptr
	for i := range s.uses {
		differing |= s.uses[i].start ^ s.uses[0].start
	}
	s.spare = zeroed(s.spare, len(s.uses))
	for shift := 0; differing>>shift != 0; {
		if differing>>shift&1 == 0 {
			shift++
			continue
		}
		var next [digits + 1]int32
		for i := range s.uses {
			next[s.uses[i].start>>shift%digits+1]++
		}
		for digit := range digits {
			next[digit+1] += next[digit]
		}
		for _, u := range s.uses {
			at := &next[u.start>>shift%digits]
			s.spare[*at] = u
			*at++
		}
		s.uses, s.spare = s.spare, s.uses
		shift += digitBits
	}
}
