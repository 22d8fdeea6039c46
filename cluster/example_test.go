package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/cluster"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

// A node is usually "vyre-runtime serve" on another machine, and is found through etcd.
func Example() {
	ctx := context.Background()
	node, err := cluster.StartNode(ctx, cluster.NodeOptions{Devices: []gpu.Opener{cpu.New(cpu.Options{})}})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close(ctx)

	provider, err := cluster.NewProvider(cluster.Options{Nodes: []string{node.Address()}})
	if err != nil {
		log.Fatal(err)
	}
	rt, err := vyre.Start(ctx, vyre.Config{Provider: provider, Store: vyre.StoreConfig{MemoryOnly: true}})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	double, err := rt.CompileGo(ctx, `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

func Double(t *kernel.Thread, x []int32) {
	if i := t.Global.X; i < len(x) {
		x[i] *= 2
	}
}`, "Double")
	if err != nil {
		log.Fatal(err)
	}
	x := []int32{1, 2, 3}
	if err := double.Dispatch(ctx, vyre.Threads(len(x)), vyre.InOut(x)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(x)
	// Output: [2 4 6]
}
