package lower

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// plan holds the results of analysing an optimised kernel, before any of it is written as PTX.
type plan struct {
	nodes []nodeInfo // by Node.ID
	// order lists the nodes, each before the nodes nested in it.
	order []*tree.Node
	// These say how the kernel's threads share memory.
	regions  *regions
	ordering ordering
	// fullWarps is filled by isFullWarp.
	fullWarps map[*tree.Node]bool
	// divisions holds the last 64-bit division that was written for each pair of operands.
	divisions map[[2]*tree.Node]division
}

// nodeInfo is what a plan knows about one node.
type nodeInfo struct {
	// sets holds the assignments to a variable, in order.
	sets []*tree.Node
	// first is the node's index in plan.order, and last is the index of the last node nested in it.
	first, last int
	// parent is the node that this one is nested in, and loop is the innermost loop around it.
	parent, loop *tree.Node
	// liveUntil is the last index in plan.order at which the node's value is needed.
	liveUntil int
	// pack is the wide access that a Load or a Store is part of, in address order.
	pack []*tree.Node
	// trailingZeros counts the low bits of the value that are always 0. It is valid once hasTrailingZeros is
	// set.
	trailingZeros    int
	hasTrailingZeros bool
	// word is set for a Load of less than 32 bits that was loaded with its neighbours. It is the register that holds
	// them all.
	word string
	// results holds the registers of a matrix operation.
	results []string
	// polls says when a loop looks for a trap in another thread.
	polls polling
}

func newPlan(k *tree.Kernel) *plan {
	p := &plan{nodes: make([]nodeInfo, k.Nodes), divisions: map[[2]*tree.Node]division{}}
	p.number(k.Body, nil, nil)
	p.measureLifetimes()
	p.regions = findRegions(k, p.order)
	p.ordering = p.findOrdering(k)
	p.findPolls()
	return p
}

func (p *plan) info(n *tree.Node) *nodeInfo { return &p.nodes[n.ID] }

// number appends a list to plan.order, and records where each of its nodes is.
func (p *plan) number(list []*tree.Node, parent, loop *tree.Node) {
	for _, n := range list {
		info := p.info(n)
		info.first = len(p.order)
		info.parent = parent
		info.loop = loop
		p.order = append(p.order, n)
		inner := loop
		switch n.Op {
		case tree.Loop:
			inner = n
		case tree.Set:
			variable := p.info(n.Args[0])
			variable.sets = append(variable.sets, n)
		}
		p.number(n.Body, n, inner)
		p.number(n.Tail, n, inner)
		info.last = len(p.order) - 1
	}
}

// sharesRegister reports whether n is its argument's bits under another type.
func sharesRegister(n *tree.Node) bool {
	return n.Op == tree.Convert && n.Type.IsInteger() && n.Args[0].Type.IsInteger() &&
		n.Type.Size() >= 4 && classOf(n.Type) == classOf(n.Args[0].Type)
}

// isFoldedIntoUse reports whether n needs no instruction of its own. An address can include a constant displacement,
// and a guard can include a negation.
func isFoldedIntoUse(n *tree.Node) bool {
	base, bytes := n.Displacement()
	isDisplacement := base != n && bytes == int64(int32(bytes))
	isNegation := n.Op == tree.Not && n.Type == tree.Bool
	return isDisplacement || isNegation
}

func (p *plan) measureLifetimes() {
	for _, n := range slices.Backward(p.order) {
		info := p.info(n)
		until := info.first
		if sharesRegister(n) || isFoldedIntoUse(n) {
			until = max(until, info.liveUntil)
		}
		for _, arg := range n.Args {
			arg := p.info(arg)
			arg.liveUntil = max(arg.liveUntil, until)
			// A value from outside a loop is needed again on each iteration.
			for loop := info.loop; loop != nil && p.info(loop).first > arg.first; loop = p.info(loop).loop {
				arg.liveUntil = max(arg.liveUntil, p.info(loop).last+1)
			}
		}
	}
}

// needsCopy reports whether the variable that get reads can change while the
// value read is still needed.
func (p *plan) needsCopy(get *tree.Node) bool {
	info, sets := p.info(get), p.info(get.Args[0]).sets
	next, _ := slices.BinarySearchFunc(sets, info.first, func(set *tree.Node, at int) int { return p.info(set).first - at })
	return next < len(sets) && p.info(sets[next]).first < info.liveUntil
}
