package algo

import (
	"math"
	"reflect"

	"github.com/vyre-runtime/vyre/algo/internal/kernels"
	"github.com/vyre-runtime/vyre/engine/kernel"
)

// Ordered is a type that can be sorted.
type Ordered interface {
	kernel.Number | kernel.Float16 | kernel.BFloat16
}

// order is a [kernels.Order] that does not yet have a word size: see orderOfWords.
type order struct {
	flip, infinity, nan uint64
	// hasSignedZeros puts -0 before +0.
	hasSignedZeros bool
}

// ascending returns the order of [slices.Sort], in which NaNs come first and the two zeros are equal.
func ascending[E Ordered]() order {
	t := reflect.TypeFor[E]()
	switch {
	case t == reflect.TypeFor[kernel.Float16]():
		return order{infinity: 0x7c00}
	case t == reflect.TypeFor[kernel.BFloat16]():
		return order{infinity: 0x7f80}
	case t.Kind() == reflect.Float32:
		return order{infinity: 0x7f800000}
	case t.Kind() == reflect.Float64:
		return order{infinity: 0x7ff0000000000000}
	case reflect.Zero(t).CanInt():
		return order{flip: 1 << (t.Bits() - 1)}
	}
	return order{}
}

func isFloat[E Ordered]() bool { return ascending[E]().infinity != 0 }

func (o order) reversed() order {
	o.flip, o.nan = ^o.flip, ^o.nan
	return o
}

func (o order) withSignedZeros() order {
	o.hasSignedZeros = true
	return o
}

func (o order) withNaNsFirst() order {
	o.nan = 0
	return o
}

func (o order) withNaNsLast() order {
	o.nan = math.MaxUint64
	return o
}

func orderOfWords[W kernels.Word](o order) kernels.Order[W] {
	negativeZero := W(1) << (8*sizeOf[W]() - 1)
	if o.hasSignedZeros {
		negativeZero--
	}
	return kernels.Order[W]{Flip: W(o.flip), Infinity: W(o.infinity), NaN: W(o.nan), NegativeZero: negativeZero}
}

// forWordOf picks one of four instances of a generic function: the one for the widest unsigned integer that E
// can be handled as an array of. A number is always a single word.
func forWordOf[E, F any](of8, of16, of32, of64 F) F {
	t := reflect.TypeFor[E]()
	if t.Size() == 8 && t.Kind() <= reflect.Float64 {
		return of64 // A 32-bit host aligns such a number to only 4 bytes.
	}
	switch t.Align() {
	case 1:
		return of8
	case 2:
		return of16
	case 4:
		return of32
	}
	return of64
}

func sizeOf[E any]() int { return int(reflect.TypeFor[E]().Size()) }
