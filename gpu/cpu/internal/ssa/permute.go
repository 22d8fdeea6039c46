package ssa

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

func (b *builder) permute(x *Value, p isa.Permutation) *Value {
	if x.Op == Const {
		return x
	}
	if x.Op == Permute && undoes(p, b.f.Permutations[x.Aux]) {
		return x.Args[0]
	}
	number, ok := b.f.permutationNumbers[p]
	if !ok {
		number = len(b.f.Permutations)
		b.f.Permutations = append(b.f.Permutations, p)
		b.f.permutationNumbers[p] = number
	}
	return b.emit(&Value{Op: Permute, Kind: Word, Aux: int64(number), repeats: [28]uint8(p[4:]) == [28]uint8(p[:28])}, x)
}

func undoes(second, first isa.Permutation) bool {
	for lane, from := range second {
		if int(first[from]) != lane {
			return false
		}
	}
	return true
}

// isBroadcast reports whether v is a Permute that spreads a few lanes over the rest. Doing it again costs
// no more than fetching it, and its results would crowd the cache.
func (f *Func) isBroadcast(v *Value) bool {
	return v.Op == Permute && slices.Contains(f.Permutations[v.Aux][1:], f.Permutations[v.Aux][0])
}

// FitsRegister reports whether every register of the vector would hold the same contents, so that one is
// enough.
func (v *Value) FitsRegister() bool { return v.repeats || v.IsAlike() }

// needsWholeWarps reports whether the kernel's vectors must be warps.
func (f *Func) needsWholeWarps() bool {
	return slices.ContainsFunc(f.Program.Instrs, func(in isa.Instr) bool { return in.Op == isa.Converge })
}
