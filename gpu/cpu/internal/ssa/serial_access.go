package ssa

import "slices"

// rebasePointers finds the pointers that a serial loop steps and uses only as addresses. It folds the
// accesses' lowest constant offset into the pointer's start, so that a bounds check can compare the pointer
// directly.
func (f *Func) rebasePointers() {
	for _, header := range f.Blocks {
		if !header.isSerial() || !header.isHeader() {
			continue
		}
		accesses := map[*Value][]*Access{}
		for _, b := range f.Blocks[header.Index : header.Loop.Last+1] {
			for _, v := range b.Values {
				if v.IsAccess() && v.Access.Scale == 1 {
					accesses[v.Access.Index] = append(accesses[v.Access.Index], v.Access)
				}
			}
		}
		for _, phi := range header.Phis {
			if through := accesses[phi]; len(through) > 0 && phi.Kind == Long && isOnlyStepped(phi, len(through)) {
				f.rebase(phi, through)
			}
		}
	}
}

// isOnlyStepped reports whether phi is a loop's phi whose one other use is to give its next value.
func isOnlyStepped(phi *Value, uses int) bool {
	next := phi.Args[len(phi.Args)-1]
	return phi.Uses == uses+1 && next.Op == Add && next.Uses == 1 && slices.Contains(next.Args, phi)
}

// rebase moves a pointer's start, so that the lowest of the accesses through it has no offset.
func (f *Func) rebase(phi *Value, through []*Access) {
	lowest := through[0].Offset
	for _, a := range through {
		lowest = min(lowest, a.Offset)
	}
	for _, a := range through {
		a.Offset -= lowest
	}
	b := builder{f: f}
	b.startBlock(phi.Block.Preds[0])
	phi.Args[0], phi.facts = b.op(Add, phi.Args[0], b.constant(Long, lowest)), fullRange(Long)
	f.inferrer(oneVector).inferNew(phi.Args[0])
}

// findIndexLists sets Access.Feeds on the loads in serial loops that walk along a list of indices. The
// indices must be into an Uncached region. In a smaller region, a prefetch costs more than it saves.
func (f *Func) findIndexLists() {
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if !b.isSerial() || !v.IsAccess() || v.Access.Private || f.Regions[v.Access.Slot]&Uncached == 0 || v.Access.Index == nil {
				continue
			}
			list := v.Access.Index
			loadsIndex := list.Op == Load && list.Size == 4 && b.Serial.Contains(list.Block) && !list.Access.Private
			isPlainIndex := v.Access.Base.isConst(0) && v.Access.Scale <= 8 && v.Access.Scale&(v.Access.Scale-1) == 0
			if loadsIndex && isPlainIndex && slices.ContainsFunc(list.Args, isIncreasingCounter) {
				list.Access.Feeds = v.Access
			}
		}
	}
}

// isIncreasingCounter reports whether v is a loop's phi that grows by a constant, or such a phi shifted left.
func isIncreasingCounter(v *Value) bool {
	if v.Op == Shl && v.Args[1].Op == Const {
		v = v.Args[0]
	}
	if v.Op != Phi || !v.Block.isHeader() {
		return false
	}
	next := v.Args[len(v.Args)-1]
	return next.Op == Add && next.Args[0] == v && next.Args[1].Op == Const && next.Args[1].Aux > 0
}

// shareChecks gives one bounds check to the loads of a serial block whose addresses differ only by a small
// constant, as in an unrolled loop. That is safe because a thread that makes one of the loads makes them all.
func (f *Func) shareChecks() {
	const farthest = 1 << 12
	type key struct {
		base, index    *Value
		scale, residue int64
		signed         bool
		slot, size     int
		align          uint8
	}
	for _, b := range f.Blocks {
		if !b.isSerial() {
			continue
		}
		keyOf := func(v *Value) key {
			a, align := v.Access, f.Program.Instrs[v.Instr].Align
			return key{a.Base, a.Index, a.Scale, a.Offset & int64(align-1), a.Signed, a.Slot, v.Size, align}
		}
		groups, values := map[key][]*Value{}, b.Values
		for _, v := range values {
			if v.Op != Load || v.Access.Cell != 0 {
				continue
			}
			if group := groups[keyOf(v)]; len(group) == 0 || uint64(v.Access.Offset-group[0].Access.Offset) < farthest {
				groups[keyOf(v)] = append(group, v)
			}
		}
		b.Values = nil
		for _, v := range values {
			if v.Op == Load && !v.Access.InBounds && v.Access.Cell == 0 {
				if group := groups[keyOf(v)]; len(group) > 1 && group[0] == v {
					b.Values = append(b.Values, f.locate(group))
				}
			}
			b.Values = append(b.Values, v)
		}
	}
}

// locate returns a Locate that checks a group of loads, and rewrites the loads to read through its result.
// The first load must have the lowest address.
func (f *Func) locate(group []*Value) *Value {
	first, whole := group[0], *group[0].Access
	v := f.newValue(&Value{Op: Locate, Kind: Long, Size: first.Size, Instr: first.Instr, Args: first.Args, Block: first.Block,
		Access: &whole, Variation: Variation{Class: Varying}})
	for _, member := range group {
		distance := member.Access.Offset - whole.Offset
		whole.Members = append(whole.Members, new(*member))
		whole.Reach = max(whole.Reach, distance)
		member.Args = []*Value{v}
		member.Access = &Access{Base: v, Offset: distance, Aligned: true, InBounds: true, Feeds: member.Access.Feeds}
	}
	return v
}
