package remotedevice

import (
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// Op is what a [Request] asks for.
type Op uint8

// The operations, which are the methods of gpu.Device and gpu.Preparer.
const (
	Load Op = iota + 1
	Unload
	Alloc
	Free
	Write
	Read
	Prepare
	Launch
)

// Creates reports whether the operation returns a new handle.
func (op Op) Creates() bool { return op == Load || op == Alloc }

// HasData reports whether the operation uses a request's Data.
func (op Op) HasData() bool { return op == Write || op == Read }

// Releases reports whether the operation frees a handle. Such an operation is performed even if it is
// cancelled, since dropping it would leak the handle.
func (op Op) Releases() bool { return op == Unload || op == Free }

// Request is a plain call. Only the fields of its Op are sent.
type Request struct {
	Op Op
	// MemoryLimit is the limit to set on the device's native.Meter. A negative value leaves the limit as it
	// is.
	MemoryLimit int64

	Module gpu.Module // Load
	Handle uint64     // Unload, Free, Write, Read
	Size   int64      // Alloc, Write, Read
	Offset int64      // Write, Read
	Launch gpu.Launch // Prepare, Launch

	// Data is the Size bytes that a Write takes or a Read fills. The transport moves them.
	Data []byte
}

// Code encodes or decodes the request.
func (r *Request) Code(c *codec.Codec) {
	codec.Number(c, &r.Op)
	codec.Number(c, &r.MemoryLimit)
	switch r.Op {
	case Load:
		codeModule(c, &r.Module)
	case Unload, Free:
		codec.Number(c, &r.Handle)
	case Alloc:
		codec.Number(c, &r.Size)
	case Write, Read:
		codec.Number(c, &r.Handle)
		codec.Number(c, &r.Offset)
		codec.Number(c, &r.Size)
		c.Require(r.Size >= 0)
	case Prepare, Launch:
		codeLaunchHeader(c, &r.Launch)
		codec.List(c, &r.Launch.Args, codeArg)
	default:
		c.Require(false)
	}
}

// Reply answers a [Request].
type Reply struct {
	Handle      uint64        // Load, Alloc
	Elapsed     time.Duration // Launch
	MemoryInUse int64
	// Err arrives as a *gpu.Error or a *diag.Error.
	Err error
}

// Code encodes or decodes the reply.
func (r *Reply) Code(c *codec.Codec) {
	codec.Number(c, &r.Handle)
	codec.Number(c, &r.Elapsed)
	codec.Number(c, &r.MemoryInUse)
	codeError(c, &r.Err, longText)
}
