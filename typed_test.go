package vyre_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/vyretest"
)

func TestAPlainDispatchSaysWhatToPassForATypedArgument(t *testing.T) {
	const source = `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

func Set(t *kernel.Thread, x []int32, value int32) { x[0] = value }`

	set, err := vyretest.Start(t).CompileGo(t.Context(), source, "Set")
	if err != nil {
		t.Fatal(err)
	}
	x := []int32{0}
	slice, value := vyre.Host(x), vyre.Fixed[int32](7)

	for _, args := range [][]any{{slice, 7}, {vyre.InOut(x), value}, {vyre.ParamOf[int32](0), 7}} {
		err := set.Dispatch(t.Context(), vyre.Threads(1), args...)
		if input, ok := errors.AsType[*vyre.InputError](err); !ok || !strings.Contains(input.Fix, "vyre.Untyped") {
			t.Errorf("the arguments %v gave %v, want advice about typed arguments", args, err)
		}
	}

	// The advice works.
	if err := set.Dispatch(t.Context(), vyre.Threads(1), vyre.Untyped(slice), vyre.Untyped(value)); err != nil || x[0] != 7 {
		t.Errorf("got %v and %v, want 7", x, err)
	}
}
