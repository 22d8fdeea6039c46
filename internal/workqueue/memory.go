package workqueue

// alignment is the alignment in bytes that a kernel assumes for every address.
const alignment = 16

// region is memory whose uses by items have to be ordered. It is part of a device buffer, or the
// device's copy of a caller's slice. A slice gets a new region at each use that starts from zeros.
type region struct {
	// host is nil for a device buffer.
	host         []byte
	slot, offset int32
	// written is 1 more than the last level that writes the region, or 0 if none does. used is the same, for
	// the last level that reads or writes it.
	written, used int32
	// owner is the first item that uses it.
	owner int32
	// filled means that it starts as a copy of host. shared means that it is a device buffer,
	// or that an item other than its owner uses it.
	filled, shared bool
	// gap is the number of bytes of padding before it.
	gap uint8
}

// assignLevels gives each Memory its region, and each item the first level at which it sees
// the same data as it would if the items ran one by one.
func (l *Launch) assignLevels() (ok bool) {
	slots, fits := l.listBuffers()
	if !fits || !l.slices.identify(l.items) {
		return false
	}
	l.addRegion(region{}) // Region 0 stands for every empty slice.
	numbers := l.slices.numbers
	ofBuffer := map[bufferPart]int32{}
	var floor int32 // the first level after the latest Barrier
	for i, item := range l.items {
		if item.Barrier {
			floor = l.levels
		}
		level := floor
		l.states[i].firstRegion = int32(len(l.regionOf))
		for k := range item.Memory {
			m := &item.Memory[k]
			var index int32
			switch {
			case m.Buffer != 0:
				index = l.bufferRegion(m, slots[m.Buffer], ofBuffer)
			case len(m.Slice) > 0:
				latest := &l.slices.latest[numbers[0]]
				if *latest == 0 || m.Zeroed {
					*latest = l.addRegion(region{host: m.Slice, owner: int32(i), filled: !m.Zeroed})
				}
				index = *latest
				numbers = numbers[1:]
				l.regions[index].shared = l.regions[index].owner != int32(i)
			}
			level = max(level, l.regions[index].written)
			if m.Written {
				level = max(level, l.regions[index].used)
			}
			l.regionOf = append(l.regionOf, index)
		}
		for k := range item.Memory {
			if r := l.regionFor(i, k); r != &l.regions[0] {
				r.used = max(r.used, level+1)
				if item.Memory[k].Written {
					r.written = level + 1
				}
			}
		}
		l.states[i].level = level
		l.levels = max(l.levels, level+1)
	}
	return true
}

func (l *Launch) addRegion(r region) int32 {
	l.regions = append(l.regions, r)
	return int32(len(l.regions) - 1)
}

func (l *Launch) regionFor(item, memory int) *region {
	return &l.regions[l.regionOf[int(l.states[item].firstRegion)+memory]]
}

// canFailAlone reports whether a trap in an item leaves the other items unharmed. That is true if it writes to
// no shared region.
func (l *Launch) canFailAlone(item int) bool {
	for k := range l.items[item].Memory {
		if l.items[item].Memory[k].Written && l.regionFor(item, k).shared {
			return false
		}
	}
	return true
}

// placeSlices gives each slice's region an offset in an arena, and adds its length to sizes. It fails if the
// arenas together exceed limit.
func (l *Launch) placeSlices(sizes *[Arenas]int, limit int) (ok bool) {
	for i := range l.regions {
		r := &l.regions[i]
		switch {
		case r.host == nil:
			continue
		case !r.filled:
			r.slot = Output
		case r.written > 0:
			r.slot = Changed
		}
		offset := roundUp(sizes[r.slot], alignment)
		r.offset = int32(offset)
		r.gap = uint8(offset - sizes[r.slot])
		sizes[r.slot] = offset + len(r.host)
		if sizes[Input]+sizes[Changed]+sizes[Output] > limit {
			return false
		}
	}
	return sizes[Input]+sizes[Changed]+sizes[Output] <= limit
}
