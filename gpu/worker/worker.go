// Package worker puts a device in a process of its own, so that its worst
// failures, a crash or a freeze, cost the service only a restart of the device.
// It needs Linux. GPUs are always in workers: see package gpu/cuda.
//
// The vyre-runtime program is a worker for CPU devices and GPUs. Any other
// program becomes one, and can host devices of its own, by starting with:
//
//	if worker.Requested() {
//		if err := worker.Serve(myDevice); err != nil {
//			log.Fatal(err)
//		}
//		return
//	}
//
// To host GPUs and compile CUDA C++, a program also imports package gpu/worker/nvidia, or is
// built with the tag "cuda", which needs cgo.
package worker

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/gpu/internal/cudriver"
	"github.com/vyre-runtime/vyre/gpu/internal/remote"
	"github.com/vyre-runtime/vyre/internal/nvrtc"
)

// Requested reports whether this process was started as a worker, that is, with the single argument
// "worker".
func Requested() bool { return len(os.Args) == 2 && os.Args[1] == remote.WorkerArgument }

// HasCUDA reports whether this program has a binding of the CUDA driver, so that it can host GPUs.
func HasCUDA() bool { return cuapi.Open != nil }

// Serve hosts a device for the service that started this process: a CPU device,
// a GPU, or one of hosted, which [New] asks for by name. It returns when that
// service closes the device or dies, and the process must then exit.
// A worker that was started to compile CUDA C++ does that instead.
func Serve(hosted ...gpu.Opener) error {
	if nvrtc.Requested() {
		return nvrtc.Serve()
	}
	return remote.Serve(map[string]remote.Backend{
		"cuda":               cudriver.Backend{},
		remote.CPUBackend:    cpuBackend{},
		remote.HostedBackend: hostedBackend(hosted),
	})
}

// cpuBackend opens CPU devices. A device's ID is its options, as JSON.
type cpuBackend struct{}

func (cpuBackend) List(context.Context) ([]string, error) { return nil, nil }

func (cpuBackend) Opener(id string) (gpu.Opener, error) {
	var options cpu.Options
	err := json.Unmarshal([]byte(id), &options)
	return cpu.New(options), err
}

// hostedBackend opens the program's own devices, by name.
type hostedBackend []gpu.Opener

func (hostedBackend) List(context.Context) ([]string, error) { return nil, nil }

func (b hostedBackend) Opener(name string) (gpu.Opener, error) {
	if i := slices.IndexFunc(b, func(o gpu.Opener) bool { return o != nil && o.Name() == name }); i >= 0 {
		return b[i], nil
	}
	return nil, &gpu.Error{Message: "the worker hosts no device of this name", Detail: name, Fix: "pass the device to worker.Serve in the worker program"}
}
