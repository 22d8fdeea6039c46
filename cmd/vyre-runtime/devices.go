package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/gpu/cuda"
	"github.com/vyre-runtime/vyre/gpu/worker"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/wrap"
)

const cpuEngineVariable = "VYRE_CPU_ENGINE"

// deviceFlags are the flags of every command that dispatches.
type deviceFlags struct {
	devices, faults   []string
	seed              uint64
	noRetry, isolate  bool
	cpuEngine, worker string
	signatures        string
	standby           bool
	strictStore       bool
	storeBytes        int64
	heartbeat         time.Duration // the limit
	remote            remoteFlags
}

// registerLocal adds the flags that say which of this machine's devices there are.
func (f *deviceFlags) registerLocal(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&f.devices, "device", nil, "use this `device`: cpu, cuda:N or cuda:UUID; repeatable (default: every GPU, else the CPU)")
	flags.StringVar(&f.worker, "worker", "", "the `program` that hosts devices (default: $VYRE_WORKER, else this one, or for GPUs a vyre-runtime built with -tags cuda)")
}

// registerHosting adds the flags that say how they run.
func (f *deviceFlags) registerHosting(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.isolate, "isolate", false, "put CPU devices in worker processes too, as GPUs are")
	flags.DurationVar(&f.heartbeat, "heartbeat-limit", f.heartbeat, "replace a worker that is silent for this `long` (0 means 3s)")
	flags.StringVar(&f.cpuEngine, "cpu-engine", "", "the CPU device's `engine`, jit, avx2 or interpreter (default: $"+cpuEngineVariable+", else the JIT where it runs)")
}

// registerSearch adds the flags that say which devices there are, here or elsewhere.
func (f *deviceFlags) registerSearch(command *cobra.Command) {
	f.registerLocal(command)
	f.remote.register(command)
	flags := command.Flags()
	flags.StringVar(&f.signatures, "signatures", "", "a `folder` of device signatures, which override the built-in ones by id")
}

func (f *deviceFlags) register(command *cobra.Command) {
	f.registerSearch(command)
	f.registerHosting(command)
	registerStoreBytes(command, &f.storeBytes)
	flags := command.Flags()
	flags.StringArrayVar(&f.faults, "inject", nil, "inject a `fault`, KIND@N or KIND%P, where KIND is lost, kill, hang, stale, oom, dead or error:TEXT; repeatable")
	flags.BoolVar(&f.standby, "standby", false, "keep a second worker ready for each device that is in one")
	flags.BoolVar(&f.strictStore, "strict-store", false, "fail on any error of the PTX store, instead of logging it")
	flags.Uint64Var(&f.seed, "seed", 0, "seed the random faults")
	flags.BoolVar(&f.noRetry, "no-retry", false, "do not retry a dispatch that meets a lost device")
}

// config checks the flags, and finds the default devices if none is named.
func (f *deviceFlags) config(ctx context.Context, log zerolog.Logger) (vyre.Config, error) {
	config := vyre.Config{Logger: log, Standby: f.standby, RetryDeviceLossOnce: new(!f.noRetry)}
	config.Signatures, config.Store.Strict, config.Store.DiskBytes = f.signatures, f.strictStore, f.storeBytes
	faults := make([]chaos.Fault, len(f.faults))
	for i, text := range f.faults {
		var err error
		if faults[i], err = chaos.ParseFault(text); err != nil {
			return config, err
		}
		f.isolate = f.isolate || faults[i].Kind == chaos.Kill || faults[i].Kind == chaos.Hang
	}
	var err error
	if config.Provider, err = f.remote.provider(log); err != nil {
		return config, err
	}
	config.Devices, err = f.openers(ctx, log)
	if len(faults) > 0 {
		inject := chaos.New(f.seed, faults...).Wrap
		config.Devices, config.Provider = wrap.Openers(config.Devices, inject), wrap.Provider(config.Provider, inject)
	}
	return config, err
}

func (f *deviceFlags) openers(ctx context.Context, log zerolog.Logger) ([]gpu.Opener, error) {
	engine := cpu.Engine(cmp.Or(f.cpuEngine, os.Getenv(cpuEngineVariable)))
	if engine != cpu.Auto && engine != cpu.JIT && engine != cpu.AVX2 && engine != cpu.Interpreter {
		return nil, diag.New(fmt.Sprintf("there is no CPU engine %q", engine), "set --cpu-engine or "+cpuEngineVariable+" to jit, avx2 or interpreter")
	}
	heartbeat := gpu.Heartbeat{Limit: f.heartbeat}
	newCPU := func(name string) gpu.Opener {
		options := cpu.Options{Name: name, Engine: engine}
		if f.isolate {
			return worker.CPU(options, worker.Options{Program: f.worker, Heartbeat: heartbeat, Logger: log})
		}
		return cpu.New(options)
	}
	gpuOptions, names := cuda.Options{Worker: f.worker, Heartbeat: heartbeat, Logger: log}, f.devices
	if len(names) == 0 && !f.remote.inUse() {
		if gpus, err := cuda.Discover(ctx, gpuOptions); err != nil || len(gpus) > 0 {
			return gpus, err
		}
		log.Warn().Msg("no GPU was found, so kernels run on the CPU device")
		names = []string{"cpu"}
	}
	var openers []gpu.Opener
	cpus := 0
	for _, name := range names {
		kind, number, hasNumber := strings.Cut(name, ":")
		ordinal, err := strconv.ParseUint(number, 10, 16)
		switch {
		case name == "cpu":
			openers = append(openers, newCPU(fmt.Sprintf("cpu:%d", cpus)))
			cpus++
		case kind == "cpu" && err == nil: // The name that results give.
			openers = append(openers, newCPU(name))
			cpus = max(cpus, int(ordinal)+1)
		case kind == "cuda" && (err == nil || !hasNumber):
			openers = append(openers, cuda.New(int(ordinal), gpuOptions))
		case kind == "cuda" && (strings.HasPrefix(number, "GPU-") || strings.HasPrefix(number, "MIG-")):
			openers = append(openers, cuda.ByUUID(number, gpuOptions))
		default:
			return nil, diag.New(fmt.Sprintf("there is no device %q", name), "use --device cpu, or --device cuda:N with N from 0, or a UUID from `vyre-runtime devices` for N")
		}
	}
	return openers, nil
}

// bufferLimit is how many bytes of buffers a job may hold: a quarter of the
// machine's memory, since a dispatch on the CPU keeps up to three copies.
func bufferLimit(ctx context.Context) (int64, error) {
	device, err := cpu.New(cpu.Options{Engine: cpu.Interpreter}).Open(ctx)
	if err != nil {
		return 0, err
	}
	defer device.Close()
	return device.Profile().MemoryBytes / 2, nil
}
