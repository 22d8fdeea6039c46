package machine

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

var epoch = time.Now()

// Now returns the time that a kernel's clocks read, in nanoseconds.
func Now() uint64 { return uint64(time.Since(epoch)) }

// Serve executes, for one thread, an instruction that needs the host.
func Serve(l *Launch, m Memory, in *isa.Instr, thread int, args [3]uint64) (uint64, *Fault) {
	r := &reader{launch: l, memory: m, line: in.Line, thread: thread}
	cause, detail := "the kernel trapped", in.Reason
	switch in.Op {
	case isa.Clock, isa.Timer:
		return Now(), nil
	case isa.Copy:
		return 0, r.copy(args[0], args[1], args[2])
	case isa.Print:
		count := l.Console.printf(r, args[0], args[1])
		return uint64(uint32(count)), r.fault
	case isa.Assert:
		cause, detail = "device-side assert triggered", fmt.Sprintf("%q failed at %q line %d", r.text(args[0], -1), r.text(args[1], -1), args[2])
	}
	return 0, &Fault{Line: int(in.Line), Thread: thread, Cause: cause, Detail: detail,
		Fix: "check the kernel's arguments against the condition that leads there"}
}

// reader reads a thread's generic addresses. After a fault it reads zeros.
type reader struct {
	launch *Launch
	memory Memory
	line   int32
	thread int
	fault  *Fault
}

func (r *reader) value(address uint64, t ptx.Type) uint64 {
	in := &isa.Instr{Op: isa.Load, Type: t, Align: uint8(t.Size()), Line: r.line}
	if p := r.memory.Locate(in, address, r.thread); p != nil {
		return Load(p, t)
	}
	if r.fault == nil {
		r.fault = r.memory.Explain(r.launch, in, address, r.thread)
	}
	return 0
}

// span returns the bytes at an address. It faults unless they are all in one region and aligned to 16.
func (r *reader) span(op isa.Op, address, size uint64) ([]byte, *Fault) {
	in := &isa.Instr{Op: op, Type: ptx.B128, Align: 16, Line: r.line}
	start := r.memory.Locate(in, address, r.thread)
	if start == nil {
		return nil, r.memory.Explain(r.launch, in, address, r.thread)
	}
	slot, offset := r.memory.find(in, address)
	if size%16 != 0 || size > r.memory[slot].limit(in)-offset {
		return nil, r.memory.Explain(r.launch, in, address+size-min(size, 16), r.thread)
	}
	return unsafe.Slice((*byte)(start), size), nil
}

//go:norace
func (r *reader) copy(to, from, size uint64) *Fault {
	if size == 0 {
		return nil
	}
	source, fault := r.span(isa.Load, from, size)
	if fault != nil {
		return fault
	}
	destination, fault := r.span(isa.Store, to, size)
	copy(destination, source)
	return fault
}

// longestText bounds a string, and the width and precision of a conversion.
const longestText = 4096

// text reads a C string. It stops after limit bytes, unless limit is negative.
func (r *reader) text(address uint64, limit int) string {
	var text []byte
	for len(text) != limit && len(text) < longestText {
		c := r.value(address+uint64(len(text)), ptx.U8)
		if c == 0 {
			break
		}
		text = append(text, byte(c))
	}
	return string(text)
}
