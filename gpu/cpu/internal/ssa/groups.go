package ssa

import (
	"cmp"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// Threads often touch a few neighbouring values each, such as the fields of a struct, the channels
// of a pixel or the next elements of their own row. Lane by lane, one access can serve them all.

// FetchBytes is how much a Fetch reads for each lane.
const FetchBytes = 16

// addressKey is the same for accesses whose addresses differ only by a constant.
type addressKey struct {
	base, index *Value
	scale       int64
	signed      bool
	slot, size  int
	inBounds    bool
	// residue is the offset's misalignment, unless the accesses are known to be aligned.
	residue int64
}

func addressKeyOf(v *Value) addressKey {
	a := v.Access
	key := addressKey{a.Base, a.Index, a.Scale, a.Signed, a.Slot, v.Size, a.InBounds, -1}
	if !a.Aligned {
		key.residue = a.Offset & int64(v.Size-1)
	}
	return key
}

// mayOverlap reports whether two accesses or fences must stay in order, assuming that one of them writes.
func (f *Func) mayOverlap(v, w *Value) bool {
	isApart := func(v *Value) bool {
		if !v.IsAccess() || f.Program.Instrs[v.Instr].Ordered || v.Op == Atomic {
			return false
		}
		return v.isProven || isa.Window(f.Program.Instrs[v.Instr].Space) != 0
	}
	return !isApart(v) || !isApart(w) || v.slot == w.slot || f.Regions[v.slot]&f.Regions[w.slot]&Aliased != 0
}

// collect groups the candidate accesses of a block into sets that have one addressKey, and that can be made
// together. An obstacle closes each set whose members could not safely be moved across it.
func (f *Func) collect(b *Block, isCandidate, isObstacle func(*Value) bool) (sets [][]*Value) {
	const mostOpen = 32
	var open []int
	for _, v := range b.Values {
		if v.Op <= Phi {
			continue
		}
		joined := -1
		if isCandidate(v) {
			key := addressKeyOf(v)
			if i := slices.IndexFunc(open, func(set int) bool { return addressKeyOf(sets[set][0]) == key }); i >= 0 {
				joined = open[i]
			} else if len(open) < mostOpen {
				joined = len(sets)
				sets, open = append(sets, nil), append(open, joined)
			}
		}
		if joined >= 0 {
			sets[joined] = append(sets[joined], v)
		}
		if isObstacle(v) {
			// A set's later members are not known yet, so its first member is tested in their place.
			open = slices.DeleteFunc(open, func(set int) bool {
				return set != joined && (!sets[set][0].Access.InBounds || f.mayOverlap(sets[set][0], v))
			})
		}
	}
	return sets
}

func byOffset(v, w *Value) int { return cmp.Compare(v.Access.Offset, w.Access.Offset) }

// groupLoads replaces the scattered loads that lie within FetchBytes of each other by a Fetch.
func (f *Func) groupLoads() {
	isWrite := func(v *Value) bool { return v.Op != Load || f.Program.Instrs[v.Instr].Ordered }
	for _, block := range f.Blocks {
		if block.isSerial() {
			continue
		}
		groupOf := map[*Value][]*Value{}
		for _, set := range f.collect(block, f.isScatteredLoad, isWrite) {
			slices.SortStableFunc(set, byOffset)
			for len(set) > 0 {
				n := 1
				for n < len(set) && uint64(set[n].Access.Offset-set[0].Access.Offset) < FetchBytes {
					n++
				}
				for i := 0; i < n && n > 1; i++ {
					groupOf[set[i]] = set[:n]
				}
				set = set[n:]
			}
		}
		if len(groupOf) > 0 {
			f.insertFetches(block, groupOf)
		}
	}
}

// isScatteredLoad reports whether v is a narrow load whose lanes would be read one by one.
func (f *Func) isScatteredLoad(v *Value) bool {
	if v.Op != Load || v.Size > 4 || v.Variation.Class != Varying {
		return false
	}
	a, in := v.Access, &f.Program.Instrs[v.Instr]
	step, isRegular := a.Step()
	isPlain := a.Slot != 0 && a.Slot != isa.LocalSlot && !in.Ordered && !in.OnBarrier && (a.Aligned || int(in.Align) == v.Size)
	isDense := isRegular && step >= 0 && (step <= 4 || step == 8 && v.Size == 4)
	return isPlain && !isDense && (isRegular || f.Table(a.Index) == nil)
}

func (f *Func) insertFetches(block *Block, groupOf map[*Value][]*Value) {
	b := builder{f: f}
	b.startBlock(block)
	values, fetches := block.Values, map[*Value]*Value{}
	block.Values = nil
	for _, v := range values {
		group := groupOf[v]
		if group == nil {
			block.Values = append(block.Values, v)
			continue
		}
		if fetches[group[0]] == nil {
			fetches[group[0]] = b.fetch(group)
		}
		fetch := fetches[group[0]]
		distance := v.Access.Offset - fetch.Access.Offset
		field := b.emit(&Value{Op: Field, Kind: Word, Aux: distance / 4}, fetch)
		if v.Size < 4 {
			field = b.op(And, b.op(Shr, field, b.word(distance%4*8)), b.word(1<<(8*v.Size)-1))
		}
		f.inferrer(oneVector).inferNew(field)
		v.Op, v.Args, v.Access = Copy, []*Value{field}, nil
		block.Values = append(block.Values, v)
	}
}

// fetch makes one access for a group of loads, whose first is its lowest.
func (b *builder) fetch(group []*Value) *Value {
	first, whole := group[0], *group[0].Access
	for _, member := range group {
		whole.Members = append(whole.Members, new(*member))
		whole.EveryLaneFits = whole.EveryLaneFits && member.Access.EveryLaneFits
		whole.Reach = member.Access.Offset - whole.Offset
	}
	return b.append(&Value{Op: Fetch, Size: first.Size, Instr: first.Instr, Args: first.Args, Access: &whole, Variation: Variation{Class: Varying}})
}

// groupStores packs into one word the narrow stores that together fill each thread's few bytes.
func (f *Func) groupStores() {
	isCandidate := func(v *Value) bool {
		if v.Op != Store || !v.Access.InBounds || f.Program.Instrs[v.Instr].Ordered {
			return false
		}
		step, _ := v.Access.Step()
		return step > int64(v.Size) && step <= 4
	}
	for _, block := range f.Blocks {
		if block.isSerial() {
			continue
		}
		groupOf := map[*Value][]*Value{}
		for _, set := range f.collect(block, isCandidate, func(*Value) bool { return true }) {
			for i := 0; i < len(set) && fillsItsStep(set); i++ {
				groupOf[set[i]] = set
			}
		}
		if len(groupOf) > 0 {
			f.packStores(block, groupOf)
		}
	}
}

// fillsItsStep reports whether the stores together write every byte between one lane's address and the
// next's.
func fillsItsStep(stores []*Value) bool {
	sorted := slices.SortedFunc(slices.Values(stores), byOffset)
	step, _ := sorted[0].Access.Step()
	for i, v := range sorted {
		if v.Access.Offset != sorted[0].Access.Offset+int64(i*v.Size) {
			return false
		}
	}
	return step == int64(len(stores)*stores[0].Size)
}

// packStores leaves only the last store of each group, with the data of all.
func (f *Func) packStores(block *Block, groupOf map[*Value][]*Value) {
	b := builder{f: f}
	b.startBlock(block)
	values := block.Values
	block.Values = nil
	for _, v := range values {
		group := groupOf[v]
		if group != nil && v != group[len(group)-1] {
			continue
		}
		if group != nil {
			lowest := slices.MinFunc(group, byOffset).Access.Offset
			data := b.word(0)
			for _, member := range group {
				narrow := b.op(And, member.Access.Data, b.word(1<<(8*v.Size)-1))
				data = b.op(Or, data, b.op(Shl, narrow, b.word(8*(member.Access.Offset-lowest))))
			}
			f.inferrer(oneVector).inferNew(data)
			v.Size *= len(group)
			v.Access.Offset, v.Access.Data, v.Args = lowest, data, []*Value{v.Access.Base, data}
		}
		block.Values = append(block.Values, v)
	}
}

// dropRedundantStores removes the stores that put back what was just loaded, as when a whole struct is
// written though only some fields have changed.
func (f *Func) dropRedundantStores() {
	const mostRemembered = 64
	isPlain := func(v *Value) bool { return v.IsAccess() && v.Access.InBounds && !f.Program.Instrs[v.Instr].Ordered }
	for _, b := range f.Blocks {
		var fresh []*Value // the loads whose memory this thread has not written since
		b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool {
			isAt := func(load *Value) bool { return isPlain(v) && addressKeyOf(load) == addressKeyOf(v) }
			switch {
			case v.Op <= Phi:
			case v.Op == Load && isPlain(v) && len(fresh) < mostRemembered:
				fresh = append(fresh, v)
			case v.Op == Store && slices.Contains(fresh, v.Access.Data) && isAt(v.Access.Data) && byOffset(v, v.Access.Data) == 0 && !v.Is128Bit():
				return true
			default:
				fresh = slices.DeleteFunc(fresh, func(load *Value) bool {
					return v.Op != Store || !isAt(load) || byOffset(v, load) == 0
				})
			}
			return false
		})
	}
}
