// Package engine turns Go source, IR or PTX into a [Program], checks it against
// a device, and lowers it to PTX. It starts no goroutine and does no I/O.
//
// Most services never import it: the runtime takes these steps for them.
//
// # Launching a lowered program
//
// A scalar is one parameter of its own width, and a bool is one byte. A buffer
// is two: a 64-bit address and a 64-bit count of elements. If
// [Program.StatusBytes] is not 0, a last parameter is the address of that many
// zeroed bytes, which the host passes to [Program.Trap] after the launch.
//
// An array or a struct is one parameter, laid out as in Go. Every address is a
// multiple of 16 and a written buffer overlaps no other, unless [Program.ForLayout]
// says otherwise. A launch keeps to CUDA's limits: 1024 threads in a block, and a
// grid of at most 2³¹-1 by 65535 by 65535 blocks.
package engine

import (
	"slices"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine/internal/lower"
	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/engine/ir"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Program is one kernel. It is immutable, and safe for concurrent use.
type Program struct {
	name, file, entry string
	fingerprint       Fingerprint
	params            []Param
	block             [3]int
	sharedBytes       int64
	needs             devices.Capabilities
	// repeatability is set for a Go or IR kernel.
	repeatability *repeatability
	// specialized means that the program was compiled for block, and can run with no other.
	specialized bool

	// stamps records the kinds of device for which the program has been validated.
	stamps stamps

	// One of these is set.
	kernel   *tree.Kernel
	external *externalPTX
	fused    *megakernel
	// source is set for a Go kernel.
	source *goSource
}

// FromIR makes a program of a built kernel.
func FromIR(kernel *ir.Kernel) (*Program, error) {
	k := (*tree.Opaque)(kernel).Kernel()
	if k == nil {
		return nil, diag.New("the IR kernel is unset", "pass the kernel that ir.Builder.Build returned")
	}
	return fromTree("", k), nil
}

func fromTree(file string, k *tree.Kernel) *Program {
	p := &Program{name: k.Name, file: file, entry: lower.EntryName(k.Name), fingerprint: k.Fingerprint(), block: k.Block, kernel: k}
	_, p.sharedBytes = k.PlaceStorage(tree.Shared)
	p.repeatability, p.needs = newRepeatability(k), needsOf(k)
	written := k.Written()
	for i, param := range k.Params {
		kind := Scalar
		if param.Buffer {
			kind = Buffer
		}
		p.params = append(p.params, Param{
			Name: param.Name, Kind: kind, Type: ir.Type(param.Type), Size: int(param.Element().Size), Written: written[i], aggregate: param.Aggregate,
		})
	}
	return p
}

// Name returns the kernel's name as its author wrote it.
func (p *Program) Name() string { return p.name }

// File returns the name of the kernel's file, which is empty for IR.
func (p *Program) File() string { return p.file }

// IsGo reports whether the program was read from Go source.
func (p *Program) IsGo() bool { return p.source != nil }

// Entry returns the kernel's name in its PTX.
func (p *Program) Entry() string { return p.entry }

// Fingerprint identifies what the program does.
func (p *Program) Fingerprint() Fingerprint { return p.fingerprint }

// Params returns a new list of the kernel's parameters, without the thread of a
// Go kernel.
func (p *Program) Params() []Param { return slices.Clone(p.params) }

// Block returns the program's own block shape, if it has one.
func (p *Program) Block() (block [3]int, ok bool) { return p.block, p.block != [3]int{} }

// RequiresBlock reports whether the program can run only with its own block. The block of an IR kernel is only
// a default.
func (p *Program) RequiresBlock() bool {
	return p.block != [3]int{} && (p.kernel == nil || p.kernel.BlockRequired || p.specialized)
}

// MaxThreads returns the program's own limit on the threads of a block, or 0.
func (p *Program) MaxThreads() int {
	if p.external == nil {
		return 0
	}
	return p.external.maxThreads
}

// Cooperative reports whether the program is known to use a grid-wide barrier.
// External PTX does not declare one.
func (p *Program) Cooperative() bool { return p.kernel != nil && p.kernel.GridBarrierState != nil }

// IndirectGrid returns the parameter, if there is one, from which a launch takes
// its grid: a buffer of uint32 that starts with the blocks along x, y and z.
func (p *Program) IndirectGrid() (param int, ok bool) {
	if p.kernel == nil || p.kernel.Indirect == 0 {
		return 0, false
	}
	return p.kernel.Indirect - 1, true
}

// SharedBytes returns the static shared memory of one block.
func (p *Program) SharedBytes() int64 { return p.sharedBytes }

// check refuses a Program that none of the constructors made.
func (p *Program) check() error {
	if p == nil || p.kernel == nil && p.external == nil && p.fused == nil {
		return diag.New("the program is unset", "make one with FromGo, FromIR or FromPTX")
	}
	return nil
}
