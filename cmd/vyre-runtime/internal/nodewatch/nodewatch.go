// Package nodewatch describes a cluster's node in a runtime's terms, so that package
// monitor can show it. A node has no runtime: it runs what its clients' runtimes send.
package nodewatch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/cluster"
	"github.com/vyre-runtime/vyre/gpu"
)

// longestOutage tells a client that reopens a lost device from one that comes later.
const longestOutage = time.Minute

// Watch tells observers of a node's launches, losses and recoveries.
type Watch struct {
	observers []vyre.Observer
	node      atomic.Pointer[cluster.Node]
	// sessions has a key for each *device that is open.
	sessions sync.Map

	mu sync.Mutex
	// told is the time of the last loss that was passed on. lost is by device.
	told time.Time
	lost map[string]time.Time
}

// New returns a watch whose observers each have an Operation and an Event.
func New(observers []vyre.Observer) *Watch {
	return &Watch{observers: observers, lost: map[string]time.Time{}}
}

// Wrap returns the device to give the node.
func (w *Watch) Wrap(inner gpu.Opener) gpu.Opener { return &opener{inner, w} }

// Follow must come before Status.
func (w *Watch) Follow(node *cluster.Node) { w.node.Store(node) }

// Status is for [monitor.Monitor.Follow].
func (w *Watch) Status(context.Context) (vyre.Status, error) {
	node := w.node.Load()
	w.catchUp("")
	s := node.Status()
	status := vyre.Status{Closing: s.Draining, Supervisor: vyre.Actor{Name: "node " + node.Address()}}
	for _, d := range s.Devices {
		described := vyre.DeviceStatus{Name: d.Name, Profile: d.Profile, State: vyre.StateUp, UsedBytes: d.MemoryBytes, Running: d.Pending, Losses: d.Losses}
		if d.Down {
			described.State = vyre.StateDown
		}
		for _, loss := range s.Losses {
			if loss.Device == d.Name {
				described.LastLoss, described.LastError = loss.Time, loss.Err
			}
		}
		for key := range w.sessions.Range {
			if session := key.(*device); session.name == d.Name {
				described.Pipelines += int(session.pipelines.Load())
				described.Buffers += int(session.buffers.Load())
			}
		}
		actor := vyre.Actor{Name: d.Name, Restarts: d.Losses}
		for i := range d.Sessions {
			actor.Children = append(actor.Children, vyre.Actor{Name: fmt.Sprint("session ", i+1)})
		}
		status.Ready = status.Ready || (!d.Down && !s.Draining)
		status.Stats.Pending += d.Pending
		status.Stats.Pipelines += described.Pipelines
		status.Stats.Buffers += described.Buffers
		status.Devices, status.Supervisor.Children = append(status.Devices, described), append(status.Supervisor.Children, actor)
	}
	return status, nil
}

// catchUp passes on the node's new losses, and the end of one if a device has reopened.
func (w *Watch) catchUp(reopened string) {
	node := w.node.Load()
	if node == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	since := w.told
	for _, loss := range node.Status().Losses {
		if loss.Time.After(since) {
			w.told, w.lost[loss.Device] = loss.Time, loss.Time
			w.event(vyre.Event{Kind: vyre.DeviceLost, Time: loss.Time, Device: loss.Device, Err: loss.Err})
		}
	}
	if lost, now := w.lost[reopened], time.Now(); now.Sub(lost) < longestOutage {
		w.event(vyre.Event{Kind: vyre.DeviceRestarted, Time: now, Device: reopened, Outage: now.Sub(lost)})
	}
	delete(w.lost, reopened)
}

func (w *Watch) event(e vyre.Event) {
	for _, to := range w.observers {
		to.Event(e)
	}
}
