package kernel

import (
	"sync/atomic"
	"unsafe"
)

// These are the atomics that sync/atomic lacks. They take numbers of 32 or 64
// bits, and each returns the old value.

type (
	wideInteger interface {
		~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | ~uintptr
	}
	wideNumber interface{ wideInteger | Float }
)

// AtomicAdd adds v to *p, and returns the old value. A sum of floats depends on
// the order in which the threads arrive.
func AtomicAdd[T wideNumber](p *T, v T) (old T) { return update(p, func(old T) T { return old + v }) }

// AtomicMin stores min(*p, v), and returns the old value.
func AtomicMin[T wideNumber](p *T, v T) (old T) {
	return update(p, func(old T) T { return min(old, v) })
}

// AtomicMax stores max(*p, v), and returns the old value.
func AtomicMax[T wideNumber](p *T, v T) (old T) {
	return update(p, func(old T) T { return max(old, v) })
}

// AtomicXor flips the bits of v in *p, and returns the old value.
func AtomicXor[T wideInteger](p *T, v T) (old T) { return update(p, func(old T) T { return old ^ v }) }

func update[T wideNumber](p *T, change func(T) T) T {
	if unsafe.Sizeof(*p) == 4 {
		return updateWord(p, change, atomic.LoadUint32, atomic.CompareAndSwapUint32)
	}
	return updateWord(p, change, atomic.LoadUint64, atomic.CompareAndSwapUint64)
}

// updateWord applies change to *p in a compare-and-swap loop. It compares bits, since a NaN does not equal
// itself.
func updateWord[T, Word any](p *T, change func(T) T, load func(*Word) Word, swap func(*Word, Word, Word) bool) T {
	for word := (*Word)(unsafe.Pointer(p)); ; {
		seen := load(word)
		old := *(*T)(unsafe.Pointer(&seen))
		if changed := change(old); swap(word, seen, *(*Word)(unsafe.Pointer(&changed))) {
			return old
		}
	}
}
