package tree

import (
	"fmt"
	"strconv"
)

// Cause is the kind of a trap.
type Cause uint8

// The causes. Their numbers are part of the canonical form.
const (
	IndexOutOfRange Cause = iota // reports the index and the length
	SliceOutOfRange              // reports a bound and what it must not exceed
	DivideByZero
	NegativeShift
	Panic
	NilPointer
	RangeContinued
	PartialWarp
)

// Trap is one place at which a thread can fail.
type Trap struct {
	At    Position
	Cause Cause
	// Signed says how to read the first value reported.
	Signed bool
	// InShared means that the index is into shared memory.
	InShared bool
	// Text is the message of a Panic.
	Text string
}

// Explain describes the trap in the words of Go's runtime, given the values that it reported.
func (t Trap) Explain(value, limit uint64) (reason, fix string) {
	shown := strconv.FormatUint(value, 10)
	if t.Signed {
		shown = strconv.FormatInt(int64(value), 10)
	}
	switch t.Cause {
	case IndexOutOfRange:
		reason = fmt.Sprintf("index out of range [%s] with length %d", shown, limit)
		if t.InShared {
			return reason, "the array is in shared memory; if it has an element for each thread, declare the block above the kernel, as in //vyre:block " + strconv.FormatUint(min(max(limit, 1), MaxBlockThreads), 10)
		}
		return reason, "compare the index with len first, since a launch is rounded up to whole blocks, or pass a longer buffer"
	case SliceOutOfRange:
		return fmt.Sprintf("slice bounds out of range: %s is not in [0, %d]", shown, limit),
			"keep the bounds in order and within the slice's capacity"
	case DivideByZero:
		return "integer divide by zero", "test the divisor first"
	case NegativeShift:
		return "negative shift amount", "test the count first, or make it unsigned"
	case NilPointer:
		return "invalid memory address or nil pointer dereference", "compare the pointer with nil first"
	case PartialWarp:
		return "a matrix operation needs all 32 lanes of the warp", "give the block a multiple of 32 threads, and return only with whole warps"
	case RangeContinued:
		return "range function continued iteration after function for loop body returned false", "have the iterator return when yield gives false"
	default:
		return "panic: " + strconv.Quote(t.Text), "correct the arguments that made the kernel panic"
	}
}
