// Package actors is the runtime's tree of Proto.Actor actors. Package vyre starts it, and
// services use that package instead.
//
//	supervisor        the queue, the pipelines, the journal, and what follows a failure
//	├─ validation     checks programs against devices, and caches the passes
//	├─ store          finds PTX in memory or on disk, or lowers it
//	├─ planner        plans frontier work, with a cache for each device
//	└─ device × N     one for each generation of each device
package actors

import (
	"cmp"
	"context"
	"fmt"

	"github.com/vyre-runtime/vyre/actors/internal/guard"
	"github.com/vyre-runtime/vyre/actors/internal/supervisor"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// Spawn starts a tree, and waits until each device has been tried and one is open.
// The context bounds that wait, and not the life of the tree.
func Spawn(ctx context.Context, settings requests.Settings) (requests.Tree, error) {
	var refusal error
	crash := guard.Call(&settings.Log, "a device", func() { refusal = checkNames(settings.Devices) })
	if err := cmp.Or(crash, refusal); err != nil {
		return nil, err
	}
	tree, err := supervisor.Spawn(ctx, settings)
	if err != nil {
		return nil, err
	}
	return tree, nil
}

// checkNames makes sure that each device has a name of its own, by which its actor is known.
func checkNames(devices []gpu.Opener) error {
	names := map[string]bool{}
	for i, device := range devices {
		if device == nil {
			return diag.New(fmt.Sprintf("Devices[%d] is nil", i), "make it with cpu.New or cuda.New, or remove it")
		}
		name := device.Name()
		if names[name] {
			return diag.New(fmt.Sprintf("two devices are named %q", name), "list a GPU once, and give each CPU device its own cpu.Options.Name")
		}
		names[name] = true
	}
	return nil
}
