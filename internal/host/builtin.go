package host

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Copies and fills on a device are ordinary kernels. So they are ordered, journaled, undone and
// recorded like any other, and work on every device.

const (
	copySource = `package vyre

import "github.com/vyre-runtime/vyre/engine/kernel"

func Copy(t *kernel.Thread, dst, src []%s) {
	if i := t.Global.X; i < len(dst) {
		dst[i] = src[i]
	}
}`
	fillSource = `package vyre

import "github.com/vyre-runtime/vyre/engine/kernel"

func Fill(t *kernel.Thread, dst []%[1]s, value %[1]s) {
	if i := t.Global.X; i < len(dst) {
		dst[i] = value
	}
}`
	// maxFillBytes keeps a fill's value well within the 4 KiB of parameters that every GPU takes.
	maxFillBytes = 2 << 10
)

// builtinKey names a built-in kernel. The element is that of the caller's buffer.
type builtinKey struct {
	source  string
	element reflect.Type
}

// builtinCall is a launch of a built-in kernel.
type builtinCall struct {
	builtinKey
	// unit is the element type that the kernel sees. The views among args have been cast to it.
	unit reflect.Type
	spec LaunchSpec
	args []any
}

// withBuiltin calls use with a built-in kernel, which is compiled the first time that a runtime needs it.
func (r *Runtime) withBuiltin(ctx context.Context, call builtinCall, use func(*Kernel) error) error {
	// The compile may go on after the caller has returned, so it must not refer to call.args.
	key, unit := call.builtinKey, call.unit
	entry, err := r.builtins.GetDetached(ctx, &r.Compiles, key, func(ctx context.Context) (*Kernel, error) {
		k, err := r.Compile(ctx, CompileOptions{Repeatable: true, IsInternal: true}, func() (*engine.Program, error) {
			return engine.FromGo("builtin.go", fmt.Appendf(nil, key.source, unit), "")
		})
		if err == nil && key.source == fillSource {
			k.params[1] = fillValue(key.element)
		}
		return k, err
	})
	if err != nil {
		return err
	}
	defer entry.Done()
	return use(entry.Value)
}

// fillValue returns the parameter of Fill that takes a value of the caller's type. The kernel sees only its bits.
func fillValue(element reflect.Type) engine.Param {
	p := engine.Param{Name: "value", Kind: engine.Scalar, Type: typeOf(element), Size: int(element.Size())}
	if p.Type == 0 {
		p.Kind = engine.Raw
	}
	return p
}

func (r *Runtime) runBuiltin(ctx context.Context, call builtinCall) error {
	return r.withBuiltin(ctx, call, func(k *Kernel) error {
		_, err := k.Dispatch(ctx, call.spec, call.args)
		return err
	})
}

// planCopy checks a copy, and returns the launch that does it if the two do not overlap.
func planCopy(dst, src *View) (builtinCall, error) {
	if err := cmp.Or(dst.checkWritable(), src.err); err != nil {
		return builtinCall{}, err
	}
	if dst.length != src.length || !sameElement(dst.element, src.element) {
		return builtinCall{}, diag.New(fmt.Sprintf("%d elements of %s cannot be copied to %d of %s", src.length, src.element, dst.length, dst.element),
			"give both the same length with Slice, and the same type with vyre.As")
	}
	unit := reflect.TypeFor[uint8]()
	if dst.bytes()%4 == 0 && dst.isAlignedTo(4) && src.isAlignedTo(4) {
		unit = reflect.TypeFor[uint32]()
	}
	to, from := dst.As(unit), src.As(unit)
	return builtinCall{builtinKey{copySource, unit}, unit, threads(to.length), []any{&to, &from}}, nil
}

func sameElement(a, b reflect.Type) bool { return a == b || (typeOf(a) != 0 && typeOf(a) == typeOf(b)) }

var wordTypes = map[int]reflect.Type{
	1: reflect.TypeFor[uint8](), 2: reflect.TypeFor[uint16](), 4: reflect.TypeFor[uint32](), 8: reflect.TypeFor[uint64](),
}

// checkValueType checks that a fill's value has the type want. A nil want allows any type. The check is
// needed because the kernel sees only bits, and would take any value of the right size.
func checkValueType(value any, want reflect.Type) *argError {
	if want == nil || reflect.TypeOf(value) == want {
		return nil
	}
	return newArgError(fmt.Sprintf("is not a %s, as the buffer's elements are", want), "pass a "+want.String())
}

// planFill checks a fill, and returns the launch that does it.
func planFill(dst *View, value any) (builtinCall, error) {
	if err := dst.checkWritable(); err != nil {
		return builtinCall{}, err
	}
	if _, isParam := value.(Placeholder); !isParam && typeOf(dst.element) == 0 {
		if bad := checkValueType(value, dst.element); bad != nil {
			return builtinCall{}, bad.asError(1, "Fill")
		}
	}
	size := int(dst.element.Size())
	align := dst.element.Align()
	if size > maxFillBytes {
		return builtinCall{}, diag.New(fmt.Sprintf("a fill takes elements of up to %d bytes, and %s has %d", maxFillBytes, dst.element, size),
			"fill a view of smaller elements from vyre.As, or write a kernel")
	}
	unit := wordTypes[align]
	if size > align {
		unit = reflect.ArrayOf(size/align, unit)
	}
	to := dst.As(unit)
	return builtinCall{builtinKey{fillSource, dst.element}, unit, threads(to.length), []any{&to, value}}, nil
}

// CopyFrom replaces the elements with those of src, on the device.
func (v *View) CopyFrom(ctx context.Context, src *View) error {
	if err := cmp.Or(v.checkOnDevice(), src.checkOnDevice()); err != nil {
		return err
	}
	call, err := planCopy(v, src)
	if err != nil {
		return err
	}
	if !v.Overlaps(src) || v.offset == src.offset {
		return v.runtime.runBuiltin(ctx, call)
	}
	return v.runtime.move(ctx, call.args[0].(*View), call.args[1].(*View))
}

// Fill sets every element to a value, on the device.
func (v *View) Fill(ctx context.Context, value any) error {
	if err := v.checkOnDevice(); err != nil {
		return err
	}
	call, err := planFill(v, value)
	if err != nil {
		return err
	}
	return v.runtime.runBuiltin(ctx, call)
}
