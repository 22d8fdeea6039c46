package host

import (
	"fmt"
	"reflect"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/sequence"
	"github.com/vyre-runtime/vyre/internal/span"
	"github.com/vyre-runtime/vyre/messages"
)

const pointerBytes = 8

// Binding is a dispatch's arguments, checked against the kernel's parameters and laid out for a request.
type Binding struct {
	args []requests.Arg
	// fields are the pointers inside struct arguments.
	fields []requests.Arg
	// outputs are the caller's slices that are read back, in order.
	outputs [][]byte
	// words backs the values of args, so that they cost one allocation.
	words []byte
	// sliceBytes is the size of the slices, which counts against the queue's limit on bytes.
	sliceBytes int64
	// layout says whether the arguments are unaligned or overlap. A Go or IR kernel is compiled to allow that.
	layout engine.Layout
	// recorder is set while a step of a sequence is being bound. An argument's Buffer is then not a real
	// ID, but an index from 1 into the recorder's references.
	recorder *Recorder
	// views has the view of each buffer among args, in order. It is filled only if collectsViews is set.
	views         []*View
	collectsViews bool
}

// Args returns the arguments of a Go or IR kernel.
func (b *Binding) Args() []requests.Arg { return b.args }

// Outputs returns the caller's memory for each of the Args that is read back.
func (b *Binding) Outputs() [][]byte { return b.outputs }

// Views returns the view behind each of the Args that is a buffer, after [Kernel.Check].
func (b *Binding) Views() []*View { return b.views }

// Layout returns what the kernel's code has to allow.
func (b *Binding) Layout() engine.Layout { return b.layout }

// argError says why an argument cannot be bound. asError adds which argument it was.
type argError struct {
	// problem completes the sentence "argument 2 of Saxpy ...".
	problem, fix string
	// failure is set instead when the argument is valid but something else failed, such as its upload.
	failure error
}

func newArgError(problem, fix string) *argError { return &argError{problem: problem, fix: fix} }

func (bad *argError) asError(index int, kernel string) error {
	if bad.failure != nil {
		return bad.failure
	}
	return &diag.Error{Message: fmt.Sprintf("argument %d of %s %s", index+1, kernel, bad.problem), Fix: bad.fix, Err: &messages.ArgumentError{Index: index}}
}

// bind checks arguments against a kernel's parameters, and lays them out.
func bind(r *Runtime, kernel string, params []engine.Param, args []any) (Binding, error) {
	b := Binding{args: make([]requests.Arg, 0, 2*len(args)), words: make([]byte, 0, 8*len(args))}
	err := b.fill(r, kernel, params, args)
	return b, err
}

// fill is like bind, but reuses the binding's memory.
func (b *Binding) fill(r *Runtime, kernel string, params []engine.Param, args []any) error {
	if len(args) != len(params) {
		return wrongCount(signature(kernel, params), len(params), len(args))
	}
	*b = Binding{args: b.args[:0], outputs: b.outputs[:0], words: b.words[:0], views: b.views[:0], collectsViews: b.collectsViews, recorder: b.recorder}
	for i, arg := range args {
		bad := b.add(r, &params[i], arg)
		if s, isSlice := arg.(Slice); isSlice && bad == nil {
			bad = checkOverlap(params, args[:i], &s)
		}
		if bad != nil {
			return bad.asError(i, kernel)
		}
	}
	return nil
}

func wrongCount(kernel string, want, given int) error {
	return &diag.Error{
		Message: fmt.Sprintf("%s takes %d arguments and was given %d", kernel, want, given),
		Fix:     "pass one argument for each parameter, in order",
		Err:     &messages.ArgumentError{Index: min(want, given)},
	}
}

// complete returns all the arguments of the launch, with a PTX module's variables among them.
func (b *Binding) complete(variables []requests.Arg) []requests.Arg {
	return append(append(b.args, variables...), b.fields...)
}

// add binds one argument. A Go kernel's slice takes two words: its address and its length.
func (b *Binding) add(r *Runtime, p *engine.Param, arg any) *argError {
	switch arg := arg.(type) {
	case Slice:
		return b.addSlice(p, &arg)
	case Placeholder:
		if b.recorder == nil {
			return newArgError("is a vyre.Param, outside a recording", "pass the value itself")
		}
		return b.recorder.bindPlaceholder(b, p, arg)
	}
	if v := r.viewOf(arg); v != nil {
		return b.addBuffer(r, p, v)
	}
	return b.addValue(r, p, arg)
}

