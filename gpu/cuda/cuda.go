// Package cuda offers NVIDIA GPUs as devices.
//
// Each open GPU lives in a worker process, because CUDA's worst errors make CUDA unusable for the whole
// process, and a hung kernel can be ended only by killing it. The worker is the vyre-runtime program. This
// package loads no driver itself, so a service that imports it can be a static binary.
package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
	"github.com/vyre-runtime/vyre/gpu/internal/remote"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

const backend = "cuda"

// Options says how to run workers. The zero value works.
type Options struct {
	// Worker is the worker program. The default is the one that VYRE_WORKER
	// names, else vyre-runtime beside this executable or on PATH. The runner
	// is its own worker, unless one is named.
	Worker string
	// Heartbeat says when a silent worker counts as frozen.
	Heartbeat gpu.Heartbeat
	// Logger receives what workers print, such as a kernel's printf.
	Logger zerolog.Logger
}

// Discover returns every GPU that this process may use, and none on a machine
// that has none. It is an error if a GPU is present but cannot be reached, because
// there is no worker or no working driver.
//
// CUDA_VISIBLE_DEVICES may hold indices, UUIDs, prefixes of UUIDs, and MIG
// instances. Every MIG instance that it lists is a device, even with a driver that
// shows each process only one.
func Discover(ctx context.Context, options Options) ([]gpu.Opener, error) {
	signs := thisMachine().signs()
	if signs.hidden {
		return nil, nil
	}
	if signs.none() {
		// With no sign of a GPU, start a worker only if the user has named one.
		if worker, _ := remote.NewLookup(options.Worker).Find(); !worker.Explicit || runtime.GOOS != "linux" {
			return nil, nil
		}
	}

	program := new(remote.Program)
	command, err := options.command(program)
	if err != nil {
		return nil, signs.explain(err)
	}
	locations, err := listGPUs(ctx, command)
	if err != nil {
		workerHasNoDriver := signs.none() && errors.Is(err, remotedevice.ErrUnavailable)
		if signs.hardware == "" && (isNoGPU(err) || workerHasNoDriver) {
			return nil, nil
		}
		return nil, signs.explain(err)
	}
	openers := make([]gpu.Opener, len(locations))
	for ordinal := range locations {
		o := &opener{ordinal: ordinal, options: options, program: program}
		o.known.Store(&locations[ordinal])
		openers[ordinal] = o
	}
	return openers, nil
}

// isNoGPU reports whether an error comes from a driver that answers, but has no GPU.
func isNoGPU(err error) bool {
	device, ok := errors.AsType[*gpu.Error](err)
	return ok && (device.Code == int(cucode.StubLibrary) || device.Code == int(cucode.NoDevice))
}

// New returns the GPU "cuda:N", where N is CUDA's ordinal among the GPUs that CUDA_VISIBLE_DEVICES leaves
// visible. Opening it fails if the worker, the driver or the GPU is missing. It is reopened by UUID, so it
// stays the same GPU even if another drops off the bus and the ordinals shift.
func New(ordinal int, options Options) gpu.Opener {
	return &opener{ordinal: ordinal, options: options, program: new(remote.Program)}
}

// ByUUID returns the GPU or MIG instance "cuda:UUID". The UUID is as nvidia-smi -L
// prints it, or a prefix of that which only one device has, such as "GPU-8932".
// Opening it fails if CUDA_VISIBLE_DEVICES hides the device.
func ByUUID(uuid string, options Options) gpu.Opener {
	return &opener{uuidPrefix: cmp.Or(uuid, `""`), options: options, program: new(remote.Program)}
}

// opener opens one GPU, each time in a new worker process.
type opener struct {
	ordinal    int
	uuidPrefix string // a prefix of the GPU's UUID, which is used in place of the ordinal
	options    Options
	program    *remote.Program
	known      atomic.Pointer[location] // where the GPU was last found, or nil
	images     remote.ImageCache
}

func (o *opener) Name() string { return backend + ":" + cmp.Or(o.uuidPrefix, strconv.Itoa(o.ordinal)) }

func (o *opener) Open(ctx context.Context) (gpu.Device, error) {
	return remote.OpenWithStandby(ctx, o, o.program, o.start)
}

func (o *opener) start(ctx context.Context) (gpu.Device, error) {
	if o.ordinal < 0 {
		return nil, diag.New(fmt.Sprintf("there is no GPU %s", o.Name()), "number GPUs from cuda:0")
	}
	options := o.options
	options.Logger = options.Logger.With().Str("device", o.Name()).Logger()
	command, err := options.command(o.program)
	if err != nil {
		return nil, err
	}
	command.Images = &o.images
	at, err := o.locate(ctx, command)
	if err != nil {
		return nil, err
	}
	device, err := at.open(ctx, command)
	if err != nil {
		return nil, err
	}
	at.uuid = device.Profile().UUID
	o.known.Store(&at)
	return device, nil
}

// open starts a worker for the GPU. If the GPU's UUID is known, the worker is shown only that GPU. The
// worker then initialises no other GPU, and it does not matter if the indices in CUDA_VISIBLE_DEVICES have
// moved.
func (l location) open(ctx context.Context, command remote.Command) (gpu.Device, error) {
	if l.uuid != "" {
		alone := location{entry: l.uuid, uuid: l.uuid}
		// A driver that does not accept this UUID in CUDA_VISIBLE_DEVICES may still offer the GPU.
		if device, err := remote.Open(ctx, alone.applyTo(command), backend, alone.id()); !isNoGPU(err) {
			return device, err
		}
	}
	device, err := remote.Open(ctx, l.applyTo(command), backend, l.id())
	if l.uuid != "" && isNoGPU(err) {
		return nil, cucode.Gone(l.uuid)
	}
	return device, err
}

// locate finds out how a worker can reach the opener's GPU.
func (o *opener) locate(ctx context.Context, command remote.Command) (location, error) {
	if known := o.known.Load(); known != nil {
		return *known, nil
	}
	if o.uuidPrefix == "" && !listsMIGInstances() {
		return location{ordinal: o.ordinal}, nil
	}
	locations, err := listGPUs(ctx, command)
	if err != nil {
		return location{}, err
	}
	var matches []location
	var uuids []string
	for ordinal, p := range locations {
		uuids = append(uuids, p.uuid)
		isMatch := ordinal == o.ordinal
		if o.uuidPrefix != "" {
			isMatch = strings.HasPrefix(strings.ToLower(p.uuid), strings.ToLower(o.uuidPrefix))
		}
		if isMatch {
			matches = append(matches, p)
		}
	}
	if len(matches) != 1 {
		return location{}, &gpu.Error{
			Code:    int(cucode.InvalidDevice),
			Message: fmt.Sprintf("%d GPUs answer to this name", len(matches)),
			Detail:  o.Name() + "; the driver offers " + strings.Join(uuids, ", "),
			Fix:     "name one of those, or check " + visibleVariable,
		}
	}
	return matches[0], nil
}

func (o Options) command(program *remote.Program) (remote.Command, error) {
	if runtime.GOOS != "linux" {
		return remote.Command{}, &gpu.Error{
			Message: "CUDA devices need Linux, and this is " + runtime.GOOS,
			Fix:     "run on Linux or under WSL 2, or ask for a CPU device (--device cpu)",
		}
	}
	path, err := program.Path(remote.NewLookup(o.Worker).Find)
	return remote.Command{
		Path:      path,
		Program:   program,
		Args:      []string{remote.WorkerArgument},
		Heartbeat: o.Heartbeat,
		Logger:    o.Logger,
	}, err
}
