package lower

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file decides which atomics need fences to be sequentially consistent.
//
// An atomic synchronises if a thread can learn something through it. A relaxed atomic does not, by definition. Nor
// does a reduction: an update of a cell whose atomics are all the same commutative operation, with no result used.
//
// An access is ordered if its order against another thread's access can affect results. Three kinds are not: a read
// of memory that the kernel never writes, a reduction in a region that has no plain access, and a store to a slot
// that the thread owns because it took a ticket from a counter.
//
// A missing fence can be observed only if an ordered access comes before a synchronising atomic, in one thread or by
// way of barriers. Call such an access early. The synchronising atomics are early themselves. There are three cases.
//
// If the early accesses are all atomics on one address, no fence is needed, since the hardware keeps the accesses of
// one address in one order. If that holds only of the early accesses to buffers, anything else concerns shared
// memory, and block-wide fences are enough. Otherwise each synchronising atomic on a buffer needs a device-wide
// fence.

// fenceScope is the set of threads that a kernel's atomics have to order memory for.
type fenceScope uint8

const (
	noFences fenceScope = iota
	blockFences
	deviceFences
)

// ordering is what a kernel's atomics need.
type ordering struct {
	scope fenceScope
	// used holds the values that some effect depends on, by Node.ID.
	used                      []bool
	isReduction, synchronises map[*tree.Node]bool
	// firstAtomic is an atomic that no ordered access can come before, or nil.
	firstAtomic *tree.Node
}

// cell is memory that atomics act on: one address, or else a whole region.
type cell struct {
	region int
	offset int64
}

// orderer holds the working state of findOrdering.
type orderer struct {
	*plan
	ordering
	// accesses holds the accesses to memory that the kernel writes and threads share.
	accesses []*tree.Node
	// plain holds the loads and stores of each region, and atomics the atomics of each cell.
	plain   map[int][]*tree.Node
	atomics map[cell][]*tree.Node
	cells   map[*tree.Node]cell
}

func (p *plan) findOrdering(k *tree.Kernel) ordering {
	o := &orderer{plan: p, plain: map[int][]*tree.Node{}, atomics: map[cell][]*tree.Node{}, cells: map[*tree.Node]cell{}}
	o.ordering = ordering{used: k.Used(), isReduction: map[*tree.Node]bool{}, synchronises: map[*tree.Node]bool{}}
	o.findAccesses()
	for _, atomics := range o.atomics {
		isReduction := o.areReductions(atomics)
		for _, n := range atomics {
			o.isReduction[n] = isReduction
			if !isReduction && n.Imm != tree.Relaxed {
				o.synchronises[n] = true
			}
		}
	}
	if len(o.synchronises) > 0 {
		o.findScope()
	}
	return o.ordering
}

// findAccesses gives each atomic its cell. The cells of a region are single addresses
// only if all of its atomics are at constant offsets into one buffer or variable.
func (o *orderer) findAccesses() {
	byRegion := map[int][]*tree.Node{}
	for _, n := range o.order {
		isAccess := n.Op == tree.Load || n.Op == tree.MatrixLoad || n.Op == tree.Store || n.Op.IsAtomic()
		if !isAccess || n.Args[0].Type == tree.Local || o.regions.readOnly(n.Args[0]) {
			continue
		}
		o.accesses = append(o.accesses, n)
		region := o.regions.of(n.Args[0])
		if n.Op.IsAtomic() {
			byRegion[region] = append(byRegion[region], n)
		} else {
			o.plain[region] = append(o.plain[region], n)
		}
	}
	for region, atomics := range byRegion {
		start, _ := atomics[0].Args[0].Displacement()
		separate := start.Op.IsLeaf() && every(atomics, func(n *tree.Node) bool { return accessGroupOf(n).base == start })
		for _, n := range atomics {
			c := cell{region: region}
			if separate {
				c.offset = displacement(n)
			}
			o.cells[n] = c
			o.atomics[c] = append(o.atomics[c], n)
		}
	}
}

func every(nodes []*tree.Node, holds func(*tree.Node) bool) bool {
	return !slices.ContainsFunc(nodes, func(n *tree.Node) bool { return !holds(n) })
}

func (o *orderer) areReductions(atomics []*tree.Node) bool {
	return every(atomics, func(n *tree.Node) bool { return n.Op == atomics[0].Op && n.Op.IsUpdate() && !o.used[n.ID] })
}

