package ssa

import (
	"cmp"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// longestBlock limits the length of a basic block, and so the time between chances to stop a kernel.
const longestBlock = 2048

// node is a basic block of the program before it has values.
type node struct {
	from, to int // its instructions
	// A node with two successors branches on its last instruction or, if tests is not 0, on whether the
	// selector equals tests. A nil successor ends the thread.
	succs, preds []*node
	sets, tests  int // the selector value that it sets or tests, or 0; see makeReducible

	enter, leave int   // depth-first numbers
	header       *node // of the innermost loop around it, itself excepted
	isHeader     bool
	unplaced     int // forward edges from nodes that are not yet in order
	ready        []*node
	position     int
	loopEnd      int
}

func (n *node) isAncestorOf(m *node) bool { return n.enter <= m.enter && m.leave <= n.leave }

func (n *node) retarget(from, to *node) {
	for i, s := range n.succs {
		if s == from {
			n.succs[i] = to
		}
	}
}

// flowGraph returns the program's nodes in running order.
func (f *Func) flowGraph() []*node {
	dispatch := &node{succs: []*node{splitIntoNodes(f.Program)}}
	entry := &node{sets: 1, succs: []*node{dispatch}}
	for selector, tidy := 1, false; ; {
		nodes := number(entry)
		irreducible := f.findLoops(nodes)
		switch {
		case !f.spend(len(nodes)):
			return nil
		case irreducible != nil:
			selector++
			makeReducible(irreducible, dispatch, selector)
		case !tidy:
			tidy = true
			for _, n := range nodes {
				giveOneEntryAndOneBackEdge(n)
			}
		default:
			return inOrder(nodes)
		}
	}
}

func splitIntoNodes(p *isa.Program) *node {
	instrs := p.Instrs
	starts := make([]*node, len(instrs)+1)
	start := func(at int) {
		if starts[at] == nil {
			starts[at] = &node{from: at}
		}
	}
	for i, in := range instrs {
		if i%longestBlock == 0 {
			start(i)
		}
		if in.Op == isa.Branch {
			start(int(in.Target))
		}
		if in.Op == isa.Branch || in.Op.Ends() {
			start(i + 1)
		}
	}
	// A jump to an Exit ends the thread at once, so that the thread does not hold up a barrier.
	at := func(i int) *node {
		i = p.AfterJumps(i)
		if instrs[i].Op == isa.Exit {
			return nil
		}
		return starts[i]
	}
	var n *node
	for i, in := range instrs {
		n = cmp.Or(starts[i], n)
		if starts[i+1] == nil {
			continue
		}
		n.to = i + 1
		switch {
		case in.Op.Ends():
			n.succs = []*node{nil}
		case in.Op != isa.Branch:
			n.succs = []*node{at(i + 1)}
		case in.Src[0] == isa.NoReg:
			n.succs = []*node{at(int(in.Target))}
		default:
			n.succs = slices.Compact([]*node{at(int(in.Target)), at(i + 1)})
		}
	}
	return starts[0]
}

// number returns the reachable nodes in depth-first order, with their preds.
func number(entry *node) []*node {
	var nodes []*node
	seen, clock := map[*node]bool{}, 0
	var visit func(*node)
	visit = func(n *node) {
		seen[n] = true
		nodes = append(nodes, n)
		n.preds = nil
		n.header = nil
		n.isHeader = false
		n.enter = clock
		clock++
		for _, s := range n.succs {
			if s == nil {
				continue
			}
			if !seen[s] {
				visit(s)
			}
			s.preds = append(s.preds, n)
		}
		n.leave = clock
	}
	visit(entry)
	return nodes
}

// findLoops gives each node its header, inner loops first. If some loop can
// be entered other than through its header, it returns that header.
func (f *Func) findLoops(nodes []*node) (irreducible *node) {
	for _, h := range slices.Backward(nodes) {
		var work []*node
		for _, p := range h.preds {
			if h.isAncestorOf(p) {
				h.isHeader = true
				work = append(work, p)
			}
		}
		for len(work) > 0 {
			n := work[len(work)-1]
			work = work[:len(work)-1]
			for n.header != nil && f.spend(1) {
				n = n.header
			}
			if n == h || f.budget < 0 {
				continue
			}
			if !h.isAncestorOf(n) {
				return h
			}
			n.header = h
			work = append(work, n.preds...)
		}
	}
	return nil
}

// makeReducible removes a loop that has several entries. Each back edge to h is redirected to set the
// selector register and jump to the top of the kernel, where a test of the selector leads back to h. The top
// dominates every node, so the new loop has one entry.
func makeReducible(h, dispatch *node, selector int) {
	detour := &node{from: h.from, to: h.from, sets: selector, succs: []*node{dispatch}}
	for _, p := range h.preds {
		if h.isAncestorOf(p) {
			p.retarget(h, detour)
		}
	}
	dispatch.succs = []*node{{tests: selector, succs: []*node{h, dispatch.succs[0]}}}
}

func giveOneEntryAndOneBackEdge(h *node) {
	if !h.isHeader {
		return
	}
	for _, inside := range []bool{false, true} {
		preds := slices.DeleteFunc(slices.Clone(h.preds), func(p *node) bool { return h.isAncestorOf(p) != inside })
		// The back edge must leave the loop's last node, and a node of an inner loop cannot be that.
		nested := inside && preds[0] != h && (preds[0].header != h || preds[0].isHeader)
		if len(preds) == 1 && !nested {
			continue
		}
		funnel := &node{from: h.from, to: h.from, succs: []*node{h}}
		for _, p := range preds {
			p.retarget(h, funnel)
		}
	}
}

// inOrder sorts nodes topologically, keeping each loop together and otherwise
// following the text.
func inOrder(nodes []*node) []*node {
	for _, n := range nodes {
		n.unplaced = len(n.preds)
		if n.isHeader {
			n.unplaced--
		}
	}
	outermost := &node{ready: nodes[:1:1]}
	var order []*node
	var drain func(*node)
	drain = func(loop *node) {
		for len(loop.ready) > 0 {
			n := loop.ready[len(loop.ready)-1]
			loop.ready = loop.ready[:len(loop.ready)-1]
			n.position = len(order)
			order = append(order, n)
			for _, s := range n.succs {
				if s == nil {
					continue
				}
				s.unplaced--
				if s.unplaced == 0 {
					queue := cmp.Or(s.header, outermost)
					i, _ := slices.BinarySearchFunc(queue.ready, s, func(a, b *node) int { return b.from - a.from })
					queue.ready = slices.Insert(queue.ready, i, s)
				}
			}
			if n.isHeader {
				drain(n)
				n.loopEnd = len(order) - 1
			}
		}
	}
	drain(outermost)
	return order
}
