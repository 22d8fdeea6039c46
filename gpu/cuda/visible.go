package cuda

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/gpu/internal/remote"
)

const visibleVariable = "CUDA_VISIBLE_DEVICES"

// entries splits a value of CUDA_VISIBLE_DEVICES. What each entry means, an
// index, a UUID or the start of one, is left to the driver.
func entries(visible string) []string {
	all := strings.Split(visible, ",")
	for i, entry := range all {
		all[i] = strings.Trim(entry, " \t\r\n\"'")
	}
	return all
}

// hidesAll reports whether a value of CUDA_VISIBLE_DEVICES asks for no GPU. CUDA stops at the first entry
// that is not a GPU. To hide all GPUs, Slurm writes NoDevFiles, and container tools write none or void.
func hidesAll(visible string) bool {
	first := strings.ToLower(entries(visible)[0])
	return strings.HasPrefix(first, "-") || slices.Contains([]string{"", "nodevfiles", "none", "void"}, first)
}

func isMIG(entry string) bool { return strings.HasPrefix(entry, "MIG-") }

// listsMIGInstances reports whether CUDA_VISIBLE_DEVICES has several entries, with a MIG instance among them.
// The driver shows a process only some of the listed instances, and most drivers show only one.
func listsMIGInstances() bool {
	all := entries(os.Getenv(visibleVariable))
	return len(all) > 1 && slices.ContainsFunc(all, isMIG)
}

// location says how a worker finds one GPU.
type location struct {
	// entry is the worker's value of CUDA_VISIBLE_DEVICES. If it is empty, the worker inherits the value.
	entry   string
	ordinal int
	// uuid is the one that the GPU must have, if that is known.
	uuid string
}

// applyTo returns a command that starts a worker with this location's CUDA_VISIBLE_DEVICES.
func (l location) applyTo(command remote.Command) remote.Command {
	if l.entry != "" {
		command.Env = []string{visibleVariable + "=" + l.entry}
	}
	return command
}

func (l location) id() string { return strconv.Itoa(l.ordinal) + " " + l.uuid }

// listGPUs returns the GPUs that this process may use, in the order of their numbers.
func listGPUs(ctx context.Context, command remote.Command) ([]location, error) {
	views := []string{""}
	if listsMIGInstances() {
		views = entries(os.Getenv(visibleVariable))
	}
	var locations []location
	for i, entry := range views {
		if i > 0 && hidesAll(entry) {
			break
		}
		uuids, err := remote.List(ctx, location{entry: entry}.applyTo(command), backend)
		if i > 0 && isNoGPU(err) {
			break // as CUDA does, at an entry that names nothing
		}
		if err != nil {
			return nil, err
		}
		for ordinal, uuid := range uuids {
			if uuid == "" || !slices.ContainsFunc(locations, func(p location) bool { return p.uuid == uuid }) {
				locations = append(locations, location{entry: entry, ordinal: ordinal, uuid: uuid})
			}
		}
	}
	return locations, nil
}
