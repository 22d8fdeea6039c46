// Package jit compiles kernels to machine code, and runs that code from Go.
//
// A [Cache] holds the compiled code of one program, and picks the code for each launch. Packages ssa,
// schedule and codegen do the compiling. The code returns to Go when its time slice ends, when it faults, and
// for anything that it cannot do itself. This package handles those exits, and resumes it.
package jit

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/codegen"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// Target describes the processor to compile for, and the compiler's settings.
type Target struct {
	AVX512 bool
	// Lanes is as in ssa.Spec. Tests set it, to reach each length of vector.
	Lanes      int
	Specialize Policy
}

// traitsOf returns the properties of a launch's region that the compiled code depends on.
func traitsOf(l *machine.Launch, slot int) (traits ssa.Traits) {
	// Each core's copy of a tally has to be cleared and merged, so only a large launch can afford a large
	// one.
	const alwaysCheap, neverCheap, uncached = 16 << 10, 16 << 20, 32 << 20
	r := &l.Memory[slot]
	aliased := slot >= isa.FirstBufferSlot && l.Pointers[slot-isa.FirstBufferSlot].Aliased
	if r.Address%ssa.RegionAlignment != 0 {
		traits |= ssa.Unaligned
	}
	if aliased {
		traits |= ssa.Aliased
	}
	affordable := max(alwaysCheap, min(l.Grid.Count(), neverCheap)*l.Block.Count()/4)
	isSmall := r.Writable > 0 && r.Writable <= uint64(min(affordable, neverCheap))
	if isSmall && !aliased && traits&ssa.Unaligned == 0 {
		traits |= ssa.Copyable
	}
	if r.Readable >= uncached && !aliased {
		traits |= ssa.Uncached
	}
	return traits
}

func (c *Cache) specOf(l *machine.Launch) ssa.Spec {
	spec := ssa.Spec{Block: l.Block, Pointers: slices.Clone(l.Pointers), Bounds: c.bounds.Bounds, RegisterLanes: ssa.MinLanes, Lanes: c.target.Lanes}
	spec.Bounds.Params = slices.Clone(spec.Bounds.Params)
	if c.target.AVX512 {
		spec.RegisterLanes *= 2
	}
	for slot := range l.Memory {
		spec.Regions = append(spec.Regions, traitsOf(l, slot))
	}
	return spec
}

// appendKey appends the key of a launch's variant. It encodes the parts of the launch that specOf reads.
func appendKey(key []byte, l *machine.Launch) []byte {
	for _, n := range l.Block {
		key = binary.LittleEndian.AppendUint16(key, uint16(n))
	}
	for i, pointer := range l.Pointers {
		key = binary.LittleEndian.AppendUint16(key, uint16(pointer.At))
		key = append(key, byte(traitsOf(l, isa.FirstBufferSlot+i)))
	}
	return key
}

// maxFrameBytes keeps every offset in a frame small enough for an instruction's 32-bit displacement.
const maxFrameBytes = 1 << 30

func compile(p *isa.Program, spec ssa.Spec, interruption func() error) (machine.Kernel, error) {
	f, err := analyse(p, spec, interruption)
	if err != nil {
		return nil, err
	}
	code, err := codegen.Generate(f)
	if err != nil {
		return nil, err
	}
	k := &kernel{Code: code, program: f.Program, shape: f.Block, isMerged: f.IsMerged(), threads: int(f.Block.Count()), vectors: f.Vectors(), tallies: f.Tallies}
	if k.StateBytes() > maxFrameBytes {
		return nil, ErrTooComplex
	}
	for _, in := range code.Inputs {
		k.inputs = append(k.inputs, newInput(f, in))
	}
	k.text, err = mapCode(code.Text)
	if err != nil {
		return nil, &gpu.Error{Class: gpu.OutOfMemory, Message: "the CPU device could not map a kernel's code",
			Detail: fmt.Sprint(err), Fix: "release some pipelines, or choose the interpreter", Err: err}
	}
	code.Text, code.Inputs = nil, nil
	return k, nil
}

// analyse builds the SSA form. It tries merged blocks first, and builds the unmerged form instead if the
// kernel's accesses turn out to need their tiles.
func analyse(p *isa.Program, spec ssa.Spec, interruption func() error) (*ssa.Func, error) {
	if shape, ok := planMerging(p, spec); ok {
		merged := spec
		merged.Block, merged.MergedFrom = shape, spec.Block
		f, err := ssa.Build(p, merged, interruption)
		if err != nil || !f.NeedsTiles || spec.Block[1] == 1 {
			return f, err
		}
	}
	return ssa.Build(p, spec, interruption)
}

// kernel is compiled code. It implements [machine.Kernel].
type kernel struct {
	*abi.Code
	text    *text
	program *isa.Program
	inputs  []input
	// shape is the shape of the threads that run together, as in ssa.Spec.Block.
	shape    machine.Dim
	isMerged bool
	threads  int
	vectors  int
	tallies  []machine.Tally
}

func (k *kernel) StateBytes() int64 {
	return int64(k.HeaderBytes) + int64(k.vectors)*int64(k.VectorBytes)
}

func (k *kernel) Tallies() []machine.Tally { return k.tallies }

func (k *kernel) BlocksAtOnce() int {
	if k.isMerged {
		return k.shape[1]
	}
	return 1
}
