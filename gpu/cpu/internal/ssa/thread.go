package ssa

import "github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"

// Strides say how much a value grows with each step along each axis.
type Strides [3]int64

// within drops the axes along which a block has no second thread.
func (s Strides) within(block machine.Dim) Strides {
	for axis, size := range block {
		if size == 1 {
			s[axis] = 0
		}
	}
	return s
}

// combined returns s*m + t*n, wrapped to a kind.
func (s Strides) combined(m int64, t Strides, n int64, kind Kind) Strides {
	for axis := range s {
		s[axis] = kind.wrap(s[axis]*m + t[axis]*n)
	}
	return s
}

// strideTable returns the table of a Thread leaf that has strides. The padding lanes after the last thread
// continue with the step between the first two threads.
func (f *Func) strideTable(v *Value) []int64 {
	table := make([]int64, f.paddedThreads)
	threads := int(f.Block.Count())
	index := machine.Dim{}
	for rank := range table {
		if rank >= threads {
			table[rank] = v.Kind.wrap(table[rank-1] + table[1])
			continue
		}
		for axis, stride := range v.Strides {
			table[rank] = v.Kind.wrap(table[rank] + stride*int64(index[axis]))
		}
		for axis := range index {
			index[axis]++
			if index[axis] < f.Block[axis] {
				break
			}
			index[axis] = 0
		}
	}
	return table
}

// laneVariation describes a Thread value within one vector.
func (f *Func) laneVariation(v *Value) Variation {
	table := f.Table(v)
	step := v.Kind.wrap(table[1] - table[0])
	if v.Kind == Pred && step != 0 {
		return Variation{Class: Varying}
	}
	variation := Variation{Class: Scalar, PerVector: true, Strides: Strides{step}, align: 64}
	for rank, n := range table {
		if rank%f.Lanes == 0 {
			variation.align = min(variation.align, exactly(n).Zeros)
		} else if n != v.Kind.wrap(table[rank-1]+step) {
			return Variation{Class: Varying}
		}
	}
	return variation
}
