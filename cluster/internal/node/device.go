package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/extend"
	"github.com/vyre-runtime/vyre/internal/probe"
)

// device is a device that the node offers, with its statistics and its sessions' accounts.
type device struct {
	opener gpu.Opener
	name   string
	isGPU  bool

	pending, launches, failed, kernelTime atomic.Int64

	// The node's mutex guards the rest.
	profile  devices.Profile
	down     bool
	probed   bool
	losses   int64
	accounts map[*account]bool
}

// DeviceStatus mirrors cluster.DeviceStatus, which documents the fields.
type DeviceStatus struct {
	Name                     string
	Profile                  devices.Profile
	Down                     bool
	Sessions, Pending        int
	MemoryBytes              int64
	Launches, Failed, Losses int64
	KernelTime               time.Duration
}

func (d *device) countLaunch(kernelTime time.Duration, failed bool) {
	d.launches.Add(1)
	d.kernelTime.Add(int64(kernelTime))
	if failed {
		d.failed.Add(1)
	}
}

func (d *device) status() DeviceStatus {
	all, _ := d.usage(nil, client{})
	return DeviceStatus{
		Name:        d.name,
		Profile:     d.profile,
		Down:        d.down,
		Sessions:    all.sessions,
		Pending:     int(d.pending.Load()),
		MemoryBytes: all.memoryBytes,
		Launches:    d.launches.Load(),
		Failed:      d.failed.Load(),
		Losses:      d.losses,
		KernelTime:  time.Duration(d.kernelTime.Load()),
	}
}

// probeDevices opens each device once, to learn its profile and to check that it runs a kernel.
// It fails only if no device opens.
func probeDevices(ctx context.Context, n *Node) ([]*device, error) {
	list := make([]*device, len(n.Devices))
	errs := make([]error, len(n.Devices))
	var all sync.WaitGroup
	for i, opener := range n.Devices {
		d := &device{opener: opener, name: opener.Name(), accounts: map[*account]bool{}}
		list[i] = d
		all.Go(func() {
			instance, err := n.open(ctx, d)
			errs[i] = err
			if err != nil {
				n.Log.Error().Str("device", d.name).Err(err).Msg("the device does not open")
				d.isGPU = !strings.HasPrefix(d.name, "cpu")
				return
			}
			d.isGPU = !d.profile.IsCPU
			_ = catchPanic(instance.Close)
		})
	}
	all.Wait()
	if !slices.Contains(errs, nil) {
		return nil, fmt.Errorf("cannot open %s: %w", list[0].name, errs[0])
	}
	return list, nil
}

// open opens a new instance of a device. If the device is new or was down, it also runs the
// probe kernel. It records whether the device is down.
func (n *Node) open(ctx context.Context, d *device) (instance gpu.Batcher, err error) {
	var profile devices.Profile
	n.mu.Lock()
	mustProbe := d.down || !d.probed
	n.mu.Unlock()
	err = catchPanic(func() error {
		plain, err := d.opener.Open(ctx)
		if err == nil {
			profile, instance = plain.Profile(), extend.Device(plain)
		}
		return err
	})
	if err == nil && mustProbe {
		if err = catchPanic(func() error { return probe.Run(ctx, instance) }); err != nil {
			_ = catchPanic(instance.Close)
			instance = nil
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err == nil {
		d.profile = profile
		d.down = false
		d.probed = true
	} else if ctx.Err() == nil {
		d.down = true
	}
	return instance, err
}

// probeWhileDown tries a down device at intervals, so that it comes back even if no client opens it.
func (n *Node) probeWhileDown(ctx context.Context, d *device) {
	const longestProbe = time.Minute
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(probeInterval):
		}
		n.mu.Lock()
		down := d.down && !n.draining
		n.mu.Unlock()
		if !down {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, longestProbe)
		if instance, err := n.open(attempt, d); err == nil {
			_ = catchPanic(instance.Close)
		}
		cancel()
	}
}

// catchPanic makes a call, and turns a panic into a lost device, since a device may be a user's code.
func catchPanic(call func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = &gpu.Error{Class: gpu.Lost, Spoiled: true, Message: "the device panicked", Detail: fmt.Sprint(reason), Fix: "correct the device's code"}
		}
	}()
	return call()
}
