package host

import (
	"context"
	"fmt"
	"reflect"
	"runtime"

	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// Run runs the steps once, as one dispatch.
func (s *Recording) Run(ctx context.Context, args []any, isTimed bool) (messages.Report, error) {
	observed := s.runtime.beginOperation(messages.OperationDispatch, s.name)
	if observed != nil {
		observed.Steps = len(s.steps)
	}
	report, err := s.run(ctx, args, isTimed, observed)
	runtime.KeepAlive(args)
	s.runtime.endOperation(ctx, observed, report, err)
	return report, err
}

func (s *Recording) run(ctx context.Context, args []any, isTimed bool, observed *observation) (messages.Report, error) {
	bound, err := s.bind(args)
	if err != nil {
		return messages.Report{}, err
	}
	entry, err := s.planFor(ctx, bound.args)
	if err != nil {
		return messages.Report{}, err
	}
	defer entry.Done()
	plan := entry.Value
	request := s.runtime.newCall()
	request.Pipeline = plan.id
	request.Args = append(bound.args, plan.lastArgs...)
	request.Shape = requests.LaunchConfig{Size: [3]int{1, 1, 1}, TimeLimit: plan.timeLimit, Timed: isTimed}
	return s.runtime.run(ctx, request, &bound, plan.waits, observed)
}

// The arguments of a run's request are: the captured views; the memory and the length of each of
// Run's arguments; the value of each input; and then the plan's lastArgs.

func (s *Recording) memorySlot(param int) int { return len(s.captured) + 2*param }

func (s *Recording) lengthSlot(param int) int { return s.memorySlot(param) + 1 }

func (s *Recording) valueSlot(input int) int { return s.memorySlot(s.params) + input }

// unusedValue fills the slots that a run has no use for.
var unusedValue = []byte{0}

// newArgs returns the arguments of a request, before those of Run are filled in.
func (s *Recording) newArgs() []requests.Arg {
	const room = 2 // for binding one more argument, and then for the usual lastArgs
	count := s.valueSlot(len(s.inputs))
	args := make([]requests.Arg, count, count+room)
	for i := copy(args, s.captured); i < count; i++ {
		args[i].Data = unusedValue
	}
	return args
}

// bind checks the arguments of Run against every step that takes them, and lays them out.
func (s *Recording) bind(args []any) (Binding, error) {
	if len(args) != s.params {
		return Binding{}, wrongCount(s.name, s.params, len(args))
	}
	b := Binding{args: s.newArgs(), words: make([]byte, 0, 8*len(s.inputs))}
	for i := range s.inputs {
		in := &s.inputs[i]
		if bad := s.bindInput(&b, i, args[in.runArg]); bad != nil {
			return b, in.origin.Wrap(bad.asError(in.runArg, s.name))
		}
	}

	b.outputs = b.outputs[:0]
	b.sliceBytes = 0
	for i, arg := range args {
		slice, isSlice := arg.(Slice)
		slot := &b.args[s.memorySlot(i)]
		if !isSlice || !slot.IsSlice {
			continue
		}
		b.sliceBytes += slot.Size
		if slot.ReadBack {
			b.outputs = append(b.outputs, slice.bytes)
		}
		for k, earlier := range args[:i] {
			if other, ok := earlier.(Slice); ok && slice.overlaps(other.bytes) && (slot.ReadBack || b.args[s.memorySlot(k)].ReadBack) {
				return b, overlapsArgument(k).asError(i, s.name)
			}
		}
	}
	return b, s.checkSeparations(b.args)
}

// bindInput binds one input. [Binding.add] appends the result to b.args, from where it is moved to its slots.
func (s *Recording) bindInput(b *Binding, index int, arg any) *argError {
	in := &s.inputs[index]
	end := len(b.args)
	if bad := checkValueType(arg, in.valueType); bad != nil {
		return bad
	}
	if bad := b.add(s.runtime, &in.param, arg); bad != nil {
		return bad
	}
	bound := b.args[end:]
	b.args = b.args[:end]
	if len(b.fields) > 0 {
		return newArgError("is a struct that holds buffers", "record the struct, with a vyre.ParamBuffer in each field that changes")
	}
	if in.element != nil {
		if bad := in.checkMemory(arg, s.runtime.viewOf(arg)); bad != nil {
			return bad
		}
	}
	if !isPointer(&bound[0]) {
		b.args[s.valueSlot(index)] = bound[0]
		return nil
	}
	slot := &b.args[s.memorySlot(in.runArg)]
	bound[0].Written = bound[0].Written || slot.Written
	bound[0].ReadBack = bound[0].ReadBack || slot.ReadBack
	*slot = bound[0]
	if len(bound) > 1 {
		b.args[s.lengthSlot(in.runArg)] = bound[1]
	}
	return nil
}

func isPointer(arg *requests.Arg) bool { return arg.IsSlice || arg.Buffer != 0 }

// checkMemory checks the argument for a ParamBuffer. v is its view, if it is a buffer.
func (in *input) checkMemory(arg any, v *View) *argError {
	var element reflect.Type
	var length int
	var isWritable bool
	if slice, isSlice := arg.(Slice); isSlice {
		element = slice.element
		length = slice.length
		isWritable = slice.out
	} else if v != nil {
		element = v.element
		length = v.length
		isWritable = !v.readOnly
	}
	want := func() string { return fmt.Sprintf("a buffer or a slice of %d %s", in.length, typeName(in.element)) }
	switch {
	case element == nil || !sameElement(element, in.element) || length != in.length:
		return newArgError("is not "+want()+", as it was recorded", "pass "+want())
	case in.isKnownWrite && !isWritable:
		return newArgError("is read-only or vyre.In, but the step writes to it", "pass one that can be written")
	}
	return nil
}
