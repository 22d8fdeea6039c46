package engine

import (
	"fmt"
	"slices"

	"github.com/zeebo/blake3"

	"github.com/vyre-runtime/vyre/engine/internal/lower"
	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/engine/ir"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/workqueue"
)

// The limits of a megakernel.
const (
	maxFusedKernels = 256
	maxFusedNodes   = 4 * tree.MaxNodes
	// maxFusedShared leaves room for the largest table of addresses.
	maxFusedShared = tree.MaxSharedBytes - 4<<10
)

// megakernel holds the programs that [Fuse] combined, and the layout of their work queue.
type megakernel struct {
	members []*Program
	layout  workqueue.Layout
}

// FuseOptions say what work a megakernel has to be able to take.
type FuseOptions struct {
	// Buffers is the most device buffers in one launch, up to 496.
	Buffers int
	// Flat promises that every grid and block lies along x, which makes it faster.
	Flat bool
}

// CheckFusable returns why programs cannot be the kernels of one megakernel, or nil.
func CheckFusable(programs ...*Program) error {
	if len(programs) == 0 || len(programs) > maxFusedKernels {
		return diag.New(fmt.Sprintf("a megakernel cannot hold %d kernels", len(programs)), fmt.Sprintf("give it from 1 to %d", maxFusedKernels))
	}
	nodes := 0
	for _, p := range programs {
		if err := p.check(); err != nil {
			return err
		}
		if problem := p.whyNotFusable(); problem != "" {
			return diag.At(p.file, 0, fmt.Sprintf("kernel %q cannot be part of a megakernel: %s", p.name, problem), "dispatch it by itself")
		}
		nodes += p.kernel.Nodes
	}
	if nodes > maxFusedNodes {
		return diag.New(fmt.Sprintf("the kernels have %d nodes, and a megakernel holds at most %d", nodes, maxFusedNodes), "divide the kernels among several megakernels")
	}
	return nil
}

func (p *Program) whyNotFusable() (problem string) {
	switch k := p.kernel; {
	case k == nil:
		return "it is neither Go nor IR"
	case k.GridBarrierState != nil:
		return "it has a grid barrier, which needs all its own blocks resident"
	case k.Indirect != 0:
		return "it reads its grid from an argument"
	case k.Dynamic != 0:
		return "it has dynamic shared memory"
	case k.Prints:
		return "it prints"
	case len(k.Collectives) > 0:
		return "it has a collective"
	case p.sharedBytes > maxFusedShared:
		return fmt.Sprintf("it has more than %d bytes of shared memory", maxFusedShared)
	}
	return ""
}

// Fuse makes a megakernel: one program whose blocks claim work for any of the given
// ones from a queue. The queue's format is the runtime's own, so only the runtime
// can launch it, but it is validated and lowered as any other program is.
func Fuse(programs []*Program, o FuseOptions) (*Program, error) {
	if err := CheckFusable(programs...); err != nil {
		return nil, err
	}
	if o.Buffers < 0 || o.Buffers > workqueue.MaxBuffers {
		return nil, diag.New(fmt.Sprintf("a megakernel cannot take %d buffers", o.Buffers), fmt.Sprintf("ask for 0 to %d", workqueue.MaxBuffers))
	}
	m := &megakernel{slices.Clone(programs), workqueue.Layout(o)}
	p := &Program{name: "megakernel of " + programs[0].name, entry: lower.MegakernelEntry, fused: m}
	if len(programs) > 1 {
		p.name += fmt.Sprintf(" and %d more", len(programs)-1)
	}
	form := fmt.Appendf(nil, "vyre-megakernel %d %t ", o.Buffers, o.Flat)
	for _, member := range programs {
		form = append(form, member.fingerprint[:]...)
		p.needs |= member.needs
		p.sharedBytes = max(p.sharedBytes, member.sharedBytes)
	}
	p.fingerprint = blake3.Sum256(form)
	p.sharedBytes += int64(lower.ControlBytes(m.layout))
	for i := range workqueue.Arenas + 1 + o.Buffers {
		p.params = append(p.params, Param{Name: fmt.Sprint("word", i), Kind: Raw, Type: ir.Uint64, Size: workqueue.WordBytes, Written: true})
	}
	return p, nil
}

// mapMembers applies change to each kernel of the megakernel p, and fuses the results.
func (p *Program) mapMembers(change func(*Program) (*Program, error)) (*Program, error) {
	members := make([]*Program, len(p.fused.members))
	for i, member := range p.fused.members {
		changed, err := change(member)
		if err != nil {
			return nil, err
		}
		members[i] = changed
	}
	fused, err := Fuse(members, FuseOptions(p.fused.layout))
	if err != nil {
		return nil, err
	}
	return fused.specializedAs(p)
}

func (m *megakernel) checkWellFormed(distributed bool) error {
	for _, member := range m.members {
		if err := member.checkWellFormed(distributed); err != nil {
			return err
		}
	}
	return nil
}

func (m *megakernel) lower(target lower.Target) string {
	kernels := make([]*tree.Kernel, len(m.members))
	for i, member := range m.members {
		kernels[i] = member.kernel
	}
	return lower.Megakernel(kernels, m.layout, target)
}

// trap returns the error for a launch in which a thread trapped. It names the item that the thread was running.
func (m *megakernel) trap(s lower.Status, status []byte) error {
	if uint64(s.Kernel) >= uint64(len(m.members)) || m.members[s.Kernel].StatusBytes() == 0 {
		return diag.New(fmt.Sprintf("the status of a megakernel names kernel %d, which cannot trap", s.Kernel),
			"zero the status before the launch, and look for PTX that writes outside its buffers")
	}
	return &workqueue.Abort{Item: int(s.Item), Trap: m.members[s.Kernel].Trap(status)}
}
