package health

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/internal/policy"
	"github.com/vyre-runtime/vyre/messages"
)

func openDevice(membership Membership) *Device {
	d := New(policy.Health{MaxRestarts: 5, Backoff: 100, MaxBackoff: 300, ProbeInterval: 1000}, "gpu", membership, protocol.Generation{})
	d.BeginOpening()
	d.Opened(devices.Profile{})
	return &d
}

func TestRestartsBackOffUntilTheDeviceIsDown(t *testing.T) {
	d := openDevice(Permanent)
	random := rand.New(rand.NewPCG(1, 2))
	for i, most := range []time.Duration{0, 100, 200, 300, 300, 1000, 1000} {
		d.BeginClosing(nil)
		d.ChargeRestart()
		if d.IsOutOfRestarts() {
			d.MarkDown()
		}
		var wait time.Duration
		if d.Closed() == BackingOff {
			wait = d.BackoffTime(random)
		}
		if probe := d.BeginOpening(); wait < most/2 || wait > most || probe != (most == 1000) {
			t.Errorf("loss %d: waited %d of %d, and probed: %v", i, wait, most, probe)
		}
	}
	if event, _ := d.Opened(devices.Profile{}); event != messages.DeviceBack || !d.InService() || d.Restarts() != 0 {
		t.Errorf("got %q and %+v", event, d)
	}
}

func TestAFinishedKernelRestoresTheBudget(t *testing.T) {
	d := openDevice(Permanent)
	for range 20 {
		d.BeginClosing(nil)
		d.ChargeRestart()
		if next := d.Closed(); next != Opening || d.IsOutOfRestarts() {
			t.Fatalf("the next phase is %d", next)
		}
		d.BeginOpening()
		d.Opened(devices.Profile{})
		d.KernelFinished()
	}
}

func TestARequestedProbeOutlastsAFailedOpening(t *testing.T) {
	d := openDevice(Permanent)
	d.RequestProbe(true)
	d.BeginOpening()
	d.OpeningFailed()
	if d.IsReady() || !d.BeginOpening() {
		t.Error("the failure was forgotten")
	}
	if _, passed := d.Opened(devices.Profile{}); !passed || !d.IsReady() || d.BeginOpening() {
		t.Error("the probe was not passed once")
	}
}

func TestALeavingDeviceEndsUnlessItIsOfferedAgain(t *testing.T) {
	for stays, want := range map[bool]Phase{false: Ended, true: Opening} {
		d := openDevice(Offered)
		d.BeginLeaving()
		d.BeginClosing(nil)
		if stays {
			d.CancelLeaving()
		}
		if got := d.Closed(); got != want || d.InService() != stays {
			t.Errorf("got phase %d, want %d", got, want)
		}
	}
}
