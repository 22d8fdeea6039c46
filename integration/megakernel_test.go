package integration

import (
	"flag"
	"testing"

	"github.com/vyre-runtime/vyre/gpu/cpu"
)

var mixSeeds = flag.Uint64("mixes", 16, "how many random mixes to run as batches and as waves")

func TestMixesEqualSeparateDispatches(t *testing.T) {
	startMixer(t, cpu.New(cpu.Options{Cores: 3})).compareWithDispatches(*mixSeeds, 90, func() {})
}

// The interpreter runs threads one by one, so nothing can lean on lockstep.
func TestMixesEqualSeparateDispatchesWithoutLockstep(t *testing.T) {
	startMixer(t, cpu.New(cpu.Options{Cores: 3, Engine: cpu.Interpreter})).compareWithDispatches(*mixSeeds/2, 45, func() {})
}
