package workqueue

import "unsafe"

// sliceIndex finds which of the jobs' slices are one and the same.
type sliceIndex struct {
	// numbers has that of the distinct slice for each Memory that is a slice with
	// elements, in the order of the jobs. latest has room for each one's place.
	numbers, latest []int32
	uses, spare     []use
}

type use struct {
	start, end uintptr
	index      int32 // into numbers
	written    bool
}

// identify fails if a slice that is written overlaps another in part, since each
// has its own place on the device.
func (s *sliceIndex) identify(jobs []*Job) (ok bool) {
	s.uses = s.uses[:0]
	for _, job := range jobs {
		for i := range job.Memory {
			if m := &job.Memory[i]; len(m.Slice) > 0 {
				start := uintptr(unsafe.Pointer(&m.Slice[0]))
				s.uses = append(s.uses, use{start, start + uintptr(len(m.Slice)), int32(len(s.uses)), m.Written})
			}
		}
	}
	s.sortByStart()
	s.numbers, s.latest = zeroed(s.numbers, len(s.uses)), s.latest[:0]
	var usedUntil, writtenUntil uintptr
	for uses := s.uses; len(uses) > 0; s.latest = append(s.latest, 0) {
		first, written := uses[0], false
		for ; len(uses) > 0 && uses[0].start == first.start && uses[0].end == first.end; uses = uses[1:] {
			s.numbers[uses[0].index], written = int32(len(s.latest)), written || uses[0].written
		}
		if first.start < writtenUntil || written && first.start < usedUntil {
			return false
		}
		if usedUntil = max(usedUntil, first.end); written {
			writtenUntil = first.end
		}
	}
	return true
}

// sortByStart is a radix sort, which skips the bits that all addresses share. A
// comparison sort would take as long as the rest of packing.
func (s *sliceIndex) sortByStart() {
	const digits = 1 << 8
	var differing uintptr
	for i := range s.uses {
		differing |= s.uses[i].start ^ s.uses[0].start
	}
	s.spare = zeroed(s.spare, len(s.uses))
	for shift := 0; differing>>shift != 0; shift++ {
		if differing>>shift&1 == 0 {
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
		s.uses, s.spare, shift = s.spare, s.uses, shift+7
	}
}