// findScope collects the early accesses, and chooses among the three cases at the top of this file.
func (o *orderer) findScope() {
	lastEarly, viaBarrier := o.lastEarlyIndex()
	slots := o.slotRegions()
	var early, earlyGlobal []*tree.Node
	for _, n := range o.accesses {
		region := o.regions.of(n.Args[0])
		isUnordered := slots[region] || (o.isReduction[n] && len(o.plain[region]) == 0)
		if o.info(n).first > lastEarly || isUnordered {
			continue
		}
		early = append(early, n)
		if n.Args[0].Type == tree.Global {
			earlyGlobal = append(earlyGlobal, n)
		}
	}
	linkedInBlock := viaBarrier || slices.ContainsFunc(early, func(n *tree.Node) bool { return o.synchronises[n] && n.Args[0].Type == tree.Shared })
	switch {
	case slices.ContainsFunc(o.order, func(n *tree.Node) bool { return n.Op == tree.CollectiveOp }):
		o.scope = deviceFences // the device may read and write a collective's buffers in any way
		return
	case o.oneAddress(early, viaBarrier):
		o.scope = noFences
	case o.oneAddress(earlyGlobal, linkedInBlock):
		o.scope = blockFences
	default:
		o.scope = deviceFences
	}
	if first := early[0]; o.info(first).loop == nil && lastEarly < len(o.order) {
		o.firstAtomic = first
	}
}

// lastEarlyIndex returns the last index in plan.order whose access can come before a synchronising atomic.
// viaBarrier means that a barrier can order another thread's access before that atomic.
func (o *orderer) lastEarlyIndex() (lastEarly int, viaBarrier bool) {
	for n := range o.synchronises {
		lastEarly = max(lastEarly, o.lastBefore(n))
	}
	for _, n := range o.order[:lastEarly+1] {
		if !isBarrier(n) {
			continue
		}
		// A barrier in a branch or a loop can meet a thread that is at a later barrier, so every access counts
		// as early.
		if o.info(n).parent != nil {
			return len(o.order), true
		}
		viaBarrier = true
	}
	return lastEarly, viaBarrier
}

func isBarrier(n *tree.Node) bool {
	return n.Op == tree.Barrier || n.Op == tree.WarpBarrier || n.Op == tree.GridBarrier
}

// lastBefore returns the last index in plan.order that a thread can have run by the time it reaches n. Inside a
// loop, that is the end of the outermost loop.
func (p *plan) lastBefore(n *tree.Node) int {
	last := p.info(n).first
	for loop := p.info(n).loop; loop != nil; loop = p.info(loop).loop {
		last = p.info(loop).last
	}
	return last
}

// oneAddress reports whether the accesses are all atomics, and any happens-before chain through them stays at
// one address. Each thread may use a different address, unless linkedElsewhere is set. That means that
// something else, such as a barrier, can extend a chain to another thread.
func (o *orderer) oneAddress(accesses []*tree.Node, linkedElsewhere bool) bool {
	if len(accesses) == 0 {
		return true
	}
	base, offset := accesses[0].Args[0].Displacement()
	if !base.Op.IsLeaf() && (linkedElsewhere || o.info(base).loop != nil) {
		return false
	}
	return every(accesses, func(n *tree.Node) bool {
		return n.Op.IsAtomic() && accessGroupOf(n).base == base && displacement(n) == offset
	})
}

// slotRegions finds the regions that are only stored to, always at an index that is a ticket from one counter,
// as in out[atomic.AddUint32(&n[0], 1)-1] = x. No two threads store to one element, unless the counter wraps
// after 2³² tickets.
func (o *orderer) slotRegions() map[int]bool {
	const linkedElsewhere = true // so that all threads have to use the same counter
	isTicketCounter := map[cell]bool{}
	for c, atomics := range o.atomics {
		addsOne := func(n *tree.Node) bool {
			return n.Op == tree.AtomicAdd && n.Type.IsInteger() && n.Args[1].Op == tree.Const && n.Args[1].Imm == 1
		}
		isTicketCounter[c] = len(o.plain[c.region]) == 0 && every(atomics, addsOne) && o.oneAddress(atomics, linkedElsewhere)
	}
	slots := map[int]bool{}
	for region, accesses := range o.plain {
		first, ok := o.slotOf(accesses[0])
		slots[region] = ok && isTicketCounter[first.counter] && every(accesses, func(n *tree.Node) bool {
			other, ok := o.slotOf(n)
			return ok && other == first
		})
	}
	for c := range o.atomics {
		delete(slots, c.region)
	}
	return slots
}

// slotArray is an array that is indexed by the old values of a counter.
type slotArray struct {
	start   *tree.Node
	stride  uint64
	counter cell
}

func (o *orderer) slotOf(n *tree.Node) (array slotArray, ok bool) {
	element, field := n.Args[0].Displacement()
	if n.Op != tree.Store || element.Op != tree.Offset || !element.Args[0].Op.IsLeaf() || uint64(field) >= element.Imm {
		return slotArray{}, false
	}
	index := element.Args[1]
	for index.Op == tree.Convert && index.Type.IsInteger() && index.Type.Size() >= 4 {
		index = index.Args[0]
	}
	counter, isTicket := o.cells[index]
	// A shared counter gives the same tickets in every block.
	if !isTicket || index.Args[0].Type == tree.Shared && element.Type == tree.Global {
		return slotArray{}, false
	}
	return slotArray{element.Args[0], element.Imm, counter}, true
}
