package ssa

import (
	"slices"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// A vector of longs takes twice the registers and the instructions of a vector of words. Go's
// indices and a compiler's pointers are longs, but seldom need to be. So splitUniforms computes in words
// whatever is sure to fit one, and extends the result only where something needs a long.

// findLongsToNarrow marks the values that splitUniforms will compute in words. Variations must have been inferred
// within a vector.
func (f *Func) findLongsToNarrow() {
	for _, b := range f.Blocks {
		b.each(func(v *Value) {
			v.variesInVector = v.Variation.Class == Varying
			v.isFlatInVector = v.Variation.flat()
			v.narrows = v.variesInVector && canBeInWords(v)
		})
	}
	// An access scales and offsets its own index, so that part of an address is not narrowed.
	for _, b := range f.Blocks {
		for _, access := range b.Values {
			if !access.IsAccess() {
				continue
			}
			v := access.Args[0]
			for v.Op == Add && (v.Args[0].variesInVector != v.Args[1].variesInVector) {
				v.narrows = false
				v = v.Args[slices.IndexFunc(v.Args, func(arg *Value) bool { return arg.variesInVector })]
			}
			if (v.Op == Shl || v.Op == Mul) && v.Args[1].Op == Const {
				v.narrows = false
			}
		}
	}
}

func canBeInWords(v *Value) bool {
	fits := func(v *Value) bool { return v.activeRange().FitsWord() }
	suits := func(arg *Value) bool { return fits(arg) && (v.Signed || arg.activeRange().Lo >= 0) }
	if v.Op == Compare {
		return v.Args[0].Kind == Long && fits(v.Args[0]) && fits(v.Args[1]) // sign extension keeps both orders
	}
	if v.Kind != Long || !fits(v) {
		return false
	}
	switch v.Op {
	case Add, Sub, Mul, And, Or, Xor, Select, Phi:
		return true
	case Min, Max, Div:
		return suits(v.Args[0]) && suits(v.Args[1])
	case Shl:
		return v.Args[1].fitsBelow(5)
	case Shr:
		return suits(v.Args[0]) && v.Args[1].fitsBelow(5)
	}
	return false
}

// varying emits a pure operation whose lanes differ, in words if it can.
func (p *splitter) varying(old *Value) *Value {
	v := p.clone(old, p.whole)
	isCheap := true
	for i, arg := range v.Args {
		isCheap = isCheap && (arg.Kind != Long || !old.Args[i].variesInVector || isMadeOfWords(arg, wordsDepth))
	}
	comparesUnsignedWords := v.Op == Compare && v.Args[0].Kind == Long && v.Args[0].fitsBelow(32) && v.Args[1].fitsBelow(32)
	switch {
	case !isCheap || !old.narrows && !comparesUnsignedWords:
		return p.reduceStrength(v, old)
	case !old.narrows:
		v.Signed = false
	}
	for i, arg := range v.Args {
		v.Args[i] = p.lowWord(arg, wordsDepth)
	}
	if v.Op == Compare {
		return p.emit(v, v.Args...)
	}
	v.Kind = Word
	return p.widen(p.reduceStrength(v, old), asSigned)
}

// wordsDepth is how far below a long its words are looked for.
const wordsDepth = 3

func isSumOrMultiple(v *Value) bool {
	return v.Op == Add || v.Op == Mul || v.Op == Shl && v.Args[1].fitsBelow(5)
}

// isMadeOfWords reports whether the low word of a long can be computed without any vector of longs.
func isMadeOfWords(v *Value, depth int) bool {
	switch {
	case v.Op == Extend || v.Op.IsLeaf():
		return true
	case depth == 0 || !isSumOrMultiple(v):
		return false
	}
	return isMadeOfWords(v.Args[0], depth-1) && isMadeOfWords(v.Args[1], depth-1)
}

// lowWord truncates a long, by way of the words that it was made of if there are any.
func (p *splitter) lowWord(v *Value, depth int) *Value {
	if v.Kind == Long && depth > 0 && isSumOrMultiple(v) && isMadeOfWords(v, depth) && !crossesLoopExit(v, p.block) {
		return p.op(v.Op, p.lowWord(v.Args[0], depth-1), p.lowWord(v.Args[1], depth-1))
	}
	return p.narrow(ptx.U32, v)
}
