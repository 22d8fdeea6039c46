package host

import (
	"context"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/sequence"
	"github.com/vyre-runtime/vyre/messages"
)

// The limits of a sequence.
const (
	maxSteps  = 4096
	maxParams = 256
)

// Recorder builds a [Recording]. Each method of vyre.Recorder that records something makes one
// [Recorder.Call], and uses the Add methods inside it.
type Recorder struct {
	ctx context.Context
	// Recording is nil once the user's function has returned.
	*Recording
	// calls counts the calls of Call. origin identifies the present one.
	calls  int
	origin requests.Origin
	err    error
	// references has the arguments of the step being bound that are not constants. See [Recorder.refer].
	references []stepArg
	// fillType is set while a fill of a struct or array type is being added. The fill's value must have this type.
	fillType reflect.Type
}

// Placeholder stands for an argument of a run while a sequence is recorded.
type Placeholder struct{ index int }

// Param stands for the ith argument of a run.
func Param(i int) Placeholder { return Placeholder{i} }

// recordedMemory is memory that exists only during a run: a Temp, or a buffer that is passed to Run.
type recordedMemory struct {
	recorder *Recorder
	// param is the index of Run's argument, or -1 for a Temp.
	param int
	// element and length are what that argument must have.
	element reflect.Type
	length  int
	// tempOffset is a Temp's offset in the one allocation that holds all the Temps of a run.
	tempOffset int64
}

func (m *recordedMemory) isParam() bool { return m.param >= 0 }

// Temp returns memory that lives for one run.
func (r *Recorder) Temp(element reflect.Type, length int) View {
	return r.recordedView(-1, element, length)
}

// ParamBuffer returns a view that stands for the ith argument of a run.
func (r *Recorder) ParamBuffer(i int, element reflect.Type, length int) View {
	if bad := checkParam(i); bad != nil {
		return View{err: diag.New("the buffer "+bad.problem, bad.fix)}
	}
	return r.recordedView(i, element, length)
}

func checkParam(i int) *argError {
	if i < 0 || i >= maxParams {
		return newArgError(fmt.Sprintf("stands for argument %d of Run", i), fmt.Sprintf("number them from 0 to %d", maxParams-1))
	}
	return nil
}

func (r *Recorder) recordedView(param int, element reflect.Type, length int) View {
	size, err := bytesFor(element, length)
	if r.IsFinished() {
		err = diag.New("the recording is over", "use the Recorder only within the function given to Record")
	}
	if err != nil {
		return View{err: err}
	}
	m := &recordedMemory{recorder: r, param: param, element: element, length: length}
	if m.isParam() {
		r.params = max(r.params, param+1)
	} else {
		m.tempOffset, r.tempBytes = addTemp(r.tempBytes, size)
		if !r.runtime.mayFitADevice(r.tempBytes) {
			return View{err: diag.New(fmt.Sprintf("the sequence's Temps take %d bytes, which no device has", r.tempBytes), "use smaller ones, or use one for several steps")}
		}
	}
	return (&allocation{runtime: r.runtime, size: size, recorded: m}).whole(element)
}

// mayFitADevice reports false only if every device is known to have less memory than bytes.
func (r *Runtime) mayFitADevice(bytes int64) bool {
	devices := r.Tree.Devices()
	return len(devices) == 0 || slices.ContainsFunc(devices, func(d messages.DeviceInfo) bool {
		return d.Profile.MemoryBytes == 0 || bytes <= d.Profile.MemoryBytes
	})
}

// addTemp places memory after the used bytes of a run's temporaries, aligned as a GPU's allocations are.
func addTemp(used, size int64) (offset, nowUsed int64) {
	const alignment = 256
	const limit = 1 << 60 // Capping the total prevents an overflow. No device has this much memory anyway.
	offset = (used + alignment - 1) / alignment * alignment
	return offset, min(offset+min(size, limit), limit)
}

// IsFinished reports whether the recorder takes no more steps. A nil recorder counts as finished.
func (r *Recorder) IsFinished() bool { return r == nil || r.Recording == nil }

// SetName names the sequence.
func (r *Recorder) SetName(name string) {
	if !r.IsFinished() {
		r.name = name
	}
}

// Call runs add for one call of a vyre.Recorder method. It keeps the first error, with the source line of that call.
func (r *Recorder) Call(add func() error) {
	if r.IsFinished() || r.err != nil {
		return
	}
	r.origin = requests.Origin{Step: r.calls}
	r.origin.File, r.origin.Line = recordingLine()
	r.calls++
	if err := add(); err != nil {
		r.err = r.origin.Wrap(err)
	}
}

