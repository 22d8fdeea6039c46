package workqueue

import (
	"cmp"
	"slices"
	"unsafe"
)

// alignment is what a kernel assumes of every address.
const alignment = 16

// place is memory that jobs take turns on: a device buffer, or a caller's slice
// from its first use, or from a use that finds zeros, to the next such use.
type place struct {
	// host is nil for a device buffer.
	host         []byte
	slot, offset int32
	// written and used are 1 more than the last level that does so, or 0.
	written, used int32
	// owner is the first job that uses it.
	owner          int32
	filled, shared bool
}

// use is one argument that is a slice with elements.
type use struct {
	start, end uintptr
	// index counts such arguments, in the order of the jobs.
	index   int32
	written bool
}

// identify numbers the distinct slices among the jobs' arguments, and returns the
// number of each use. It fails if one that is written overlaps another in part,
// since each has its own place on the device.
func identify(jobs []*Job) (numbers []int32, distinct int, ok bool) {
	uses := make([]use, 0, 2*len(jobs))
	for i := range jobs {
		for _, arg := range jobs[i].Args {
			if arg.Kind == Slice && len(arg.Bytes) > 0 {
				start := uintptr(unsafe.Pointer(&arg.Bytes[0]))
				uses = append(uses, use{start, start + uintptr(len(arg.Bytes)), int32(len(uses)), arg.Written})
			}
		}
	}
	slices.SortFunc(uses, func(a, b use) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	numbers = make([]int32, len(uses))
	var usedUntil, writtenUntil uintptr
	for ; len(uses) > 0; distinct++ {
		first, written := uses[0], false
		for ; len(uses) > 0 && uses[0].start == first.start && uses[0].end == first.end; uses = uses[1:] {
			numbers[uses[0].index], written = int32(distinct), written || uses[0].written
		}
		if first.start < writtenUntil || written && first.start < usedUntil {
			return nil, 0, false
		}
		if usedUntil = max(usedUntil, first.end); written {
			writtenUntil = first.end
		}
	}
	return numbers, distinct, true
}

// order gives each argument that is memory its place, and each job the first level
// at which it sees what it would if the jobs ran one by one.
func (l *Launch) order() (ok bool) {
	numbers, distinct, ok := identify(l.jobs)
	if !ok {
		return false
	}
	// Place 0 is that of every empty slice.
	l.places, l.placeOf = make([]place, 1, 1+distinct), make([]int32, 0, len(numbers))
	ofSlice, ofBuffer := make([]int32, distinct), map[uint64]int32{}
	var floor int32
	for i := range l.jobs {
		job, state := l.jobs[i], &l.states[i]
		if job.Barrier {
			floor = l.levels
		}
		state.level, state.firstPlace = floor, int32(len(l.placeOf))
		for k := range job.Args {
			arg, index := &job.Args[k], int32(0)
			switch {
			case arg.Kind == Value:
				continue
			case arg.Kind == Buffer:
				if index = ofBuffer[arg.Buffer]; index == 0 {
					index = l.addPlace(place{slot: int32(Arenas + len(l.Buffers)), shared: true})
					ofBuffer[arg.Buffer], l.Buffers = index, append(l.Buffers, BufferUse{ID: arg.Buffer})
				}
				if arg.Written {
					l.Buffers[l.places[index].slot-Arenas].Written = true
				}
			case len(arg.Bytes) > 0:
				latest := &ofSlice[numbers[0]]
				if *latest == 0 || arg.Zeroed {
					*latest = l.addPlace(place{host: arg.Bytes, owner: int32(i), filled: !arg.Zeroed})
				}
				index, numbers = *latest, numbers[1:]
			}
			p := &l.places[index]
			if state.level = max(state.level, p.written); arg.Written {
				state.level = max(state.level, p.used)
			}
			p.shared, l.placeOf = p.shared || p.owner != int32(i), append(l.placeOf, index)
		}
		for arg, p := range l.memoryOf(i) {
			if p.used = max(p.used, state.level+1); arg.Written {
				p.written = state.level + 1
			}
		}
		l.levels = max(l.levels, state.level+1)
	}
	return len(l.Buffers) <= MaxBuffers
}

func (l *Launch) addPlace(p place) int32 {
	l.places = append(l.places, p)
	return int32(len(l.places) - 1)
}

// memoryOf yields the buffers of a job, and its slices that have elements.
func (l *Launch) memoryOf(job int) func(yield func(*Arg, *place) bool) {
	return func(yield func(*Arg, *place) bool) {
		args, next := l.jobs[job].Args, l.states[job].firstPlace
		for i := range args {
			if args[i].Kind == Value {
				continue
			}
			index := l.placeOf[next]
			if next++; index != 0 && !yield(&args[i], &l.places[index]) {
				return
			}
		}
	}
}

// trapsAlone reports whether nothing but a job's own results can show what it wrote.
func (l *Launch) trapsAlone(job int) bool {
	for arg, p := range l.memoryOf(job) {
		if arg.Written && p.shared {
			return false
		}
	}
	return true
}

// allot puts each slice in an arena, after what sizes already holds. It fails once
// the arenas pass limit.
func (l *Launch) allot(sizes *[Arenas]int, limit int) (ok bool) {
	for i := range l.places {
		p := &l.places[i]
		switch {
		case p.host == nil:
			continue
		case !p.filled:
			p.slot = Output
		case p.written > 0:
			p.slot = Changed
		}
		offset := roundUp(sizes[p.slot], alignment)
		p.offset, sizes[p.slot] = int32(offset), offset+len(p.host)
		if sizes[Input]+sizes[Changed]+sizes[Output] > limit {
			return false
		}
	}
	return sizes[Input]+sizes[Changed]+sizes[Output] <= limit
}
