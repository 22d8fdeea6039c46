package harness

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
)

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError fails the test unless got matches want, which may be nil.
func WantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// HasClass reports whether err wraps a [vyre.DeviceError] of the given class.
func HasClass(err error, class gpu.Class) bool {
	device, ok := errors.AsType[*vyre.DeviceError](err)
	return ok && device.Class == class
}

// DeviceError returns the [gpu.Error] that err wraps, or the zero value.
func DeviceError(err error) gpu.Error {
	if failure, ok := errors.AsType[*gpu.Error](err); ok {
		return *failure
	}
	return gpu.Error{}
}

// WantContent requires that a buffer holds the elements.
func WantContent[E comparable](t *testing.T, b *vyre.Buffer[E], want ...E) {
	t.Helper()
	got := make([]E, b.Len())
	if err := b.Read(t.Context(), 0, got); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

// CancelledContext returns a context that is already cancelled.
func CancelledContext(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}
