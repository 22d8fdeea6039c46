package machine

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// Padding is the number of bytes before and after a region that must be mapped. They let a
// load read for its inactive lanes too, a narrow value be reached through the word that holds
// it, and a list of indices be read ahead.
const Padding = 512

// Region is a range of host memory that a kernel may access. Generated code reads these fields.
type Region struct {
	Base               unsafe.Pointer
	Address            uint64 // the generic address of Base
	Readable, Writable uint64 // bytes from Base
	// ThreadStride is the distance between threads' copies, for local memory.
	ThreadStride uint64
}

// NewRegion returns a writable region that holds data and starts at a generic address. The data must have
// Padding on both sides, and be aligned as the address is, up to 64 bytes.
func NewRegion(data []byte, address uint64) Region {
	size := uint64(len(data))
	return Region{Base: unsafe.Pointer(unsafe.SliceData(data)), Address: address, Readable: size, Writable: size}
}

// ReadOnly returns the region with stores forbidden.
func (r Region) ReadOnly() Region {
	r.Writable = 0
	return r
}

// Memory is a kernel's whole address space, indexed by slot.
type Memory []Region

func (r *Region) limit(in *isa.Instr) uint64 {
	if in.Op == isa.Load {
		return r.Readable
	}
	return r.Writable
}

// find returns the slot of the region that holds an access's first byte, or else slot 0. Regions overlap when
// a launch is given one allocation twice, and the last of them then wins.
func (m Memory) find(in *isa.Instr, address uint64) (slot int, offset uint64) {
	if slot := isa.Window(in.Space); slot != 0 {
		return slot, address
	}
	for slot := int(min(address>>isa.SlotShift, uint64(len(m)-1))); slot > 0; slot-- {
		if r := &m[slot]; address-r.Address < r.limit(in) {
			return slot, address - r.Address
		}
	}
	return 0, address
}

// nearest returns the region that a refused access was most likely meant for, or else slot 0.
func (m Memory) nearest(in *isa.Instr, address uint64) (slot int, offset uint64) {
	slot, offset = m.find(in, address)
	if slot != 0 {
		return slot, offset
	}
	least := uint64(isa.OffsetMask / 2)
	for i, r := range m {
		distance := min(address-r.Address, r.Address-address)
		if r.Address != 0 && distance < least {
			slot = i
			offset = address - r.Address
			least = distance
		}
	}
	return slot, offset
}

// Locate returns the host's pointer for an access, or nil if it is not allowed.
func (m Memory) Locate(in *isa.Instr, address uint64, thread int) unsafe.Pointer {
	slot, offset := m.find(in, address)
	r := &m[slot]
	limit := r.limit(in)
	if address&uint64(in.Align-1) != 0 || offset >= limit || limit-offset < uint64(in.Type.Size()) {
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

	slot, offset := m.nearest(in, address)
	if slot == 0 {
		f.Detail = fmt.Sprintf("%s at address %#x, which is in no buffer of this launch", what, address)
		f.Fix = "check the kernel's pointers, and pass every buffer that it reaches as an argument"
		return f
	}
	name := l.nameOf(slot)
	f.Detail = fmt.Sprintf("%s at byte %d of %s, which has %d", what, int64(offset), name, m[slot].Readable)
	switch {
	case offset >= m[slot].Readable:
	case address&uint64(in.Align-1) != 0:
		f.Cause, f.Fix = "misaligned address", fmt.Sprintf("keep this access at a multiple of %d bytes", in.Align)
	case m[slot].Writable == 0 && in.Op != isa.Load:
		f.Detail = fmt.Sprintf("%s of %s, which is read-only", what, name)
		f.Fix = "write only to buffers that are not read-only"
	}
	return f
}

func (l *Launch) nameOf(slot int) string {
	if slot >= isa.FirstBufferSlot {
		return fmt.Sprintf("the buffer in parameter %d", 1+l.Pointers[slot-isa.FirstBufferSlot].Param)
	}
	return [...]string{isa.SharedSlot: "shared memory", isa.LocalSlot: "local memory", isa.ConstSlot: "constant memory",
		isa.ParamSlot: "the parameters", isa.GlobalsSlot: "the module's variables", isa.GridBarrierSlot: "the grid barrier's workspace",
	}[slot]
}

// Load reads a value. Kernels may race, as they can on a GPU, so the race detector is turned off here.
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
	word := (*uint32)(unsafe.Add(p, -misalignment))
	shift := 8 * misalignment
	mask := uint32(1<<in.Type.Width() - 1)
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

// Latch holds the data of one thread's 16-byte access, which is too large for a register.
type Latch [4]uint32

// wideLocks make 16-byte accesses atomic, which Go has no instruction for.
var wideLocks [64]struct {
	sync.Mutex
	_ [56]byte // a cache line each
}

// MoveLatch does an atomic 16-byte Load into the latch, or Store from it.
//
//go:norace
func MoveLatch(p unsafe.Pointer, op isa.Op, latch *Latch) {
	lock := &wideLocks[uintptr(p)/16%uintptr(len(wideLocks))]
	lock.Lock()
	if op == isa.Load {
		*latch = *(*Latch)(p)
	} else {
		*(*Latch)(p) = *latch
	}
	lock.Unlock()
}
