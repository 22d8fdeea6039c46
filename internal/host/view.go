package host

import (
	"fmt"
	"reflect"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

// View is the state behind a vyre.Buffer of any element type: a range of the elements of an allocation.
type View struct {
	*allocation
	// offset is in bytes, and length in elements.
	offset  int64
	length  int
	element reflect.Type

	readOnly bool
	// only, if set, lists the ranges that a megakernel uses. See [requests.Arg].
	only []requests.Range
	// owns means that releasing this view frees the allocation.
	owns bool
	// keepAlive is set in the view of a PTX variable. It is the caller's pipeline, which must not be garbage
	// collected while the view is in use.
	keepAlive any
	// err is set if the view could not be made. Any use of the view returns it.
	err error
}

// UnsetView stands for a buffer that is nil or zero.
var UnsetView = View{err: diag.New("the buffer is unset", "make it with vyre.NewBuffer or vyre.Upload")}

// IsZero reports whether the view is the zero value, for which [UnsetView] has to be used.
func (v *View) IsZero() bool { return v.allocation == nil && v.err == nil }

// Len returns the number of elements.
func (v *View) Len() int { return v.length }

// IsScratch reports whether the buffer is not restored after a loss.
func (v *View) IsScratch() bool { return v.options.Scratch }

// RangeOfBuffer returns some bytes of the buffer that the view is a part of. They need not lie
// within the view. If only is set, a kernel that is given the result uses just those ranges of it.
func (v *View) RangeOfBuffer(bytes span.Span, readOnly bool, only []requests.Range) *View {
	whole := v.whole(reflect.TypeFor[byte]())
	part := whole.Slice(int(bytes.Start), int(bytes.End))
	part.readOnly = readOnly
	part.only = only
	return &part
}

// whole returns a view of a whole allocation. The allocation's size must be a multiple of the element's.
func (a *allocation) whole(element reflect.Type) View {
	return View{allocation: a, element: element, length: int(a.size / int64(element.Size())), readOnly: a.options.ReadOnly, owns: a.recorded == nil}
}

// Slice returns the elements from lo up to hi, or a view that holds an error.
func (v *View) Slice(lo, hi int) View {
	part := *v
	part.owns = false
	switch {
	case v.err != nil:
	case lo < 0 || hi < lo || hi > v.length:
		part.setError(fmt.Sprintf("Slice(%d, %d) does not lie within a buffer of %d elements", lo, hi, v.length), "keep 0 <= lo <= hi <= Len()")
	default:
		part.offset += int64(lo) * int64(v.element.Size())
		part.length = hi - lo
	}
	return part
}

// As returns the same bytes as elements of another type, or a view that holds an error.
func (v *View) As(element reflect.Type) View {
	cast := *v
	if v.err != nil {
		return cast
	}
	cast.element = element
	cast.err = checkElement(element)
	size := int64(element.Size())
	switch {
	case cast.err != nil:
		cast.length = 0
	case v.bytes()%size != 0:
		cast.setError(fmt.Sprintf("%d bytes are not a whole number of %s, which has %d", v.bytes(), element, size), "take a Slice that is")
	case !v.isAlignedTo(int64(element.Align())):
		cast.setError(fmt.Sprintf("the view is not aligned to %d bytes, as %s needs", element.Align(), element), "start the Slice at a multiple of that")
	default:
		cast.length = int(v.bytes() / size)
	}
	return cast
}

// ReadOnly returns a read-only view of the same elements.
func (v *View) ReadOnly() View {
	same := *v
	same.readOnly = true
	return same
}

// Overlaps reports whether two views are known to share memory.
func (v *View) Overlaps(w *View) bool {
	if v.err != nil || w.err != nil {
		return false
	}
	if v.recorded != nil && w.recorded != nil && v.recorded.isParam() && v.recorded.param == w.recorded.param {
		return v.span().Overlaps(w.span())
	}
	return v.allocation == w.allocation && v.span().Overlaps(w.span())
}

// Err returns why the buffer cannot be used, if it is unset or is a view that could not be made.
func (v *View) Err() error { return v.err }

func (v *View) setError(message, fix string) {
	v.length = 0
	v.err = diag.New(message, fix)
}

func (v *View) bytes() int64 { return int64(v.length) * int64(v.element.Size()) }

func (v *View) span() span.Span { return span.Of(v.offset, v.bytes()) }

// isAlignedTo reports whether the view's address is sure to be a multiple of a small power of two.
func (v *View) isAlignedTo(bytes int64) bool {
	if m := v.recorded; m != nil && m.isParam() && int64(m.element.Align()) < bytes {
		return false
	}
	return v.offset%bytes == 0
}

// arg returns the view as an argument of a request.
func (v *View) arg(written bool) requests.Arg {
	return requests.Arg{Buffer: v.id, Offset: v.offset, Size: v.bytes(), IsView: v.bytes() != v.size, Written: written, Only: v.only}
}

// checkOnDevice refuses a view that cannot be used outside a sequence.
func (v *View) checkOnDevice() error {
	if v.err == nil && v.recorded != nil {
		return diag.New("the buffer exists only in the runs of a sequence", "give it to the methods of the Recorder that made it")
	}
	return v.err
}

func (v *View) checkWritable() error {
	if v.err == nil && v.readOnly {
		return diag.New("the buffer is read-only", "give its content to vyre.Upload, or make it without vyre.ReadOnly")
	}
	return v.err
}
