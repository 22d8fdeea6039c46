//go:build !race

package cpu_test

import (
	"slices"
	"testing"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

// The race detector makes pools forget at random.
func TestARepeatedLaunchAllocatesNothing(t *testing.T) {
	if len(engines()) < 2 {
		t.Skip("this processor has no JIT")
	}
	ctx, d := t.Context(), open(t, cpu.Options{Cores: 1})
	pipeline, err := d.Load(ctx, gpu.Module{PTX: kernelOf("", storeResult("%i"))})
	if err != nil {
		t.Fatal(err)
	}
	m, _ := d.Alloc(ctx, 4096)
	l := gpu.Launch{Pipeline: pipeline, Grid: [3]int{4, 1, 1}, Block: [3]int{256, 1, 1}, Args: slices.Repeat([]gpu.Arg{{Memory: m}}, 3)}
	if n := testing.AllocsPerRun(100, func() { _, err = d.Launch(ctx, l) }); n != 0 || err != nil {
		t.Errorf("%v allocations, %v", n, err)
	}
}
