package harness

import (
	"context"
	"testing"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

// Inject injects a fault into the next launch.
func Inject(t *testing.T, injector *chaos.Injector, kind chaos.Kind) {
	t.Helper()
	if err := injector.Add(chaos.Fault{Kind: kind, At: 1}); err != nil {
		t.Fatal(err)
	}
}

// WithFaults wraps a device so that every period-th launch has a fault, while fewer than launches have
// been made. The faults alternate between the given kind of loss and a stale pipeline.
func WithFaults(device gpu.Opener, loss chaos.Kind, launches, period int) gpu.Opener {
	var faults []chaos.Fault
	for at := period; at < launches; at += period {
		faults = append(faults, chaos.Fault{Kind: []chaos.Kind{loss, chaos.Stale}[len(faults)%2], At: at})
	}
	return chaos.New(1, faults...).Wrap(device)
}

// AwaitEvent discards events until one of the kind arrives, and returns that one.
func AwaitEvent(t *testing.T, events <-chan vyre.Event, kind vyre.EventKind) vyre.Event {
	t.Helper()
	deadline := time.After(testenv.Patience)
	for {
		select {
		case e := <-events:
			if e.Kind == kind {
				return e
			}
		case <-deadline:
			t.Fatalf("gave up waiting for the event %v", kind)
		}
	}
}

// LaunchHook opens devices that call Hook before each launch. Hook may change the launch, or fail
// it.
type LaunchHook struct {
	gpu.Opener
	Hook func(*gpu.Launch) error
}

// Open implements [gpu.Opener].
func (o LaunchHook) Open(ctx context.Context) (gpu.Device, error) {
	device, err := o.Opener.Open(ctx)
	return launchHookDevice{device, o.Hook}, err
}

type launchHookDevice struct {
	gpu.Device
	hook func(*gpu.Launch) error
}

func (d launchHookDevice) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	if err := d.hook(&l); err != nil {
		return gpu.Result{}, err
	}
	return d.Device.Launch(ctx, l)
}
