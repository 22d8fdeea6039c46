package lower

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file joins loads, and stores, of adjacent scalars into vector accesses, which it calls packs.

const (
	// bufferAlignment is the alignment of every buffer in bytes, unless the kernel is Unaligned.
	bufferAlignment   = 16
	maxVectorElements = 4  // of a PTX vector
	widestPack        = 16 // bytes
	// alignmentDepth bounds the search for an address's zero bits.
	alignmentDepth = 8
)

// accessGroup identifies the accesses that have one type, and are at constant offsets from one base.
type accessGroup struct {
	base *tree.Node
	t    tree.Type
}

func accessGroupOf(access *tree.Node) accessGroup {
	base, _ := access.Args[0].Displacement()
	return accessGroup{base, access.AccessType()}
}

func displacement(access *tree.Node) int64 {
	_, bytes := access.Args[0].Displacement()
	return bytes
}

// findPacks finds the packs of a list. Loads are joined if they can all move up to the first one, and stores if
// they can all be delayed until the last one.
func (l *lowering) findPacks(list []*tree.Node) {
	var loads, stores []*tree.Node
	for _, n := range list {
		if n.Op.IsPure() {
			continue
		}
		if n.Op.HasEffect() {
			l.groupIntoPacks(loads)
			loads = loads[:0]
		}
		if len(stores) > 0 && !canDelayStores(n, stores) {
			l.groupIntoPacks(stores)
			stores = stores[:0]
		}
		switch n.Op {
		case tree.Load:
			loads = append(loads, n)
		case tree.Store:
			stores = append(stores, n)
		}
	}
	l.groupIntoPacks(loads)
	l.groupIntoPacks(stores)
}

// canDelayStores reports whether a run of stores can wait until after n.
func canDelayStores(n *tree.Node, stores []*tree.Node) bool {
	const longestRun = 64
	switch n.Op {
	case tree.Load:
		return n.Args[0].Type != stores[0].Args[0].Type
	case tree.Store:
		return len(stores) < longestRun && accessGroupOf(n) == accessGroupOf(stores[0]) &&
			!slices.ContainsFunc(stores, func(earlier *tree.Node) bool { return displacement(earlier) == displacement(n) })
	default:
		return false
	}
}

// groupIntoPacks joins the adjacent ones among some loads, or among some stores.
func (l *lowering) groupIntoPacks(accesses []*tree.Node) {
	if len(accesses) < 2 {
		return
	}
	groups := map[accessGroup][]*tree.Node{}
	for _, n := range accesses {
		// An address with a huge displacement may not have been computed by the first access.
		if group := accessGroupOf(n); group.t.IsNumber() && (n.Args[0] == group.base || isFoldedIntoUse(n.Args[0])) {
			groups[group] = append(groups[group], n)
		}
	}
	for group, members := range groups {
		if len(members) < 2 {
			continue
		}
		slices.SortStableFunc(members, func(a, b *tree.Node) int { return cmp.Compare(displacement(a), displacement(b)) })
		widest := min(int64(l.target.PackBits/8), 1<<min(l.trailingZeros(group.base, alignmentDepth), 8))
		for len(members) > 0 {
			length := l.packLength(members, group.t.Size(), widest)
			if length > 1 {
				for _, n := range members[:length] {
					l.info(n).pack = members[:length]
				}
			}
			members = members[length:]
		}
	}
}

// packLength returns how many of the leading accesses can be joined into one aligned access. On a GPU, more
// than maxVectorElements small scalars can be joined, if they fill 16 bytes.
func (l *lowering) packLength(sorted []*tree.Node, size, widest int64) int {
	start := displacement(sorted[0])
	adjacent := 1
	inWidest := int(widestPack / size)
	for adjacent < min(len(sorted), max(maxVectorElements, inWidest)) && displacement(sorted[adjacent]) == start+int64(adjacent)*size {
		adjacent++
	}
	if adjacent == inWidest && widest == widestPack && start%widestPack == 0 && l.target.hasKnownBlock() {
		return adjacent
	}
	for length := maxVectorElements; length > 1; length /= 2 {
		if width := int64(length) * size; length <= adjacent && width <= widest && start%width == 0 {
			return length
		}
	}
	return 1
}

// writePack writes the vector access that n is part of, if n is the pack's first load or its last store. For
// the other members it writes nothing.
func (l *lowering) writePack(n *tree.Node) {
	pack, t := l.info(n).pack, n.AccessType()
	elements := make([]string, len(pack))
	for _, other := range pack {
		isEarlier := l.info(other).first < l.info(n).first
		if other != n && isEarlier == (n.Op == tree.Load) {
			return
		}
	}
	if len(pack) > maxVectorElements {
		l.writePackAsWords(n)
		return
	}
	for i, access := range pack {
		if n.Op == tree.Load {
			elements[i] = l.register(t)
			l.operands[access.ID] = elements[i]
		} else {
			elements[i] = l.inRegister(t, l.operand(access, 1))
		}
	}
	modifiers := l.stateSpace(n) + ".v" + strconv.Itoa(len(pack)) + "." + memorySuffix(t)
	address := "[" + l.address(pack[0]) + "]"
	vector := "{" + strings.Join(elements, ", ") + "}"
	if n.Op == tree.Load {
		l.emit("ld"+modifiers, vector, address)
	} else {
		l.emit("st"+modifiers, address, vector)
	}
}

// writePackAsWords moves 16 bytes of small scalars as four 32-bit words. A word that is stored unchanged reuses
// the register that it was loaded into, and ptxas then drops the code that extracts its scalars.
func (l *lowering) writePackAsWords(n *tree.Node) {
	pack, t := l.info(n).pack, n.AccessType()
	groups := slices.Collect(slices.Chunk(pack, len(pack)/maxVectorElements))
	modifiers := l.stateSpace(n) + ".v4.b32"
	address := "[" + l.address(pack[0]) + "]"
	words := make([]string, len(groups))
	if n.Op == tree.Store {
		for i, group := range groups {
			words[i] = l.joinWord(t, group)
		}
		l.emit("st"+modifiers, address, vector(words...))
		return
	}
	words = l.registerList(tree.U32, len(groups))
	l.emit("ld"+modifiers, vector(words...), address)
	extract, width := "bfe.u32", 8*int(t.Size())
	if t.IsSigned() {
		extract = "bfe.s32"
	}
	for i, group := range groups {
		for j, load := range group {
			part := l.compute(tree.U32, extract, words[i], strconv.Itoa(j*width), strconv.Itoa(width))
			if t.IsHalf() {
				part = l.compute(t, "cvt.u16.u32", part)
			}
			l.operands[load.ID] = part
			l.info(load).word = words[i]
		}
	}
}

// joinWord returns the values of some neighbouring stores in one register.
func (l *lowering) joinWord(t tree.Type, stores []*tree.Node) (word string) {
	first := stores[0].Args[1]
	word = l.info(first).word
	for i, store := range stores {
		value := store.Args[1]
		if word != "" && (l.info(value).word != word || displacement(value)&3 != int64(i)*t.Size()) {
			word = ""
		}
	}
	if word != "" {
		return word
	}
	word = "0"
	width := 8 * int(t.Size())
	for i, store := range stores {
		part := l.inRegister(t, l.operand(store, 1))
		if t.IsHalf() {
			part = l.compute(tree.U32, "cvt.u32.u16", part)
		}
		word = l.compute(tree.U32, "bfi.b32", part, word, strconv.Itoa(i*width), strconv.Itoa(width))
	}
	return word
}
