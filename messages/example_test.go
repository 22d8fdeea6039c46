package messages_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre/actors"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/messages"
)

func ExampleCompile() {
	program, err := engine.FromPTX("k.ptx", []byte(".version 6.3\n.target sm_75\n.address_size 64\n.entry k() { ret; }"), "")
	if err != nil {
		log.Fatal(err)
	}
	tree, err := actors.Spawn(context.Background(), actors.Options{Devices: []gpu.Opener{cpu.New(cpu.Options{})}})
	if err != nil {
		log.Fatal(err)
	}
	reply := make(chan messages.Compiled, 1) // with room, since an actor never waits
	tree.Send(&messages.Compile{ID: 1, Program: program, Reply: reply})
	fmt.Println((<-reply).Err)
	tree.Send(&messages.Shutdown{})
	<-tree.Done()
	// Output: <nil>
}
