package vyre_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/frontier"
)

func ExampleRuntime_RunWaves() {
	ctx := context.Background()
	rt, err := vyre.Start(ctx, onTheCPU())
	check(err)
	defer rt.Close(ctx)
	saxpy, err := rt.CompileGo(ctx, source, "Saxpy")
	check(err)

	x, y, z := []float32{1, 2}, []float32{0, 0}, []float32{0, 0}
	waves := []vyre.Wave{
		{Pipeline: saxpy, Shape: vyre.Threads(2), Args: []any{10, vyre.In(y), vyre.InOut(z)}, OutputBytes: 8},
		{Pipeline: saxpy, Shape: vyre.Threads(2), Args: []any{3, vyre.In(x), vyre.InOut(y)}, OutputBytes: 8},
	}
	// Left to itself, the planner fuses waves once it has measured them as short.
	report, err := rt.RunWaves(ctx, vyre.Workload{BudgetBytes: 1 << 20}, waves, []frontier.Dependency{{Before: 1, After: 0}},
		vyre.ForceTopology(frontier.FusedWave))
	check(err)
	fmt.Println(z, report.Plan.Groups, report.Launches)
	// Output: [30 60] [[1] [0]] 1
}

func ExampleMegakernel() {
	ctx := context.Background()
	rt, err := vyre.Start(ctx, onTheCPU())
	check(err)
	defer rt.Close(ctx)
	saxpy, err := rt.CompileGo(ctx, source, "Saxpy")
	check(err)
	megakernel, err := rt.CompileMegakernel(ctx, saxpy)
	check(err)
	defer megakernel.Release()

	x, results := []float32{1, 2}, [][]float32{{0, 0}, {0, 0, 0}, {0}}
	var items []vyre.Item
	for _, y := range results {
		items = append(items, vyre.Item{Pipeline: saxpy, Shape: vyre.Threads(len(y)), Args: []any{5, vyre.In(x), vyre.InOut(y)}})
	}
	report, err := megakernel.Run(ctx, items)
	fmt.Println(results, report.Launches)
	if failed, ok := errors.AsType[*vyre.BatchError](err); ok {
		trap, _ := errors.AsType[*vyre.TrapError](failed.Errs[1])
		fmt.Println(trap.Reason)
	}
	// Output:
	// [[5 10] [0 0 0] [5]] 1
	// index out of range [2] with length 2
}
