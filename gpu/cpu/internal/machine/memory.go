package machine

import (
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Padding is the number of bytes past a region's end that must be mapped. They
// let a narrow value be reached through the word that holds it, and a list of
// indices be read ahead.
const Padding = 64

// Region is a run of host memory that a kernel may touch. Generated code reads
// these fields.
type Region struct {
	Base               unsafe.Pointer
	Readable, Writable uint64 // bytes from Base
	// ThreadStride is the distance between threads' copies, for local memory.
	ThreadStride uint64
}

// Over returns a writable region over data, which must be aligned to 8 bytes
// and followed by Padding.
func Over(data []byte) Region {
	return Region{Base: unsafe.Pointer(unsafe.SliceData(data)), Readable: uint64(len(data)), Writable: uint64(len(data))}
}

// ReadOnly returns the region with stores forbidden.
func (r Region) ReadOnly() Region {
	r.Writable = 0
	return r
}

// Memory is a kernel's whole address space, indexed by slot.
type Memory []Region

func split(in *isa.Instr, address uint64) (slot int, offset uint64) {
	if slot := isa.Window(in.Space); slot != 0 {
		return slot, address
	}
	return int(address >> isa.SlotShift), address & isa.OffsetMask
}

// Locate returns the host's pointer for an access, or nil if it is not allowed.
func (m Memory) Locate(in *isa.Instr, address uint64, thread int) unsafe.Pointer {
	slot, offset := split(in, address)
	if slot >= len(m) || offset&uint64(in.Align-1) != 0 {
		return nil
	}
	r := &m[slot]
	limit := r.Writable
	if in.Op == isa.Load {
		limit = r.Readable
	}
	if offset >= limit || limit-offset < uint64(in.Type.Size()) {
		return nil
	}
	return unsafe.Add(r.Base, offset+uint64(thread)*r.ThreadStride)
}

// Explain returns the fault for an access that Locate refuses.
func (m Memory) Explain(l *Launch, in *isa.Instr, address uint64, thread int) *Fault {
	f := &Fault{Line: int(in.Line), Thread: thread, Cause: "illegal memory access",
		Fix: "check the kernel's indices against the sizes of its buffers and of its shared memory"}
	verb := map[isa.Op]string{isa.Load: "read", isa.Store: "write", isa.Atomic: "atomic update"}[in.Op]
	what := fmt.Sprintf("a %d-byte %s", in.Type.Size(), verb)

	slot, offset := split(in, address)
	if isa.Window(in.Space) == 0 && offset > isa.OffsetMask/2 {
		// Nearer to the start of the next region than to the end of this one.
		slot, offset = slot+1, offset-isa.OffsetMask-1
	}
	if slot == 0 || slot >= len(m) {
		f.Detail = fmt.Sprintf("%s at address %#x, which is in no buffer", what, address)
		return f
	}
	name := [...]string{isa.SharedSlot: "shared memory", isa.LocalSlot: "local memory", isa.ConstSlot: "constant memory",
		isa.ParamSlot: "the parameters", isa.GlobalsSlot: "the module's variables", isa.WorkspaceSlot: "the grid barrier's workspace",
		isa.FirstBufferSlot: fmt.Sprintf("the buffer in parameter %d", 1+slices.Index(l.Slots, uint16(slot))),
	}[min(slot, isa.FirstBufferSlot)]
	f.Detail = fmt.Sprintf("%s at byte %d of %s, which has %d", what, int64(offset), name, m[slot].Readable)
	switch {
	case offset >= m[slot].Readable:
	case offset&uint64(in.Align-1) != 0:
		f.Cause, f.Fix = "misaligned address", fmt.Sprintf("keep this access at a multiple of %d bytes", in.Align)
	case m[slot].Writable == 0 && in.Op != isa.Load:
		f.Detail, f.Fix = fmt.Sprintf("%s of %s, which is read-only", what, name), "write to a buffer instead"
	}
	return f
}

// Load reads a value. Kernels may race, as on a GPU, and that is no race of
// the host's.
//
//go:norace
func Load(p unsafe.Pointer, t ptx.Type) uint64 {
	switch t.Size() {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	}
	return *(*uint64)(p)
}

// Store writes a value.
//
//go:norace
func Store(p unsafe.Pointer, t ptx.Type, value uint64) {
	switch t.Size() {
	case 1:
		*(*uint8)(p) = uint8(value)
	case 2:
		*(*uint16)(p) = uint16(value)
	case 4:
		*(*uint32)(p) = uint32(value)
	default:
		*(*uint64)(p) = value
	}
}

// Update performs an Atomic instruction and returns the old value.
func Update(p unsafe.Pointer, in *isa.Instr, b, c uint64) uint64 {
	for in.Type.Size() == 8 {
		old := atomic.LoadUint64((*uint64)(p))
		if atomic.CompareAndSwapUint64((*uint64)(p), old, in.Eval(old, b, c, 0)) {
			return old
		}
	}
	misalignment := int(uintptr(p) % 4)
	word, shift, mask := (*uint32)(unsafe.Add(p, -misalignment)), 8*misalignment, uint32(1<<in.Type.Width()-1)
	for {
		around := atomic.LoadUint32(word)
		old := uint64(around >> shift & mask)
		if atomic.CompareAndSwapUint32(word, around, around&^(mask<<shift)|uint32(in.Eval(old, b, c, 0))<<shift) {
			return old
		}
	}
}

var fenceWord atomic.Uint32

// Fence orders the accesses before it ahead of those after it.
func Fence() { fenceWord.Add(1) }
