package jit

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

var littleEndian = binary.LittleEndian

// frame is the state of generated code, laid out as package abi says.
type frame []byte

func (f frame) header() *abi.Header { return (*abi.Header)(unsafe.Pointer(&f[0])) }

// input is a copy of an abi.Input, without the pointers that would keep the SSA form in memory.
type input struct {
	at    int
	limit abi.Limit
	// These fields are copied from the input's Leaf. If op is Const, there is no leaf, and limit applies.
	op    ssa.Op
	aux   int
	size  int
	table []byte // for a Thread leaf, size bytes for each vector
}

func newInput(f *ssa.Func, in abi.Input) input {
	v := in.Leaf
	if v == nil {
		return input{at: in.At, limit: in.Limit}
	}
	out := input{at: in.At, op: v.Op, aux: int(v.Aux), size: v.Size}
	if v.Op != ssa.Thread {
		return out
	}
	for rank, n := range f.Table(v) {
		if in.PerLane || rank%f.Lanes == 0 {
			out.table = append(out.table, littleEndian.AppendUint64(nil, uint64(n))[:v.Kind.Bits()/8]...)
		}
	}
	out.size = len(out.table) / f.Vectors()
	return out
}

// fillTables writes the inputs that depend only on the thread's index. They are the same for every launch.
func (k *kernel) fillTables(f frame) {
	for _, in := range k.inputs {
		for v := 0; in.op == ssa.Thread && v < k.vectors; v++ {
			copy(f[k.HeaderBytes+v*k.VectorBytes+in.at:], in.table[v*in.size:][:in.size])
		}
	}
}

// fillInputs writes the inputs that are the same for every block of a launch.
func (k *kernel) fillInputs(f frame, l *machine.Launch, memory machine.Memory) {
	// The launch keeps the regions alive; these copies of their addresses need not.
	copy(f[abi.RegionsAt:], unsafe.Slice((*byte)(unsafe.Pointer(&memory[0])), len(memory)*int(unsafe.Sizeof(memory[0]))))
	for _, in := range k.inputs {
		var n uint64
		switch in.op {
		case ssa.Thread:
			continue
		case ssa.GridSize:
			n = uint64(l.Grid[in.aux])
		case ssa.DynamicShared:
			n = uint64(l.DynamicSharedBytes)
		case ssa.Param:
			n = paramAt(l, in.aux, in.size)
		case ssa.Address:
			n = memory[in.aux].Address
		case ssa.Host:
			n = uint64(uintptr(memory[in.aux].Base))
		case ssa.Const:
			size := memory[in.limit.Slot].Readable
			if in.limit.Write {
				size = memory[in.limit.Slot].Writable
			}
			n = uint64(max(int64(size)-in.limit.Span+in.limit.Scale, 0) / in.limit.Scale)
			littleEndian.PutUint32(f[in.at+8:], uint32(min(n, math.MaxInt32)))
		}
		littleEndian.PutUint64(f[in.at:], n)
	}
}

// callOperand reads and writes, thread by thread, an operand or the result of a call to Go.
type callOperand struct {
	first       unsafe.Pointer
	vectorBytes int
	shift       int // thread>>shift is the thread's vector
	kind        ssa.Kind
	constant    uint64
}

func (k *kernel) operandIn(f frame, o abi.Operand) callOperand {
	switch {
	case !o.IsConst:
		return callOperand{first: unsafe.Pointer(&f[k.HeaderBytes+o.At]), vectorBytes: k.VectorBytes, shift: bits.TrailingZeros(uint(k.Lanes)), kind: o.Kind}
	case o.Kind == ssa.Pred:
		return callOperand{constant: o.Bits & 1}
	case o.Kind == ssa.Word:
		return callOperand{constant: uint64(uint32(o.Bits))}
	}
	return callOperand{constant: o.Bits}
}

func (l *callOperand) place(thread, size int) unsafe.Pointer {
	return unsafe.Add(l.first, thread>>l.shift*l.vectorBytes+thread&(1<<l.shift-1)*size)
}

func (l *callOperand) get(thread int) uint64 {
	switch l.kind {
	case ssa.Void:
		return l.constant
	case ssa.Long:
		return *(*uint64)(l.place(thread, 8))
	case ssa.Pred:
		return uint64(*(*uint32)(l.place(thread, 4)) & 1)
	}
	return uint64(*(*uint32)(l.place(thread, 4)))
}

func (l *callOperand) set(thread int, value uint64) {
	switch l.kind {
	case ssa.Long:
		*(*uint64)(l.place(thread, 8)) = value
	case ssa.Word:
		*(*uint32)(l.place(thread, 4)) = uint32(value)
	case ssa.Pred:
		*(*uint32)(l.place(thread, 4)) = -uint32(value)
	}
}
