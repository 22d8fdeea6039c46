package remote

// Pinner is a device in a worker that can copy straight to and from the memory
// which the worker shares with its service. Every slice that the worker gives
// the device to write or read lies in that memory.
type Pinner interface {
	// Pin is called once, after the device is opened. The memory is page-aligned and outlives the device. A
	// device that cannot pin the memory must still work.
	Pin(shared []byte)
}
