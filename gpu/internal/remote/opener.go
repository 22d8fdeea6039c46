package remote

import (
	"context"
	"encoding/json"
	"runtime"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

// The backends that every worker has.
const (
	// CPUBackend opens CPU devices. A device's ID is its options, as JSON.
	CPUBackend = "cpu"
	// HostedBackend opens the worker program's own devices, by name.
	HostedBackend = "hosted"
)

// Options has the fields of worker.Options.
type Options struct {
	Program   string
	Heartbeat gpu.Heartbeat
	Logger    zerolog.Logger
}

// CPU returns a CPU device that starts a worker each time it is opened.
func CPU(device cpu.Options, options Options) gpu.Opener {
	device.Output = nil           // what a worker prints goes to the logger
	id, _ := json.Marshal(device) // numbers and strings cannot fail
	return &opener{name: cpu.New(device).Name(), backend: CPUBackend, id: string(id), options: options}
}

// Hosted returns a device that the worker program passes to worker.Serve under this name.
func Hosted(name string, options Options) gpu.Opener {
	return &opener{name: name, backend: HostedBackend, id: name, options: options}
}

type opener struct {
	name, backend, id string
	options           Options
	program           Program
}

func (o *opener) Name() string { return o.name }

func (o *opener) Open(ctx context.Context) (gpu.Device, error) {
	return OpenWithStandby(ctx, o, &o.program, o.start)
}

func (o *opener) start(ctx context.Context) (gpu.Device, error) {
	if runtime.GOOS != "linux" {
		return nil, &gpu.Error{
			Message: "worker processes need Linux, and this is " + runtime.GOOS,
			Fix:     "run the device in this process (leave out --isolate)",
		}
	}
	path, err := o.program.Path(NewLookup(o.options.Program).FindAny)
	if err != nil {
		return nil, err
	}
	return Open(ctx, Command{
		Path:      path,
		Program:   &o.program,
		Args:      []string{WorkerArgument},
		Heartbeat: o.options.Heartbeat,
		Logger:    o.options.Logger.With().Str("device", o.name).Logger(),
	}, o.backend, o.id)
}
