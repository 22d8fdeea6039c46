package vyre_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

func ExampleStream() {
	ctx := context.Background()
	rt, err := vyre.Start(ctx, vyre.Config{Devices: []gpu.Opener{cpu.New(cpu.Options{})}, Store: vyre.StoreConfig{MemoryOnly: true}})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)
	double, _ := rt.CompileGo(ctx, `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

func Double(t *kernel.Thread, values []int32) { values[t.Global.X] *= 2 }
`, "Double")
	values := []int32{1, 2, 3}
	state, _ := vyre.Upload(ctx, rt, values)

	stream := rt.NewStream(ctx)
	for range 10 {
		_ = stream.Dispatch(double, vyre.Grid(1).Block(3), state) // Wait has the error.
	}
	reports, err := stream.Wait()
	fmt.Println(len(reports), err)
	fmt.Println(state.Read(ctx, 0, values), values)
	// Output:
	// 10 <nil>
	// <nil> [1024 2048 3072]
}