// recordingLine returns where the user called the recorder. It skips the frames of vyre's own packages and of generated code.
func recordingLine() (file string, line int) {
	var callers [24]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	module := path.Dir(reflect.TypeFor[messages.StepError]().PkgPath())
	libraries := []string{module + ".", module + "/algo.", module + "/internal/host."}
	for {
		frame, more := frames.Next()
		isLibrary := slices.ContainsFunc(libraries, func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) })
		isGenerated := strings.HasSuffix(frame.File, "/vyre_gen.go")
		if !more || (!isLibrary && !isGenerated) {
			return frame.File, frame.Line
		}
	}
}

// AddDispatch adds a launch of a kernel. It returns an error if k is nil.
func (r *Recorder) AddDispatch(k *Kernel, shape LaunchSpec, args []any) error {
	if err := r.runtime.CheckKernel(k); err != nil {
		return err
	}
	if k.module != nil {
		var err error
		args, err = r.copyInputsOfPTX(args)
		if err != nil {
			return err
		}
	}
	return r.addStep(k, shape, args, false)
}

// AddCopy adds a copy. Each side is a buffer, or one of them is a [Placeholder].
func (r *Recorder) AddCopy(dst, src any) error {
	call, err := planCopy(r.copyOperand(dst, src), r.copyOperand(src, dst))
	if err != nil {
		return err
	}
	return r.addBuiltin(call)
}

// copyOperand returns one side of a copy as a view. A Param takes the type and the length of the other.
func (r *Recorder) copyOperand(side, otherSide any) *View {
	if v := r.runtime.viewOf(side); v != nil {
		return v
	}
	p, isParam := side.(Placeholder)
	other := r.runtime.viewOf(otherSide)
	switch {
	case !isParam || other == nil || checkParam(p.index) != nil:
		return &View{err: diag.New("one side of the copy is not a buffer, so its length is not known",
			"pass a buffer, a vyre.ParamBuffer, or a vyre.Param beside one of those")}
	case other.err != nil:
		return other
	}
	return new(r.recordedView(p.index, other.element, other.length))
}

// AddFill adds a fill. The value can be a [Placeholder].
func (r *Recorder) AddFill(dst *View, value any) error {
	call, err := planFill(dst, value)
	if err != nil {
		return err
	}
	if typeOf(dst.element) == 0 {
		r.fillType = dst.element
		defer func() { r.fillType = nil }()
	}
	return r.addBuiltin(call)
}

func (r *Recorder) addBuiltin(call builtinCall) error {
	return r.runtime.withBuiltin(r.ctx, call, func(k *Kernel) error {
		return r.addStep(k, call.spec, call.args, call.source == copySource)
	})
}

func (r *Recorder) addStep(k *Kernel, shape LaunchSpec, args []any, isCopy bool) error {
	switch {
	case shape.Err != nil:
		return shape.Err
	case shape.Indirect || k.gridParam >= 0:
		return &diag.Error{Message: "a step of a sequence cannot be indirect", Fix: "launch the most blocks that it may need, or use a Stream", Err: requests.ErrShape}
	case len(r.steps) == maxSteps:
		return diag.New(fmt.Sprintf("the sequence has more than %d steps", maxSteps), "record a part, and run that several times")
	}
	bound := Binding{recorder: r}
	r.references = r.references[:0]
	if err := bound.fill(r.runtime, k.name, k.params, k.flatten(args)); err != nil {
		return err
	}
	if _, _, err := r.runtime.Tree.Fit(shape.LaunchConfig, k.program); err != nil || shape.IsEmpty() {
		return err
	}
	if k.module != nil && !slices.Contains(r.modules, k.module) {
		if !k.module.retain() {
			return requests.ErrReleased
		}
		r.modules = append(r.modules, k.module)
	}
	added := step{kernel: k, shape: shape, isCopy: isCopy, origin: r.origin, args: r.resolve(bound.args), fields: r.resolve(bound.fields)}
	r.steps = append(r.steps, added)
	r.noteAlignments(added.args)
	return nil
}

// noteAlignments records at which offsets an argument of Run would give a step an aligned pointer.
func (r *Recorder) noteAlignments(args []stepArg) {
	for _, arg := range args {
		if arg.source == paramMemory {
			offset := (sequence.Alignment - arg.span.Start%sequence.Alignment) % sequence.Alignment
			r.alignsAt[arg.index] |= 1 << offset
		}
	}
}
