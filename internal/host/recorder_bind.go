package host

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/sequence"
	"github.com/vyre-runtime/vyre/internal/span"
)

// This file binds the arguments of a recorded step. Most of them refer to memory or values that are
// not known until the sequence runs.

// refer stores arg among the step's references, and returns a request argument that points to it. That lets
// a [Binding] handle it like any buffer. [Recorder.resolve] turns it back into arg.
func (r *Recorder) refer(arg stepArg) requests.Arg {
	r.references = append(r.references, arg)
	return requests.Arg{Buffer: requests.ID(len(r.references))}
}

func (r *Recorder) resolve(args []requests.Arg) []stepArg {
	resolved := make([]stepArg, len(args))
	for i, arg := range args {
		if arg.Buffer == 0 {
			resolved[i] = stepArg{source: constant, value: arg.Data}
		} else {
			resolved[i] = r.references[arg.Buffer-1]
			resolved[i].field = arg.Field
		}
	}
	return resolved
}

// bindView returns the argument for a view. written means that the kernel may write it. For a Go or IR
// kernel that is certain, so Run refuses a read-only buffer.
func (r *Recorder) bindView(v *View, written, isGoOrIR bool) requests.Arg {
	arg := stepArg{span: v.span(), written: written}
	switch m := v.recorded; {
	case m == nil:
		arg.source = captured
		arg.index = r.capture(v, written)
		arg.span = span.Of(0, v.bytes())
	case m.isParam():
		arg.source = paramMemory
		arg.index = m.param
		pointer := engine.Param{Name: "of the sequence", Kind: engine.Raw, Size: pointerBytes, Written: written}
		r.addInput(input{runArg: m.param, param: pointer, element: m.element, length: m.length, isKnownWrite: written && isGoOrIR})
	default:
		arg.source = temporary
		arg.span = span.Of(m.tempOffset+v.offset, v.bytes())
	}
	return r.refer(arg)
}

// capture adds a view to those that every run uses, unless it is there already, and returns its index.
func (r *Recorder) capture(v *View, written bool) int {
	key := sequence.Slot{Buffer: v.id, Span: v.span()}
	index, known := r.capturedAt[key]
	if !known {
		index = len(r.captured)
		r.capturedAt[key] = index
		r.captured = append(r.captured, v.arg(false))
		r.keepAlive = append(r.keepAlive, v)
	}
	r.captured[index].Written = r.captured[index].Written || written
	return index
}

// bindSlice copies an input to a buffer that the sequence owns.
func (r *Recorder) bindSlice(b *Binding, p *engine.Param, s *Slice) *argError {
	if s.isReadBack(p) {
		return newArgError("is a slice that is copied back, which runs could not share", "record vyre.Param(i) in its place, and give the slice to Run")
	}
	v, err := r.upload(s)
	if err != nil {
		return &argError{failure: err}
	}
	return b.addBuffer(r.runtime, p, v)
}

// upload returns a read-only buffer with a slice's content, which the sequence owns.
func (r *Recorder) upload(s *Slice) (*View, error) {
	a, err := r.runtime.allocate(r.ctx, int64(len(s.bytes)), BufferOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	r.owned = append(r.owned, a)
	v := &View{allocation: a, element: s.element, length: s.length, readOnly: true}
	return v, v.Initialize(r.ctx, 0, *s)
}

// copyInputsOfPTX replaces each input slice with a Temp that a step copies it to. PTX may write
// to its inputs, and a later run must not see that.
func (r *Recorder) copyInputsOfPTX(args []any) ([]any, error) {
	args = slices.Clone(args)
	for i, arg := range args {
		s, isSlice := arg.(Slice)
		if !isSlice || s.out || len(s.bytes) == 0 || !isPlain(s.element) {
			continue
		}
		original, err := r.upload(&s)
		if err != nil {
			return nil, err
		}
		temp := r.Temp(s.element, s.length)
		if err := r.AddCopy(&temp, original); err != nil {
			return nil, err
		}
		args[i] = &temp
	}
	return args, nil
}

func (r *Recorder) bindPlaceholder(b *Binding, p *engine.Param, placeholder Placeholder) *argError {
	param := placeholder.index
	if bad := checkParam(param); bad != nil {
		return bad
	}
	r.params = max(r.params, param+1)
	index := r.addInput(input{runArg: param, param: *p, valueType: r.fillType})
	if p.Kind == engine.Buffer {
		b.args = append(b.args,
			r.refer(stepArg{source: paramMemory, index: param, span: sequence.Whole, written: p.Written}),
			r.refer(stepArg{source: paramLength, index: param}))
	} else {
		b.args = append(b.args, r.refer(stepArg{source: inputValue, index: index, span: sequence.Whole, written: p.Written}))
	}
	return nil
}

// addInput adds an input, and returns its index. Inputs that differ only in the parameter's name are merged.
func (r *Recorder) addInput(in input) int {
	key := in
	key.param.Name = ""
	index, known := r.inputAt[key]
	if !known {
		index = len(r.inputs)
		in.origin = r.origin
		r.inputAt[key] = index
		r.inputs = append(r.inputs, in)
	}
	return index
}
