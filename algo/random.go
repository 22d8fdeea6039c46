package algo

import (
	"context"
	"strconv"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo/internal/kernels"
	"github.com/vyre-runtime/vyre/engine/kernel"
)

// Seed is a seed of random numbers, or a [vyre.Param] that stands for a uint64, so that each run can have its own.
type Seed interface {
	int | uint64 | vyre.Placeholder
}

// Uniform fills dst with random numbers: floats in [0, 1), or integers of any value. An element depends only on
// the seed and its index. The numbers are not cryptographically secure.
func Uniform[E kernel.Number](ctx context.Context, dst *vyre.Buffer[E], seed uint64) error {
	return call(ctx, "Uniform", nil, func(r *vyre.Recorder) {
		RecordUniform(r, param(r, 0, dst), vyre.Param(1))
	}, dst, seed)
}

// Normal is [Uniform] for normal numbers of mean 0 and deviation 1.
func Normal[E kernel.Float](ctx context.Context, dst *vyre.Buffer[E], seed uint64) error {
	return call(ctx, "Normal", nil, func(r *vyre.Recorder) {
		RecordNormal(r, param(r, 0, dst), vyre.Param(1))
	}, dst, seed)
}

// RecordUniform records a [Uniform].
func RecordUniform[E kernel.Number, S Seed](r *vyre.Recorder, dst *vyre.Buffer[E], seed S) {
	name := instance("RandomBits", typeName[E]())
	if isFloat[E]() {
		name = withBits[E]("Uniform")
	}
	recordDraws(r, name, dst, seed)
}

// RecordNormal records a [Normal].
func RecordNormal[E kernel.Float, S Seed](r *vyre.Recorder, dst *vyre.Buffer[E], seed S) {
	recordDraws(r, withBits[E]("Normal"), dst, seed)
}

func withBits[E any](name string) entry { return entry(name + strconv.Itoa(8*sizeOf[E]())) }

func recordDraws[S Seed](r *vyre.Recorder, name entry, dst operand, seed S) {
	if canRecord(r, []operand{dst}) {
		dispatch(r, name, threads(divideUp(dst.Len(), kernels.DrawsInStream)), dst, seed)
	}
}
