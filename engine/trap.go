package engine

import (
	"cmp"
	"fmt"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine/internal/lower"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// TrapError is the first trap of a launch: a failed check, or a panic. The launch's other threads kept running,
// so the device's memory holds partial results. Package vyre undoes those writes, except that a scratch buffer
// loses its content instead.
type TrapError struct {
	Kernel string
	File   string
	Line   int
	// Reason is worded as by Go's runtime, as in "integer divide by zero".
	Reason string
	// Thread is the trapping thread's position in the grid, Block is its block's position in the grid, and
	// Local is the thread's position in that block.
	Thread, Block, Local [3]int

	fix string
}

func (e *TrapError) Error() string { return diag.WithFix(e.Explain()) }

// Explain returns what went wrong and where, and what to do about it.
func (e *TrapError) Explain() (problem, fix string) {
	message := fmt.Sprintf("%s, in thread %s of kernel %q (block %s, local %s)",
		e.Reason, triple(e.Thread), e.Kernel, triple(e.Block), triple(e.Local))
	return diag.At(e.File, e.Line, message, cmp.Or(e.fix, "correct the kernel or its arguments")).Explain()
}

func triple(v [3]int) string { return fmt.Sprintf("(%d, %d, %d)", v[0], v[1], v[2]) }

// StatusBytes returns the size of the status memory, or 0 if the program takes none. The lowered program
// reports a trap in that memory, and keeps the state of its grid barrier there.
func (p *Program) StatusBytes() int {
	if !p.specialized && p.needs&(devices.Traps|devices.GridSync) == 0 {
		return 0
	}
	return lower.StatusBytes
}

// CanTrap reports whether PTX that [Lower] returned has a path that reports a trap.
// If the optimiser has removed every check, the status need not be read back.
func CanTrap(lowered string) bool { return lower.HasTrapPath(lowered) }

// Trap reads the status memory after a launch. It returns nil if no thread
// trapped, which leaves the memory zero, and a [*TrapError] if one did.
func (p *Program) Trap(status []byte) error {
	if len(status) < p.StatusBytes() {
		return diag.New(fmt.Sprintf("the status of kernel %q has %d bytes, not %d", p.name, len(status), p.StatusBytes()),
			"read StatusBytes bytes back from the device")
	}
	if p.StatusBytes() == 0 {
		return nil
	}
	s := lower.ReadStatus(status)
	if s.Trap == 0 {
		return nil
	}
	if p.fused != nil {
		return p.fused.trap(s, status)
	}
	if uint64(s.Trap) > uint64(len(p.kernel.Traps)) {
		return diag.New(fmt.Sprintf("the status of kernel %q names trap %d, which it does not have", p.name, s.Trap),
			"zero the status before the launch, and look for PTX that writes outside its buffers")
	}
	trap := p.kernel.Traps[s.Trap-1]
	err := &TrapError{Kernel: p.name, File: trap.At.File, Line: trap.At.Line, Block: s.Block, Local: s.Local}
	err.Reason, err.fix = trap.Explain(s.Value, s.Limit)
	for axis := range err.Thread {
		err.Thread[axis] = s.Block[axis]*s.BlockDim[axis] + s.Local[axis]
	}
	return err
}
