package node

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/native"
)

// The limits on what one client may hold on one device, apart from device memory.
const (
	maxTextBytes = 512 << 20
	maxHandles   = 1 << 20
)

// usage is an amount of resources: that of a session, of a client, or of all clients.
type usage struct {
	sessions, handles      int
	memoryBytes, textBytes int64
}

func (u usage) plus(v usage) usage {
	u.sessions += v.sessions
	u.handles += v.handles
	u.memoryBytes += v.memoryBytes
	u.textBytes += v.textBytes
	return u
}

func (u usage) minus(v usage) usage {
	u.sessions -= v.sessions
	u.handles -= v.handles
	u.memoryBytes -= v.memoryBytes
	u.textBytes -= v.textBytes
	return u
}

// account tracks the resources that one session holds on a device. The node's mutex guards it.
type account struct {
	node   *Node
	device *device
	client client
	// reserved is what the session has allocated and loaded.
	reserved usage
	// meter measures the session's open device, including its pools and working memory.
	// It is nil until the device is open.
	meter native.Meter
}

// usage returns all that the session holds now.
func (a *account) usage() usage {
	held := a.reserved
	if a.meter != nil {
		held.memoryBytes = max(held.memoryBytes, a.meter.MemoryInUse())
	}
	return held
}

// usage adds up the device's accounts, leaving out except, which may be nil. It returns the
// total for all clients, and the part that belongs to client c.
func (d *device) usage(except *account, c client) (all, own usage) {
	for a := range d.accounts {
		if a == except {
			continue
		}
		held := a.usage()
		all = all.plus(held)
		if a.client.key == c.key {
			own = own.plus(held)
		}
	}
	return all, own
}

// clientShare returns how much of a resource one client may take. That is three quarters, so that one
// client cannot shut out the others.
func clientShare[T int | int64](whole T) T { return whole - whole/4 }

// memoryLimits returns a device's memory limit for all clients together, and for each one.
// The caller holds the node's mutex.
func (n *Node) memoryLimits(d *device) (total, perClient int64) {
	total = cmp.Or(d.profile.UsableBytes(), math.MaxInt64)
	return total, min(cmp.Or(n.ClientMemoryBytes, clientShare(total)), total)
}

// clientProfile returns the device's profile as a client sees it, with the client's memory limit.
func (n *Node) clientProfile(d *device) devices.Profile {
	n.mu.Lock()
	defer n.mu.Unlock()
	profile := d.profile
	_, perClient := n.memoryLimits(d)
	if profile.MemoryBytes != 0 || n.ClientMemoryBytes != 0 {
		profile.MemoryBytes = perClient
	}
	return profile
}

// openAccount opens the account of a new session, unless the node is draining or at a limit.
func (n *Node) openAccount(d *device, c client) (*account, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	all, own := d.usage(nil, c)
	switch {
	case n.draining:
		return nil, &gpu.Error{Class: gpu.Lost, Message: "the node is draining", Fix: "use another node"}
	case all.sessions >= n.Sessions || own.sessions >= clientShare(n.Sessions):
		return nil, &gpu.Error{
			Message: fmt.Sprintf("the device is at its limit of %d sessions, or of %d for one client", n.Sessions, clientShare(n.Sessions)),
			Fix:     "close another runtime that uses it, or raise the node's limit of sessions",
		}
	}
	a := &account{node: n, device: d, client: c, reserved: usage{sessions: 1}}
	d.accounts[a] = true
	n.sessions++
	return a, nil
}

func (a *account) close() {
	n := a.node
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(a.device.accounts, a)
	n.sessions--
	if n.sessions == 0 && n.draining {
		close(n.drained)
	}
}

func (a *account) setMeter(instance gpu.Device) {
	a.node.mu.Lock()
	defer a.node.mu.Unlock()
	a.meter = native.MeterOf(instance)
}

// reserve adds to the account, unless that would exceed a limit. The session's own pools are not counted,
// since the device frees them when it needs the memory.
func (a *account) reserve(more usage) error {
	a.node.mu.Lock()
	defer a.node.mu.Unlock()
	all, own := a.device.usage(a, a.client)
	total, perClient := a.node.memoryLimits(a.device)
	a.limit(min(perClient-own.memoryBytes, total-all.memoryBytes))
	all = all.plus(a.reserved)
	own = own.plus(a.reserved)
	switch {
	case more.memoryBytes > max(perClient-own.memoryBytes, 0):
		return overLimit(more.memoryBytes, perClient)
	case more.memoryBytes > max(total-all.memoryBytes, 0):
		return outOfMemory(fmt.Sprintf("the device's clients leave no room for %d more bytes", more.memoryBytes), "release buffers, or add devices")
	case more.textBytes > maxTextBytes-own.textBytes || more.handles > maxHandles-own.handles:
		return outOfMemory(fmt.Sprintf("a client may hold %d MiB of PTX on a device, and %d pipelines and buffers", maxTextBytes>>20, maxHandles), "release some")
	}
	a.reserved = a.reserved.plus(more)
	return nil
}

func (a *account) release(less usage) {
	a.node.mu.Lock()
	defer a.node.mu.Unlock()
	a.reserved = a.reserved.minus(less)
}

// limitDevice limits the memory of the session's device to what the other sessions leave
// free, and returns that limit.
func (a *account) limitDevice() int64 {
	a.node.mu.Lock()
	defer a.node.mu.Unlock()
	all, own := a.device.usage(a, a.client)
	total, perClient := a.node.memoryLimits(a.device)
	return a.limit(min(perClient-own.memoryBytes, total-all.memoryBytes))
}

// limit sets the memory limit of the session's device, and returns it. The caller holds the node's mutex.
func (a *account) limit(bytes int64) int64 {
	bytes = max(bytes, 0)
	if a.meter != nil {
		a.meter.LimitMemory(bytes)
	}
	return bytes
}

const memoryFix = "release buffers, or raise the node's limit of memory for a client"

func (a *account) overLimit(more int64) error {
	return overLimit(more, a.node.clientProfile(a.device).MemoryBytes)
}

func overLimit(more, perClient int64) error {
	return outOfMemory(fmt.Sprintf("%d more bytes would pass the %d that the node allows one client on this device", more, perClient), memoryFix)
}

// withMemoryFix replaces the fix of an out-of-memory error with one that suits a node's client.
func (a *account) withMemoryFix(err error) error {
	refusal, isTyped := errors.AsType[*gpu.Error](err)
	if !isTyped || refusal.Class != gpu.OutOfMemory {
		return err
	}
	explained := *refusal
	explained.Fix = memoryFix
	explained.Err = err
	return &explained
}

func outOfMemory(message, fix string) error {
	return &gpu.Error{Class: gpu.OutOfMemory, Message: message, Fix: fix}
}
