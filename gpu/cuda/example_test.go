package cuda_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/gpu/cuda"
)

// A GPU that does not open is down, and stops no other device.
func ExampleNew() {
	ctx := context.Background()
	rt, err := vyre.Start(ctx, vyre.Config{Devices: []gpu.Opener{cuda.New(0, cuda.Options{}), cpu.New(cpu.Options{})}})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)
	for _, device := range rt.Devices() {
		fmt.Println(device.Name)
	}
	fmt.Println("ready:", rt.Ready())
	// Output:
	// cuda:0
	// cpu:0
	// ready: true
}
