package host

import (
	"fmt"
	"reflect"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// addStruct binds a struct or an array that holds buffers to a PTX parameter. A *Buffer has the size of
// a device pointer, so the Go value has the same layout as the matching C struct.
func (b *Binding) addStruct(r *Runtime, p *engine.Param, v reflect.Value) *argError {
	if (v.Kind() != reflect.Struct && v.Kind() != reflect.Array) || int(v.Type().Size()) != p.Size {
		return mismatch(valueName(v.Type()), *p)
	}
	// The copy keeps the buffers' own pointers out of the request.
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	if bad := b.takeFields(r, p, copied, copied.UnsafeAddr()); bad != nil {
		return bad
	}
	b.args = append(b.args, requests.Arg{Data: bytesOf(copied)})
	return nil
}

// takeFields finds the buffers in a value, and moves them to the binding's fields. base is the address
// of the whole argument.
func (b *Binding) takeFields(r *Runtime, p *engine.Param, v reflect.Value, base uintptr) (bad *argError) {
	switch t := v.Type(); {
	case isPlain(t):
	case t.Kind() == reflect.Struct:
		for i := 0; bad == nil && i < v.NumField(); i++ {
			bad = b.takeFields(r, p, v.Field(i), base)
		}
	case t.Kind() == reflect.Array:
		for i := 0; bad == nil && i < v.Len(); i++ {
			bad = b.takeFields(r, p, v.Index(i), base)
		}
	case t.Kind() == reflect.Pointer && t.Size() == pointerBytes:
		bad = b.takePointer(r, p, v, base)
	default:
		bad = unsupportedField(t)
	}
	return bad
}

// takePointer moves a pointer field, which must be a buffer, to the binding's fields. A nil one is left as NULL.
func (b *Binding) takePointer(r *Runtime, p *engine.Param, v reflect.Value, base uintptr) *argError {
	field := reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem() // which works on unexported fields too
	buffer := r.viewOf(field.Interface())
	switch {
	case buffer == nil:
		return unsupportedField(v.Type())
	case field.IsNil():
		return nil
	}
	if bad := b.checkBuffer(r, buffer); bad != nil {
		return bad
	}
	pointer := b.pointerTo(buffer, p)
	pointer.Field = &gpu.Field{Arg: len(b.args), Offset: int(v.UnsafeAddr() - base)}
	b.fields = append(b.fields, pointer)
	field.SetZero()
	return nil
}

func unsupportedField(field reflect.Type) *argError {
	return newArgError(fmt.Sprintf("holds a %s, which means nothing on a device", field), "keep to numbers and *vyre.Buffer fields")
}
