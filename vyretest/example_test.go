package vyretest_test

import (
	"context"
	"fmt"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/vyretest"
)

const source = `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

func Double(t *kernel.Thread, x []int32) {
	if i := t.Global.X; i < len(x) {
		x[i] *= 2
	}
}`

func Example() {
	t := new(standIn) // a test has its *testing.T
	defer t.end()

	rt := vyretest.Start(t, "lost@1")

	ctx, x := context.Background(), []int32{1, 2, 3}
	double, err := rt.CompileGo(ctx, source, "")
	if err == nil {
		err = double.Dispatch(ctx, vyre.Threads(len(x)), vyre.InOut(x))
	}
	fmt.Println(x, err, "restarts:", rt.Stats().Restarts)
	// Output: [2 4 6] <nil> restarts: 1
}
