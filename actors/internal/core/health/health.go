// Package health tracks whether a device is up, restarting or down. It keeps the device's restart
// budget, and decides when the device is opened again and when it has to pass a probe.
package health

import (
	"math/rand/v2"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/internal/backoff"
	"github.com/vyre-runtime/vyre/internal/policy"
	"github.com/vyre-runtime/vyre/messages"
)

// Phase is where a device is in the cycle Opening, Up, Closing, BackingOff.
type Phase uint8

// The phases. A device that is down stays in the cycle, so that it is probed.
const (
	Opening Phase = iota
	Up
	Closing
	// BackingOff is the wait before the next opening.
	BackingOff
	// Ended devices are never opened again.
	Ended
)

// Membership says whether a device belongs to the tree for good, or can be removed.
type Membership uint8

// The memberships. All but Permanent are for a provider's devices.
const (
	// Permanent devices were listed in the configuration.
	Permanent Membership = iota
	// Offered devices are on the provider's present list.
	Offered
	// Withdrawn devices have dropped off that list, but still take work.
	Withdrawn
	// Leaving devices take no new work, and end when they are closed.
	Leaving
)

// Device is the health of one device.
type Device struct {
	Name       string
	Generation protocol.Generation
	Phase      Phase
	Membership Membership
	// Profile is from the last opening that succeeded.
	Profile devices.Profile
	// LastError is the error that ended the last generation.
	LastError error

	policy          policy.Health
	firstGeneration uint64
	// openings counts the successful openings. failedOpenings counts the failures since the last success.
	openings, failedOpenings int
	// restarts counts the restarts that have been charged since a kernel last finished.
	restarts int
	// down means that the device gets no work until it passes a probe.
	down bool
	// probeNext makes the next opening run a probe. skipBackoff makes it begin without a wait.
	probeNext, skipBackoff bool
}

// New returns a device whose first generation is the one after last.
func New(settings policy.Health, name string, membership Membership, last protocol.Generation) Device {
	return Device{policy: settings, Name: name, Membership: membership, Generation: last, firstGeneration: last.Number + 1}
}

// HasOpened reports whether the device has ever been up, and so has a profile.
func (d *Device) HasOpened() bool { return d.openings > 0 }

// IsDown reports whether work should go elsewhere, or fail, rather than wait for the device.
func (d *Device) IsDown() bool { return d.down }

// InService reports whether the device is up, or is restarting.
func (d *Device) InService() bool { return d.HasOpened() && !d.down }

// IsReady reports whether the device is in service, and has not failed to reopen.
func (d *Device) IsReady() bool { return d.InService() && d.failedOpenings == 0 }

// TakesWork reports whether the device can be given something new.
func (d *Device) TakesWork() bool { return d.Phase == Up && d.Membership != Leaving }

// IsFirstOpening reports whether the device's very first opening is under way.
func (d *Device) IsFirstOpening() bool {
	return d.Phase == Opening && d.Generation.Number == d.firstGeneration
}

// Restarts counts the restarts since a kernel last finished.
func (d *Device) Restarts() int { return d.restarts }

// State returns the device's state as the status page shows it.
func (d *Device) State() messages.DeviceState {
	switch {
	case d.down:
		return messages.StateDown
	case d.Phase == Up:
		return messages.StateUp
	case d.HasOpened():
		return messages.StateRestarting
	}
	return messages.StateOpening
}

// BeginOpening starts a new generation, and reports whether it has to pass a probe.
func (d *Device) BeginOpening() (probe bool) {
	d.Generation.Number++
	d.Phase = Opening
	d.skipBackoff = false
	return d.down || d.probeNext || (d.policy.ProbeFirst && !d.HasOpened())
}

// Opened marks the device as up. It returns the event to report, or "" if there is none, and whether
// the device passed a probe that [Device.RequestProbe] asked for.
func (d *Device) Opened(profile devices.Profile) (event messages.EventKind, passedProbe bool) {
	switch {
	case d.down:
		event = messages.DeviceBack
		d.restarts = 0
	case d.Generation.Number > d.firstGeneration:
		event = messages.DeviceRestarted
	case d.Membership != Permanent:
		event = messages.DeviceJoined
	}
	passedProbe = d.probeNext
	d.Phase = Up
	d.Profile = profile
	d.down, d.probeNext = false, false
	d.openings++
	d.failedOpenings = 0
	return event, passedProbe
}

// OpeningFailed notes an opening or a probe that did not succeed.
func (d *Device) OpeningFailed() { d.failedOpenings++ }

// RequestProbe sets whether the next opening has to pass a probe.
func (d *Device) RequestProbe(probe bool) { d.probeNext = probe }

// BeginClosing ends the present generation.
func (d *Device) BeginClosing(cause error) {
	d.Phase = Closing
	d.LastError = cause
}

// ChargeRestart counts a restart against the device.
func (d *Device) ChargeRestart() { d.restarts++ }

// RefundRestart takes back a charge, for a loss that turned out to be a kernel's doing.
func (d *Device) RefundRestart() { d.restarts = max(0, d.restarts-1) }

// IsOutOfRestarts reports whether the device has used up its budget, and should be marked down.
func (d *Device) IsOutOfRestarts() bool { return d.restarts > d.policy.MaxRestarts }

// KernelFinished resets the count of restarts, since the device has shown that it works.
func (d *Device) KernelFinished() { d.restarts = 0 }

// MarkDown takes the device out of service until it passes a probe.
func (d *Device) MarkDown() { d.down = true }

// BeginLeaving takes a withdrawn device out of service. It ends when it has closed, unless it is offered again first.
func (d *Device) BeginLeaving() {
	d.Membership = Leaving
	d.down = true
	if d.Phase == BackingOff {
		d.Phase = Ended
	}
}

// CancelLeaving puts a leaving device back in service.
func (d *Device) CancelLeaving() {
	d.Membership = Offered
	d.down = false
	d.restarts = 0
}

// SkipNextBackoff makes the device reopen as soon as it has closed.
func (d *Device) SkipNextBackoff() { d.skipBackoff = true }

// Closed records that the device has closed, and returns its next phase: Ended, BackingOff, or
// Opening if the caller should open it at once.
func (d *Device) Closed() Phase {
	switch {
	case d.Membership == Leaving:
		d.Phase = Ended
	case d.skipBackoff || (d.restarts <= 1 && !d.down):
		return Opening
	default:
		d.Phase = BackingOff
	}
	return d.Phase
}

// BackoffTime returns how long to wait before the next opening. It is a random time between half and
// all of the back-off, so that devices which failed together do not come back together.
func (d *Device) BackoffTime(random *rand.Rand) time.Duration {
	if d.down {
		return backoff.Jitter(d.policy.ProbeInterval, random.Int64N)
	}
	return backoff.Jitter(backoff.Doubling(d.policy.Backoff, d.policy.MaxBackoff, d.restarts-2), random.Int64N)
}
