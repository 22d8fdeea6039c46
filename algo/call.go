package algo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/vyre-runtime/vyre"
)

// operand is a buffer of any element type.
type operand interface {
	vyre.AnyBuffer
	Len() int
	Runtime() *vyre.Runtime
	Err() error
	Overlaps(vyre.AnyBuffer) bool
}

// callKey identifies the cached sequence of a plain call, which is a call such as [Sum] as opposed to
// [RecordSum]. It holds everything that the sequence depends on.
type callKey struct {
	name     string
	settings any
	operands [maxOperands]operandKey
}

const maxOperands = 3

type operandKey struct {
	kind   reflect.Type
	length int
	// overlaps says which of the earlier operands share memory with this one.
	overlaps [maxOperands]bool
}

// call runs the sequence of a plain call. The runtime caches the sequence, so record is called only for a new
// callKey. The buffers come first in args. settings must be comparable, and must hold everything else that
// record depends on.
func call(ctx context.Context, name string, settings any, record func(*vyre.Recorder), args ...any) error {
	key := callKey{name: name, settings: settings}
	for i, arg := range args {
		buffer, isBuffer := arg.(operand)
		if !isBuffer {
			break
		}
		if err := buffer.Err(); err != nil {
			return err
		}
		key.operands[i] = operandKey{kind: reflect.TypeOf(buffer), length: buffer.Len()}
		for j, earlier := range args[:i] {
			key.operands[i].overlaps[j] = buffer.Overlaps(earlier.(operand))
		}
	}
	err := args[0].(operand).Runtime().RunCached(ctx, key, func(r *vyre.Recorder) {
		r.SetName("algo." + name)
		record(r)
	}, args...)
	// Drop the step's position. The caller recorded no steps, and the line would belong to the first call with
	// this key.
	if step, ok := errors.AsType[*vyre.StepError](err); ok {
		return step.Err
	}
	return err
}

// param returns a placeholder for b, which is argument i of a plain call.
func param[E any](r *vyre.Recorder, i int, b *vyre.Buffer[E]) *vyre.Buffer[E] {
	return vyre.ParamBuffer[E](r, i, b.Len())
}

// inputParam is [param] for an input, which is copied if it overlaps the output.
func inputParam[E any](r *vyre.Recorder, i int, input *vyre.Buffer[E], output operand) *vyre.Buffer[E] {
	if input.Overlaps(output) {
		return copyOf(r, param(r, i, input))
	}
	return param(r, i, input)
}

// separateInput returns input, or a copy of it if it overlaps an output. If an overlap appears only in the
// arguments of a run, that run fails.
func separateInput[E any](r *vyre.Recorder, input *vyre.Buffer[E], outputs ...operand) *vyre.Buffer[E] {
	for _, output := range outputs {
		if input.Overlaps(output) {
			return copyOf(r, input)
		}
	}
	for _, output := range outputs {
		r.RequireSeparate(input, output)
	}
	return input
}

func copyOf[E any](r *vyre.Recorder, b *vyre.Buffer[E]) *vyre.Buffer[E] {
	temp := vyre.Temp[E](r, b.Len())
	r.Copy(temp, b)
	return temp
}

// canRecord reports whether a recording is under way, the operands are usable and every check is nil. If an
// operand or a check has an error, it fails the recording with that error.
func canRecord(r *vyre.Recorder, operands []operand, checks ...error) bool {
	if r == nil || r.Runtime() == nil {
		return false
	}
	for _, b := range operands {
		if err := b.Err(); err != nil {
			r.Fail(err)
			return false
		}
	}
	for _, err := range checks {
		if err != nil {
			r.Fail(err)
			return false
		}
	}
	return true
}

func refuse(fix, format string, args ...any) error {
	return &vyre.InputError{Message: fmt.Sprintf(format, args...), Fix: fix}
}

func checkLength(name string, b operand, want int) error {
	if b.Len() != want {
		return refuse("pass a buffer of that length, or a Slice of one", "%s has %d elements, and needs %d", name, b.Len(), want)
	}
	return nil
}

// checkCountable refuses a buffer whose elements cannot be counted in 32 bits.
func checkCountable(name string, b operand) error {
	if uint64(b.Len()) > math.MaxUint32 {
		return refuse("work on a Slice at a time", "%s has %d elements, over the limit of %d", name, b.Len(), uint64(math.MaxUint32))
	}
	return nil
}

func checkSeparate(names string, a, b operand) error {
	if a.Overlaps(b) {
		return refuse("pass buffers or views that share no memory", "%s overlap, and both are written", names)
	}
	return nil
}

func apply[T any, Option ~func(*T)](options []Option) T {
	var settings T
	for _, option := range options {
		if option != nil {
			option(&settings)
		}
	}
	return settings
}
