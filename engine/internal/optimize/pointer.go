package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file does strength reduction. It finds the addresses of a counted loop that can be kept in pointers and
// advanced by each iteration, instead of being computed from their indices.

// maxPointers bounds the registers that a loop's pointers take.
const maxPointers = 12

// pointer is an address that changes by the same amount in each iteration. Its uses are the addresses at
// constant distances from it.
type pointer struct {
	// at is the address for the next iteration.
	at         *tree.Node
	increments []increment
	form       polynomial
	uses       []pointerUse
}

// increment is what an iteration adds to one of an address's indices.
type increment struct {
	elements *tree.Node
	stride   uint64
}

// pointerUse is an address of the input, and its distance from the pointer.
type pointerUse struct {
	address *tree.Node
	bytes   uint64
}

func accessesMemory(n *tree.Node) bool {
	return n.Op == tree.Load || n.Op == tree.Store || n.Op.IsAtomic()
}

func (c *countedLoop) findPointers() (pointers []*pointer) {
	seen := map[*tree.Node]bool{}
	for n := range tree.Walk(c.loop.rest) {
		if !accessesMemory(n) || seen[n.Args[0]] || !c.inside[n.Args[0]] {
			continue
		}
		address := n.Args[0]
		seen[address] = true
		if c.invariant(address) == nil {
			pointers = c.addUse(pointers, address)
		}
	}
	return pointers
}

func (c *countedLoop) addUse(pointers []*pointer, address *tree.Node) []*pointer {
	form := c.expand(address)
	for _, p := range pointers {
		if rest, bytes := form.minus(p.form).split(); len(rest) == 0 {
			p.uses = append(p.uses, pointerUse{address, bytes})
			return pointers
		}
	}
	if len(pointers) == maxPointers {
		return pointers
	}
	before := len(c.conditions)
	first, increments := c.addressRecurrence(address, maxBoundDepth)
	if first == nil || isConstant(c.all(c.conditions[before:]...), 0) {
		c.conditions = c.conditions[:before]
		return pointers
	}
	return append(pointers, &pointer{first, increments, form, []pointerUse{{address, 0}}})
}

// addressRecurrence returns the value of an address in the first iteration, and what each iteration adds to it.
// first is nil if the address does not change linearly.
func (c *countedLoop) addressRecurrence(address *tree.Node, depth int) (first *tree.Node, increments []increment) {
	if fixed := c.invariant(address); fixed != nil {
		return fixed, nil
	}
	if address.Op != tree.Offset || depth == 0 {
		return nil, nil
	}
	base, increments := c.addressRecurrence(address.Args[0], depth-1)
	index := c.wideRecurrence(address.Args[1])
	if base == nil || index == nil {
		return nil, nil
	}
	if index.step != nil {
		c.requireExact(index)
		perTick := c.convert(c.requireNarrowStep(index.step), tree.I64)
		increments = append(slices.Clip(increments), increment{c.compute(tree.Mul, tree.I64, perTick, c.convert(c.advance, tree.I64)), address.Imm})
	}
	return c.offset(base, index.first, address.Imm), increments
}

// advanced returns a pointer's address one iteration later.
func (s *simplifier) advanced(p *pointer, at *tree.Node) *tree.Node {
	for _, m := range p.increments {
		at = s.offset(at, m.elements, m.stride)
	}
	return at
}

func (s *simplifier) displaced(address *tree.Node, bytes uint64) *tree.Node {
	return s.offset(address, s.constant(tree.I64, bytes), 1)
}
