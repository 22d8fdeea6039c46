package frontier_test

import (
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre/engine/frontier"
)

func Example() {
	wave := frontier.Wave{FrontierBytes: 1024, OutputBytes: 256}
	plan, err := frontier.NewPlanner(frontier.DefaultEntries).Plan(&frontier.Request{
		AnalysisKind: frontier.Dataflow,
		Graph:        frontier.Graph{NodeCount: 1000, EdgeCount: 4000},
		BytesPerNode: 16, BytesPerEdge: 8, BudgetBytes: 1 << 20,
		Waves:        []frontier.Wave{wave, wave, wave},
		Dependencies: []frontier.Dependency{{Before: 0, After: 2}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Groups, plan.GlobalBarriers)
	// Output: [[0 1] [2]] 1
}
