package x64

// The operations in this file take different instructions in AVX2 and AVX-512. In both, a vector of booleans
// has all the bits of each element set or clear. The Mask register is used only within one operation.

// VectorBytes is the size of a register.
func (a *Assembler) VectorBytes() int {
	if a.AVX512 {
		return 64
	}
	return 32
}

// Compare sets each element of dst by a comparison, with its predicate if it
// takes one.
func (a *Assembler) Compare(op VOp, dst, x Vec, y Operand, predicate ...byte) {
	to := dst
	if a.AVX512 {
		to = Mask
	}
	a.vector(op, uint8(to), uint8(x), y, len(predicate))
	a.bytes(predicate...)
	switch {
	case a.AVX512 && op.evexW:
		a.V2(Vpmovm2q, dst, Mask)
	case a.AVX512:
		a.V2(Vpmovm2d, dst, Mask)
	}
}

// Blend takes each word from ifSet where mask has its top bit set.
func (a *Assembler) Blend(dst, ifClear Vec, ifSet Operand, mask Vec) {
	if !a.AVX512 {
		a.V3Int(Vblendvps, dst, ifClear, ifSet, byte(mask)<<4)
		return
	}
	a.V2(Vpmovd2m, Mask, mask)
	a.V3(Vblendmps.Masked(), dst, ifClear, ifSet)
}

// SignBits collects the top bit of each word.
func (a *Assembler) SignBits(dst Reg, src Vec) {
	if !a.AVX512 {
		a.V2(Vmovmskps, dst, src)
		return
	}
	a.V2(Vpmovd2m, Mask, src)
	a.V2(KmovwOut, dst, Mask)
}

// TestLanes sets the zero flag if x and y share no bit.
func (a *Assembler) TestLanes(x Vec, y Operand) {
	if !a.AVX512 {
		a.V2(Vptest, x, y)
		return
	}
	a.V3(Vptestmd, Mask, x, y)
	a.V2(Kortestw, Mask, Mask)
}

// HighHalf moves the high half of src to the low half of dst.
func (a *Assembler) HighHalf(dst, src Vec) {
	if a.AVX512 {
		a.V2Int(Vextracti32x8, src, dst, 1)
	} else {
		a.V2Int(Vextracti128, src, dst, 1)
	}
}

// JoinHalves makes dst of the low halves of two registers.
func (a *Assembler) JoinHalves(dst, low, high Vec) {
	if a.AVX512 {
		a.V3Int(Vinserti32x8, dst, low, high, 1)
	} else {
		a.V3Int(Vinserti128, dst, low, high, 1)
	}
}

// Word is one half of a long.
type Word byte

// The halves, as vshufps selects them.
const (
	LowWords  Word = 0b10_00_10_00
	HighWords Word = 0b11_01_11_01
)

// Words collects one word from each long of two registers.
func (a *Assembler) Words(dst, first Vec, second Operand, which Word) {
	const swapMiddle = 0b11_01_10_00
	a.V3Int(Vshufps, dst, first, second, byte(which))
	a.V2Int(Vpermq, dst, dst, swapMiddle)
	if a.AVX512 {
		a.V3Int(Vshufi32x4, dst, dst, dst, swapMiddle)
	}
}

// PackShorts narrows words, each below 2¹⁶, into the low half of another register.
func (a *Assembler) PackShorts(dst, src Vec) {
	if a.AVX512 {
		a.V2(Vpmovdw, src, dst)
		return
	}
	a.HighHalf(dst, src)
	a.V3(Vpackusdw.Narrow(), dst, src, dst)
}

// StorePacked stores words as elements of 1 or 2 bytes, which they must fit.
func (a *Assembler) StorePacked(size int, to Mem, src, temp Vec) {
	switch {
	case a.AVX512 && size == 1:
		a.V2(Vpmovdb, src, to)
	case a.AVX512:
		a.V2(Vpmovdw, src, to)
	case size == 1:
		a.PackShorts(temp, src)
		a.V3(Vpackuswb.Narrow(), temp, temp, temp)
		a.V2(VmovqOut, temp, to)
	default:
		a.PackShorts(temp, src)
		a.V2(VmovupsStore.Narrow(), temp, to)
	}
}
