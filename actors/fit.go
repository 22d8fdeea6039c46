package actors

import (
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/core"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/messages"
)

// Fit returns the grid and the block that a direct dispatch would have on the first
// device that can take it, or why none can. It sends no message.
func (t *Tree) Fit(shape messages.Shape, program *engine.Program) (grid, block [3]int, err error) {
	return core.Fit(shape, program, t.inner.Devices())
}

// KernelTimeout returns the time limit of a dispatch that gives none.
func (t *Tree) KernelTimeout() time.Duration { return t.kernelTimeout }
