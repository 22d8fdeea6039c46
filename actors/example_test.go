package actors_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre/actors"
	"github.com/vyre-runtime/vyre/engine/ptxstore"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/messages"
)

func ExampleSpawn() {
	tree, err := actors.Spawn(context.Background(), actors.Options{
		Devices: []gpu.Opener{cpu.New(cpu.Options{})},
		Store:   ptxstore.Options{MemoryOnly: true},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tree.Devices()[0].Name, tree.Stats().Ready)
	tree.Send(&messages.Shutdown{})
	<-tree.Done()
	// Output: cpu:0 true
}