func (b *Binding) addSlice(p *engine.Param, s *Slice) *argError {
	switch {
	case s.element == nil:
		return newArgError("is an unset Slice", "make it with vyre.In, vyre.Out or vyre.InOut")
	case !isPlain(s.element):
		return newArgError(fmt.Sprintf("is a slice of %s, which holds pointers", s.element), "pass a slice of numbers")
	case !takesMemoryOf(p, s.element):
		return mismatch("a slice of "+typeName(s.element), *p)
	case p.Kind == engine.Buffer && p.Written && !s.out:
		return newArgError(fmt.Sprintf("is vyre.In, but the kernel writes to %s", p.Name), "pass it as vyre.InOut or vyre.Out")
	}
	if b.recorder != nil {
		return b.recorder.bindSlice(b, p, s)
	}
	arg := b.next()
	arg.IsSlice = true
	arg.Size = int64(len(s.bytes))
	arg.ReadBack = s.isReadBack(p)
	if s.in {
		arg.Data = s.bytes
	}
	if arg.ReadBack {
		b.outputs = append(b.outputs, s.bytes)
	}
	b.sliceBytes += arg.Size
	if p.Kind == engine.Buffer {
		b.addWord(uint64(s.length), 8)
	}
	return nil
}

func takesMemoryOf(p *engine.Param, element reflect.Type) bool {
	if p.Kind == engine.Raw {
		return p.Size == pointerBytes && !isFloat(p.Type)
	}
	return p.Kind == engine.Buffer && p.Accepts(element)
}

func (b *Binding) addBuffer(r *Runtime, p *engine.Param, v *View) *argError {
	if bad := b.checkBuffer(r, v); bad != nil {
		return bad
	}
	switch {
	case !takesMemoryOf(p, v.element):
		return mismatch("a buffer of "+typeName(v.element), *p)
	case p.Kind == engine.Buffer && p.Written && v.readOnly:
		return newArgError(fmt.Sprintf("is a read-only buffer, but the kernel writes to %s", p.Name), "pass one that is not read-only")
	}
	if b.collectsViews {
		b.views = append(b.views, v)
	}
	arg := b.pointerTo(v, p)
	if p.Kind == engine.Buffer {
		b.widenLayout(&arg)
	}
	b.args = append(b.args, arg)
	if p.Kind == engine.Buffer {
		b.addWord(uint64(v.length), 8)
	}
	return nil
}

func (b *Binding) checkBuffer(r *Runtime, v *View) *argError {
	switch {
	case v == &UnsetView:
		return newArgError("is an unset Buffer", "make it with vyre.NewBuffer or vyre.Upload")
	case v.err != nil:
		message, fix := diag.Split(v.err)
		return newArgError("is a bad view: "+message, fix)
	case v.runtime != r:
		return newArgError("is a buffer of another runtime", "make the buffer and the pipeline in one runtime")
	case v.released.Load():
		return &argError{failure: requests.ErrReleased}
	case v.recorded != nil && v.recorded.recorder != b.recorder:
		return newArgError("exists only in the runs of another sequence", "give it only to the Recorder that made it")
	}
	return nil
}

func (b *Binding) pointerTo(v *View, p *engine.Param) requests.Arg {
	written := p.Written && !v.readOnly
	if b.recorder != nil {
		return b.recorder.bindView(v, written, p.Kind == engine.Buffer)
	}
	return v.arg(written)
}

// widenLayout updates the layout for one more buffer argument, which may be unaligned or overlap an earlier one.
func (b *Binding) widenLayout(arg *requests.Arg) {
	b.layout.Unaligned = b.layout.Unaligned || arg.Offset%sequence.Alignment != 0
	for i := range b.args {
		if other := &b.args[i]; other.Buffer == arg.Buffer && (other.Written || arg.Written) {
			b.layout.Overlap = max(b.layout.Overlap, sequence.Overlap(slotOf(other), slotOf(arg)))
		}
	}
}

func slotOf(arg *requests.Arg) sequence.Slot {
	return sequence.Slot{Buffer: arg.Buffer, Span: span.Of(arg.Offset, arg.Size)}
}

// isReadBack reports whether a slice is copied back to the host. An InOut slice that the kernel never writes is not.
func (s *Slice) isReadBack(p *engine.Param) bool { return s.out && (p.Written || !s.in) }

// checkOverlap refuses a slice that overlaps an earlier one, if either is copied back. Each slice gets
// its own device memory, so the kernel would not see writes to one in the other.
func checkOverlap(params []engine.Param, earlier []any, s *Slice) *argError {
	i := len(earlier)
	for j, arg := range earlier {
		if other, ok := arg.(Slice); ok && s.overlaps(other.bytes) && (s.isReadBack(&params[i]) || other.isReadBack(&params[j])) {
			return overlapsArgument(j)
		}
	}
	return nil
}

func overlapsArgument(index int) *argError {
	return newArgError(fmt.Sprintf("overlaps argument %d, and one of them is written", index+1), "pass a copy as one of them, or views of a Buffer")
}

// next adds an empty argument. Filling it in place is faster than copying one in.
func (b *Binding) next() *requests.Arg {
	b.args = append(b.args, requests.Arg{})
	return &b.args[len(b.args)-1]
}
