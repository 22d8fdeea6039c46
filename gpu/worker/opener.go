package worker

import (
	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/gpu/internal/remote"
)

// Options says how to run a worker. The zero value works.
type Options struct {
	// Program is the worker program. The default is the one that VYRE_WORKER names, else vyre-runtime
	// beside this executable or on PATH. The runner is its own worker.
	Program string
	// Heartbeat says when a silent worker counts as frozen.
	Heartbeat gpu.Heartbeat
	// Logger receives what the worker prints.
	Logger zerolog.Logger
}

// CPU returns a CPU device that starts a worker each time it is opened.
func CPU(device cpu.Options, options Options) gpu.Opener {
	return remote.CPU(device, remote.Options(options))
}

// New returns a device that runs in a worker. The worker program must pass a device of this name to
// [Serve].
func New(name string, options Options) gpu.Opener {
	return remote.Hosted(name, remote.Options(options))
}
