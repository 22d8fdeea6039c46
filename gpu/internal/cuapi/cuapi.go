// Package cuapi is the part of CUDA's driver API that vyre calls, as a typed interface.
//
// It has two bindings, which hold no logic: package nocgo, built on purego, and package
// gorgonia, built on gorgonia.org/cu. A program links at most one. This package links
// neither, so importing it keeps a program static.
package cuapi

import (
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
)

// Library is the file that the dynamic loader is asked for.
const Library = "libcuda.so.1"

// The driver's handles.
type (
	// Device is a CUdevice.
	Device int32
	// Address is a CUdeviceptr.
	Address uint64
	// Context is a CUcontext.
	Context uintptr
	// Link is a CUlinkState.
	Link uintptr
	// Module is a CUmodule.
	Module uintptr
	// Function is a CUfunction.
	Function uintptr
	// Stream is a CUstream.
	Stream uintptr
	// Event is a CUevent.
	Event uintptr
)

// Driver has one method for each driver function. Every error is a [cucode.Code], and
// a function that the driver lacks gives [cucode.NeedsNewerDriver].
//
// The methods from SynchronizeContext on act on the context that is current on the
// calling thread. The methods that take a Stream only queue their work.
type Driver interface {
	Init() error
	// Version is 1000 times the major version plus 10 times the minor one.
	Version() (int, error)
	// Describe returns the driver's description of a code, or "" if it has none.
	Describe(cucode.Code) string

	DeviceCount() (int, error)
	Device(ordinal int) (Device, error)
	DeviceName(Device) (string, error)
	// DeviceUUID tells MIG instances apart, and CardUUID names the card that holds them.
	DeviceUUID(Device) ([16]byte, error)
	CardUUID(Device) ([16]byte, error)
	TotalMemory(Device) (int64, error)
	DeviceAttribute(Device, DeviceAttribute) (int, error)

	RetainPrimaryContext(Device) (Context, error)
	ReleasePrimaryContext(Device) error
	SetCurrentContext(Context) error
	SynchronizeContext() error
	Limit(Limit) (int64, error)
	SetLimit(Limit, int64) error

	// CreateLink keeps the options until DestroyLink.
	CreateLink(*JITOptions) (Link, error)
	// AddToLink and LoadModule need PTX to end in a NUL byte.
	AddToLink(l Link, kind InputKind, input []byte) error
	// CompleteLink returns the driver's own memory, which lasts until DestroyLink.
	CompleteLink(Link) ([]byte, error)
	DestroyLink(Link) error
	LoadModule(image []byte, options *JITOptions) (Module, error)
	UnloadModule(Module) error
	Function(m Module, name string) (Function, error)
	FunctionAttribute(Function, FunctionAttribute) (int, error)
	SetFunctionAttribute(Function, FunctionAttribute, int) error
	// BlocksPerUnit is how many blocks of a kernel one multiprocessor holds at once.
	BlocksPerUnit(f Function, threads, sharedBytes int) (int, error)

	FreeMemory() (int64, error)
	Alloc(size int64) (Address, error)
	Free(Address) error
	AllocHost(size int) ([]byte, error)
	RegisterHost([]byte) error
	Zero(at Address, size int64, on Stream) error
	Upload(to Address, from []byte, on Stream) error
	Download(to []byte, from Address, on Stream) error

	CreateStream(StreamFlags) (Stream, error)
	SynchronizeStream(Stream) error
	WaitEvent(Stream, Event) error
	CreateEvent(EventFlags) (Event, error)
	RecordEvent(Event, Stream) error
	SynchronizeEvent(Event) error
	ElapsedMilliseconds(start, end Event) (float64, error)

	Launch(*Launch, Stream) error
	LaunchCooperative(*Launch, Stream) error

	Graphs
}

// Launch is a kernel with its shape and its arguments.
type Launch struct {
	Function    Function
	Grid, Block [3]uint32
	SharedBytes uint32
	// Params holds the address of each argument's bytes. Those must be on the heap,
	// where nothing moves, and be kept alive by the caller.
	Params []uintptr
}

// Error returns nil for CUDA_SUCCESS, and any other result as a [cucode.Code].
func Error[Result ~int32 | ~uint32](result Result) error {
	if result == 0 {
		return nil
	}
	return cucode.Code(result)
}

// HostBytes returns driver-owned host memory as a slice, or nil if start is nil.
func HostBytes(start unsafe.Pointer, size int) []byte {
	if start == nil {
		return nil
	}
	return unsafe.Slice((*byte)(start), size)
}

// Open loads the driver through the program's binding. It is nil unless package gpu/worker or
// gpu/worker/nvidia has linked a binding and set it. The error is the dynamic loader's.
var Open func() (Driver, error)
