package worker

import (
	"context"
	"encoding/json"
	"runtime"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/gpu/internal/remote"
)

// Options says how to run a worker. The zero value works.
type Options struct {
	// Program is the worker. The default is the one that VYRE_WORKER names, else
	// vyre-runtime beside this executable or on PATH. The runner is its own.
	Program string
	// Heartbeat says when a silent worker is taken for frozen.
	Heartbeat gpu.Heartbeat
	// Logger receives what the worker prints.
	Logger zerolog.Logger
}

// CPU returns a CPU device that starts a worker each time it is opened.
func CPU(device cpu.Options, options Options) gpu.Opener {
	id, _ := json.Marshal(device) // numbers and strings cannot fail
	return &opener{cpu.New(device).Name(), cpuBackend, string(id), options}
}

// New returns the device of that name which the worker program passes to [Serve].
func New(name string, options Options) gpu.Opener {
	return &opener{name, hostedBackend, name, options}
}

type opener struct {
	name, backend, id string
	options           Options
}

func (o *opener) Name() string { return o.name }

func (o *opener) Open(ctx context.Context) (gpu.Device, error) {
	return remote.OpenWithStandby(ctx, o, o.start)
}

func (o *opener) start(ctx context.Context) (gpu.Device, error) {
	if runtime.GOOS != "linux" {
		return nil, &gpu.Error{
			Message: "worker processes need Linux, and this is " + runtime.GOOS,
			Fix:     "run the device in this process (leave out --isolate)",
		}
	}
	program, err := remote.NewLookup(o.options.Program).FindAny()
	if err != nil {
		return nil, err
	}
	return remote.Open(ctx, remote.Command{
		Path:      program.Path,
		Args:      []string{remote.WorkerArgument},
		Heartbeat: o.options.Heartbeat,
		Logger:    o.options.Logger.With().Str("device", o.name).Logger(),
	}, o.backend, o.id)
}
