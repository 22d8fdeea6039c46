package host

import (
	"context"
	"sync"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/dump"
	"github.com/vyre-runtime/vyre/internal/extend"
	"github.com/vyre-runtime/vyre/internal/native"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/standby"
	"github.com/vyre-runtime/vyre/internal/wrap"
)

// configureDevices returns the settings with each device wrapped. The wrapper applies the device's
// signature, gives it its standby worker, and dumps its PTX if the environment asks for that.
func (r *Runtime) configureDevices(settings requests.Settings) (requests.Settings, error) {
	table, err := devices.Load(r.options.Signatures)
	if err != nil {
		return settings, err
	}
	for _, warning := range table.Warnings() {
		settings.Log.Warn().Msg(warning)
	}
	dumpAll, dumpFailed := dump.All(), dump.Failed()
	configure := func(opener gpu.Opener) gpu.Opener {
		return &configuredOpener{Opener: opener, table: table, standbys: r.standbys, dumpAll: dumpAll, dumpFailed: dumpFailed, log: settings.Log}
	}
	settings.Devices = wrap.Openers(settings.Devices, configure)
	settings.Provider = wrap.Provider(settings.Provider, configure)
	return settings, nil
}

type configuredOpener struct {
	gpu.Opener
	table               *devices.Table
	standbys            *standby.Set
	dumpAll, dumpFailed dump.Folder
	log                 zerolog.Logger
	warnOnce            sync.Once
}

func (o *configuredOpener) Open(ctx context.Context) (gpu.Device, error) {
	device, err := o.Opener.Open(o.standbys.In(ctx))
	if err != nil || device == nil {
		return nil, err
	}
	if warning := device.Profile().Warning; warning.Message != "" {
		o.warnOnce.Do(func() { o.log.Warn().Str("device", o.Name()).Msg(diag.WithFix(warning.Message, warning.Fix)) })
	}
	return &configuredDevice{Batcher: extend.Device(device), opener: o}, nil
}

type configuredDevice struct {
	gpu.Batcher
	native.Sequences
	opener *configuredOpener
}

func (d *configuredDevice) Unwrap() gpu.Device { return d.Batcher }

func (d *configuredDevice) Profile() devices.Profile {
	profile := d.Batcher.Profile()
	if signature, found := d.opener.table.For(profile); found {
		return signature.Apply(profile)
	}
	return profile
}

// Load dumps the PTX before it loads it, so that even a module which crashes the driver is saved.
func (d *configuredDevice) Load(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	if m.Sequence != nil {
		return d.loadSequence(ctx, m)
	}
	if err := d.opener.dumpAll.Save(m.PTX); err != nil {
		return 0, err
	}
	pipeline, err := d.Batcher.Load(ctx, m)
	switch {
	case err == nil || ctx.Err() != nil:
		return pipeline, err
	case gpu.Classify(err) != gpu.Other:
		_ = d.opener.dumpFailed.Save(m.PTX) // Recovery depends on the device's error, so that is returned unchanged.
		return 0, err
	}
	return 0, d.opener.dumpFailed.SaveRefused(m.PTX, err)
}

// loadSequence loads a sequence. If that fails, no kernel is dumped as failed, since the error does not say which one it was.
func (d *configuredDevice) loadSequence(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	for _, kernel := range m.Sequence.Kernels {
		if err := d.opener.dumpAll.Save(kernel.PTX); err != nil {
			return 0, err
		}
	}
	return d.Batcher.Load(ctx, m)
}
