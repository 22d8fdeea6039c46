package engine

import (
	"fmt"

	"github.com/zeebo/blake3"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Specialize returns the program as a GPU runs it with one block shape. Its results
// are the same, bit for bit, but it cannot be launched with any other block.
//
// Knowing the block lets the compiler drop bounds checks, and lets the driver use all
// the registers that such a block can have. The program also takes part in a chain of
// launches: it always has a status, and does nothing if an earlier launch has trapped.
func (p *Program) Specialize(block [3]int) (*Program, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if p.external != nil {
		return nil, diag.At(p.file, 0, fmt.Sprintf("kernel %q came as PTX, and cannot be compiled for a block", p.name), "launch it as it is")
	}
	if err := checkLaunchBlock(block); err != nil {
		return nil, err
	}
	if p.kernel != nil && p.kernel.BlockRequired && block != p.kernel.Block {
		return nil, diag.At(p.file, 0, fmt.Sprintf("kernel %q declares a block of %s, not %s", p.name, triple(p.kernel.Block), triple(block)), "use that block, or give none")
	}
	return &Program{
		name: p.name, file: p.file, entry: p.entry,
		fingerprint: blake3.Sum256(fmt.Appendf(nil, "vyre-specialized %s %v", p.fingerprint, block)),
		params:      p.params, sharedBytes: p.sharedBytes, needs: p.needs, repeatability: p.repeatability,
		block: block, specialized: true,
		kernel: p.kernel, fused: p.fused, source: p.source,
	}, nil
}

// specializedAs specializes p for the block of original. It returns p if original is not specialized.
func (p *Program) specializedAs(original *Program) (*Program, error) {
	if !original.specialized {
		return p, nil
	}
	return p.Specialize(original.block)
}

func checkLaunchBlock(block [3]int) error {
	const fix = "give each axis at least 1 thread, z at most 64, and the whole block at most 1024"
	for axis, threads := range block {
		if threads < 1 || threads > tree.MaxBlock[axis] {
			return diag.New(fmt.Sprintf("a block cannot have %d threads along %c", threads, "xyz"[axis]), fix)
		}
	}
	if threads := block[0] * block[1] * block[2]; threads > tree.MaxBlockThreads {
		return diag.New(fmt.Sprintf("a block cannot have %d threads", threads), fix)
	}
	return nil
}
