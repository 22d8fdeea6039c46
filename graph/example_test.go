package graph_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/graph"
)

func Example() {
	const roads = `from,to,length
10,20,4
10,30,1
30,20,1.5
40,10,1
`
	ctx := context.Background()
	rt, err := vyre.Start(ctx, vyre.Config{Devices: []gpu.Opener{cpu.New(cpu.Options{})}, Store: vyre.StoreConfig{MemoryOnly: true}})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	g, err := graph.Read(ctx, strings.NewReader(roads), "roads.csv", graph.Options{})
	if err != nil {
		log.Fatal(err)
	}
	resident, err := graph.Upload(ctx, rt, g)
	if err != nil {
		log.Fatal(err)
	}
	defer resident.Release()

	paths, err := resident.ShortestPaths(ctx, 10)
	if err != nil {
		log.Fatal(err)
	}
	for index, distance := range paths.Distances {
		fmt.Println(resident.Vertices().ID(index), distance)
	}
	// Output:
	// 10 0
	// 20 2.5
	// 30 1
	// 40 +Inf
}
