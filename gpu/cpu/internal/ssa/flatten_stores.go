package ssa

import "slices"

// Go has no conditional expression, so its kernels often store to one place in both arms of a branch.
// One store of a selected value needs no masks. That matters most for bytes, which AVX2 cannot
// store under a mask.

// absorbStores flattens a branch whose arms end with stores to one address, and then meet.
func (fl *flattener) absorbStores() bool {
	b := fl.block
	ifTrue, ifFalse := b.Succs[0], b.Succs[1]
	kept, dropped := fl.lastStore(ifTrue), fl.lastStore(ifFalse)
	if kept == nil || dropped == nil || ifTrue == ifFalse || !slices.Equal(ifTrue.Succs, ifFalse.Succs) {
		return false
	}
	isAlike := kept.slot == dropped.slot && kept.Size == dropped.Size && kept.Args[1].Kind == dropped.Args[1].Kind &&
		fl.f.Program.Instrs[kept.Instr].Space == fl.f.Program.Instrs[dropped.Instr].Space
	if !isAlike || !areEqual(kept.Args[0], dropped.Args[0], deep) {
		return false
	}
	shareRanges(kept.Args[0], dropped.Args[0])
	ifTrue.Values = ifTrue.Values[:len(ifTrue.Values)-1]
	ifFalse.Values = ifFalse.Values[:len(ifFalse.Values)-1]
	cond := b.Cond
	fl.absorbArm(0) // This absorbs both arms: both pass isArm, and they have the same successor.
	kept.Args[1] = fl.pick(cond, kept.Args[1], dropped.Args[1])
	kept.addressZeros = min(kept.addressZeros, dropped.addressZeros)
	kept.Block = b
	b.Values = append(b.Values, kept)
	return true
}

// lastStore returns the plain store that ends a block, if the rest of the block passes isArm. The store
// must be unable to fail, since a fault names the line of its instruction.
func (fl *flattener) lastStore(arm *Block) *Value {
	if arm == nil || len(arm.Succs) != 1 || len(arm.Values) == 0 {
		return nil
	}
	last := len(arm.Values) - 1
	store := arm.Values[last]
	if store.Op != Store || store.Is128Bit() || !store.isProven {
		return nil
	}
	in := &fl.f.Program.Instrs[store.Instr]
	isAligned := 1<<min(store.addressZeros, fl.f.alignmentZeros(store.slot)) >= int(in.Align)
	rest := *arm
	rest.Values = arm.Values[:last]
	if !isAligned || in.Ordered || in.OnBarrier || !fl.isArm(&rest) {
		return nil
	}
	return store
}

// areEqual reports whether x and y are the same arithmetic on the same values.
func areEqual(x, y *Value, depth int) bool {
	if x == y {
		return true
	}
	isArithmetic := depth > 0 && !x.Op.IsLeaf() && x.Op.hasScalarForm() && !x.isBlockIndex && !y.isBlockIndex
	isAlike := x.Op == y.Op && x.Kind == y.Kind && x.Signed == y.Signed && x.Relation == y.Relation && x.Aux == y.Aux
	return isArithmetic && isAlike && slices.EqualFunc(x.Args, y.Args, func(x, y *Value) bool { return areEqual(x, y, depth-1) })
}

// shareRanges widens the active ranges of x and its operands to cover those of y, an equal expression. x can
// then replace y.
func shareRanges(x, y *Value) {
	if x == y {
		return
	}
	x.setActive(x.activeRange().union(y.activeRange()))
	for i, arg := range x.Args {
		shareRanges(arg, y.Args[i])
	}
}
