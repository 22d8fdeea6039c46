package cluster

import (
	"time"

	"github.com/vyre-runtime/vyre/devices"
)

// NodeStatus is what a [Node] is doing.
type NodeStatus struct {
	// Joined means that the node is listed in etcd, as far as it knows.
	Joined   bool
	Draining bool
	// Clients is the number of connected clients.
	Clients int
	Devices []DeviceStatus
	// Losses holds the last 64 device losses, oldest first.
	Losses []Loss
}

// DeviceStatus describes one device of a node, for all of its clients together.
type DeviceStatus struct {
	Name    string
	Profile devices.Profile
	// Down means that the last attempt to open the device failed.
	Down bool
	// Sessions counts the runtimes that have the device open, and Pending counts their unanswered requests.
	// MemoryBytes is the memory that they hold: buffers, slices, pools and working memory.
	Sessions, Pending int
	MemoryBytes       int64
	// Launches counts the kernels since the node started, and Failed those among them
	// that did not succeed. Losses counts the sessions that lost the device.
	Launches, Failed, Losses int64
	// KernelTime is the total time that the launches ran.
	KernelTime time.Duration
}

// Loss records the failure of one session's device. The client's runtime then opens the device again.
type Loss struct {
	Time time.Time
	// Client is the client's address, preceded by the name in its certificate if it has one.
	Device, Client string
	Err            error
}

// Status describes the node. It never waits for a device, and works after Close.
func (n *Node) Status() NodeStatus {
	clients, draining, devices, losses := n.inner.Status()
	status := NodeStatus{Joined: n.joined.Load(), Draining: draining, Clients: clients}
	for _, d := range devices {
		status.Devices = append(status.Devices, DeviceStatus(d))
	}
	for _, l := range losses {
		status.Losses = append(status.Losses, Loss(l))
	}
	return status
}
