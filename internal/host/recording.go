package host

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/codecache"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/sequence"
	"github.com/vyre-runtime/vyre/internal/span"
)

// Recording is the state behind a vyre.Sequence: its steps, and the memory that they use.
type Recording struct {
	runtime *Runtime
	name    string
	steps   []step

	// captured has the views that every run uses. keepAlive stops them from being garbage collected.
	captured   []requests.Arg
	capturedAt map[sequence.Slot]int
	keepAlive  []*View
	// params counts the arguments of Run, and inputs lists the ways in which steps use them.
	params  int
	inputs  []input
	inputAt map[input]int
	// separations are the rules on overlap that each run has to meet.
	separations []separation
	// alignsAt has a mask for each argument of Run. Bit n is set if some step gets an aligned pointer, and so
	// can use its faster code, when the argument's offset modulo 16 is n.
	alignsAt [maxParams]uint16
	// tempBytes is the size of all Temps together.
	tempBytes int64

	// These are released with the sequence.
	owned   []*allocation
	modules []*module
	plans   codecache.Cache[string, *sequencePlan]
	release sync.Once
}

// step is one recorded launch.
type step struct {
	kernel *Kernel
	shape  LaunchSpec
	// fields are the pointers inside the structs among args.
	args, fields []stepArg
	isCopy       bool
	origin       requests.Origin
}

// stepArg is one value or pointer that a step passes to its kernel.
type stepArg struct {
	source argSource
	value  []byte
	// index selects a captured view, an argument of Run or an input, depending on source.
	index int
	// span, written and field are set only for a pointer.
	span    span.Span
	written bool
	field   *gpu.Field
}

// argSource says where a stepArg comes from when the sequence runs.
type argSource uint8

const (
	constant argSource = iota
	captured
	temporary
	paramMemory
	paramLength
	// inputValue is a scalar, unless Run gives memory for a PTX parameter.
	inputValue
)

// input is one way in which steps use an argument of Run.
type input struct {
	// runArg is the index of the argument.
	runArg int
	// param is the parameter that the argument has to suit.
	param engine.Param
	// element is set if the argument must be memory of exactly length such elements.
	element reflect.Type
	length  int
	// isKnownWrite means that such memory must be writable.
	isKnownWrite bool
	// valueType, if set, is the only type that the argument can have.
	valueType reflect.Type
	origin    requests.Origin
}

// Record calls record, and returns the steps that it added. The sequence itself is not compiled until
// [Recording.Prepare] or a run.
func (r *Runtime) Record(ctx context.Context, record func(*Recorder)) (recorded *Recording, err error) {
	s := &Recording{runtime: r, name: "sequence", capturedAt: map[sequence.Slot]int{}, inputAt: map[input]int{}}
	defer func() {
		if recorded == nil { // after an error, or a panic in record
			s.Release()
		}
	}()

	recorder := &Recorder{ctx: ctx, Recording: s}
	record(recorder)
	if len(s.steps) == 0 {
		// A device has to be given something to run.
		nothing := recorder.Temp(reflect.TypeFor[uint32](), 1)
		recorder.Call(func() error { return recorder.AddFill(&nothing, 0) })
	}
	recorder.Recording = nil
	if recorder.err != nil {
		return nil, recorder.err
	}
	return s, nil
}

// Release frees all that the recording holds.
func (s *Recording) Release() {
	s.release.Do(func() {
		s.plans.Release()
		for _, a := range s.owned {
			a.Release()
		}
		for _, m := range s.modules {
			m.release()
		}
	})
}

// Prepare compiles the sequence for the common case: arguments that are aligned and do not overlap. That
// lets vyre's Record report the mistakes that only a device can find, instead of leaving them for the first run.
func (s *Recording) Prepare(ctx context.Context) error {
	args := s.newArgs()
	for _, in := range s.inputs {
		if in.param.Kind == engine.Buffer || (in.param.Kind == engine.Raw && takesMemoryOf(&in.param, nil)) {
			slot := &args[s.memorySlot(in.runArg)]
			*slot = requests.Arg{IsSlice: true, Written: slot.Written || in.param.Written}
		}
	}
	entry, err := s.planFor(ctx, slices.Clip(args))
	if err == nil {
		entry.Done()
	}
	return err
}
