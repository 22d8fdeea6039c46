package vyre

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/engine/ptxstore"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/fusion"
	"github.com/vyre-runtime/vyre/internal/host"
	"github.com/vyre-runtime/vyre/internal/nvrtc"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/sabotage"
)

// Runtime supervises a set of devices, and the pipelines compiled for them.
// A service starts one and shares it.
type Runtime struct {
	host  *host.Runtime
	store *ptxstore.Store
	nvrtc *nvrtc.Compiler

	fusedWaves fusion.Cache
	library    libraryCache

	log           zerolog.Logger
	observers     []Observer
	events        chan<- Event
	eventsDropped atomic.Int64
}

var errNilRuntime = diag.New("the runtime is nil", "pass the one that vyre.Start returned")

// Start opens the devices and returns a runtime. The context bounds the start,
// and not the life of the runtime.
//
// A device that cannot be opened starts as down, and stops no other. Start fails
// if none opens, or if the machine has a GPU but no worker or driver for it: it
// never falls back to the CPU unless the configuration asks for that.
func Start(ctx context.Context, config Config) (*Runtime, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	devices, err := config.devices(ctx)
	if err != nil {
		return nil, err
	}
	store, err := config.openStore()
	if err != nil {
		return nil, err
	}

	r := &Runtime{store: store, log: config.Logger, observers: slices.Clone(config.Observers), events: config.Events}
	r.library.pipelines.Limit = libraryCapacity
	r.library.sequences.Limit = libraryCapacity
	r.host, err = host.Start(ctx, host.Options{
		Tree: requests.Settings{
			Devices:       devices,
			Provider:      config.Provider,
			Policy:        config.policy(ctx),
			LostMarkers:   slices.Clone(config.LostMarkers),
			Store:         store,
			StrictStore:   config.Store.Strict,
			Validation:    config.Validation.options(),
			Log:           config.Logger,
			OnEvent:       r.publish,
			BeforeReceive: sabotage.Find(devices, config.Provider),
		},
		Signatures:    config.Signatures,
		Standby:       config.Standby,
		QueueRequests: cmp.Or(config.QueueRequests, defaultQueueRequests),
		QueueBytes:    cmp.Or(config.QueueBytes, defaultQueueBytes),
		ViewOf:        viewOf,
		OnOperation:   r.operationListener(),
		OnRelease:     r.fusedWaves.Forget,
	})
	if err != nil {
		return nil, err
	}
	r.nvrtc = nvrtc.New(nvrtc.Options{Worker: config.Worker, Store: store, Strict: config.Store.Strict, Log: config.Logger})
	r.notifyObservers(func(to *Observer) {
		if to.Started != nil {
			to.Started(r)
		}
	})
	return r, nil
}

// Close refuses new work, lets accepted work finish, and closes the devices.
//
// If ctx ends first, the remaining work fails with [ErrClosed], and Close
// returns the context's error once the devices are closed. Either way nothing
// is left running. Close may be called again.
func (r *Runtime) Close(ctx context.Context) error {
	defer r.library.clear()
	r.nvrtc.Close()
	return r.host.Close(ctx)
}
