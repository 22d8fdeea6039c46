package engine

import (
	"fmt"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Overlap says how the slices of one launch can share memory.
type Overlap uint8

// The kinds of overlap. Each also allows the kinds before it.
const (
	// Disjoint means that a slice that the kernel writes shares no memory with another.
	Disjoint Overlap = iota
	// Identical means that any two slices are either disjoint or the very same range.
	Identical
	// Overlapping means that slices can share memory in any way.
	Overlapping
)

// Layout describes the alignment and overlap of a launch's slices. A program starts with the zero Layout, which
// gives the fastest code.
type Layout struct {
	// Unaligned means that a slice is aligned only as Go aligns its elements, and
	// not to 16 bytes.
	Unaligned bool
	Overlap   Overlap
}

// ForLayout returns a version of the program that is also correct for slices with the given layout. Each thread
// then reads and writes what it would in Go.
//
// It returns p itself for the zero Layout, and for external PTX. Any other result
// has a fingerprint of its own, and keeps its layout through [Program.Specialize],
// [Program.FastMath] and [Fuse].
func (p *Program) ForLayout(layout Layout) (*Program, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if layout.Overlap > Overlapping {
		return nil, diag.New(fmt.Sprintf("%d is not a kind of overlap", layout.Overlap), "pass Disjoint, Identical or Overlapping")
	}
	if layout == (Layout{}) || p.external != nil {
		return p, nil
	}
	if p.fused != nil {
		return p.mapMembers(func(member *Program) (*Program, error) { return member.ForLayout(layout) })
	}
	k := *p.kernel
	k.Unaligned = k.Unaligned || layout.Unaligned
	k.Overlap = max(k.Overlap, tree.Overlap(layout.Overlap))
	relaxed := fromTree(p.file, &k)
	relaxed.source = p.source
	return relaxed.specializedAs(p)
}
