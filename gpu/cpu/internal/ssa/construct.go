package ssa

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// constructor builds the SSA form. It translates the flow graph one node at a time, in running order, and
// tracks the value of each register. It drops the branches whose conditions are constant.
type constructor struct {
	builder
	selector isa.Reg // an extra register, for makeReducible
	// assigned lists, for each register, the positions of the nodes that set it.
	assigned    [][]int
	current     []map[isa.Reg]*Value // by block
	edges       map[*node][]edge     // into nodes that have no block yet
	headers     map[*node]*Block
	loops       map[*Block]*loopState
	loop        *loopState
	effects     bool
	hasMatrices bool
	// wideLoad is the latest load of 16 bytes, and latchIsLoaded means that no SetLatch has followed it.
	wideLoad      *Value
	latchIsLoaded bool
	// reversed maps each reversal of bits to its operand.
	reversed map[*Value]*Value
}

type edge struct {
	from *Block
	succ int
}

// loopState is a loop under construction, with the state that is needed to complete its header's phis.
type loopState struct {
	*Loop
	outer  *loopState
	header *node
	regs   []isa.Reg // of the header's phis
}

func (f *Func) construct() {
	nodes := f.flowGraph()
	c := &constructor{builder: builder{f: f}, hasMatrices: f.needsWholeWarps(), selector: isa.Reg(len(f.Program.Regs)),
		assigned: make([][]int, len(f.Program.Regs)+1),
		edges:    map[*node][]edge{}, headers: map[*node]*Block{}, loops: map[*Block]*loopState{}, reversed: map[*Value]*Value{}}
	for _, n := range nodes {
		if n.sets != 0 {
			c.assigned[c.selector] = append(c.assigned[c.selector], n.position)
		}
		for _, in := range f.Program.Instrs[n.from:n.to] {
			c.assigned[in.Dst] = append(c.assigned[in.Dst], n.position)
		}
	}
	for i, n := range nodes {
		if f.spend(0) && (i == 0 || len(c.edges[n]) > 0) {
			c.enter(n)
			c.translateNode(n)
		}
		for c.loop != nil && c.loop.header.loopEnd == n.position {
			c.loop.Last = len(f.Blocks) - 1
			c.loop = c.loop.outer
		}
	}
}

func (c *constructor) innermost() *Loop {
	if c.loop == nil {
		return nil
	}
	return c.loop.Loop
}

func (c *constructor) newBlock(edges []edge) {
	b := &Block{Index: len(c.f.Blocks), Loop: c.innermost()}
	for _, e := range edges {
		e.from.Succs[e.succ] = b
		b.Preds = append(b.Preds, e.from)
	}
	c.f.Blocks = append(c.f.Blocks, b)
	c.current = append(c.current, map[isa.Reg]*Value{})
	c.startBlock(b)
	c.effects = false
}

func (c *constructor) enter(n *node) {
	edges := c.edges[n]
	if n.isHeader {
		if edges[0].from.Loop != c.innermost() {
			// Values leave the loop before this one through phis of their own.
			c.newBlock(edges)
			c.block.Succs = []*Block{nil}
			edges = []edge{{c.block, 0}}
		}
		const stillOpen = 1 << 30
		c.loop = &loopState{Loop: &Loop{Parent: c.innermost(), First: len(c.f.Blocks), Last: stillOpen}, outer: c.loop, header: n}
		c.newBlock(edges)
		c.headers[n] = c.block
		c.loops[c.block] = c.loop
		return
	}
	if len(edges) == 1 && edges[0].from == c.block && len(c.block.Succs) == 1 &&
		c.block.Loop == c.innermost() && len(c.block.Values) < longestBlock {
		return // it only continues the block before it
	}
	c.newBlock(edges)
}

// splitBlock starts a new block. Every thread then finishes the earlier instructions before any runs a later
// one.
func (c *constructor) splitBlock() {
	c.block.Succs = []*Block{nil}
	c.newBlock([]edge{{c.block, 0}})
}

// call starts a block with an instruction that generated code cannot do.
func (c *constructor) call(index int, kind Kind, args []*Value) *Value {
	for i, arg := range args {
		if arg.Op != Const {
			args[i] = c.emit(&Value{Op: Spread, Kind: arg.Kind}, arg)
		}
	}
	c.splitBlock()
	c.block.Call = c.f.newValue(&Value{Op: Call, Kind: kind, Instr: index, Args: args, Block: c.block})
	return c.block.Call
}

// longestWithMatrices limits the values in a block of a kernel that has matrix instructions. A matrix product
// is hundreds of machine instructions, and the processor stalls on fetching a long sequence of them. If
// blocks are short, each warp after the first finds the code already decoded.
const longestWithMatrices = 400

func (c *constructor) translateNode(n *node) {
	for i := n.from; i < n.to; i++ {
		in := &c.f.Program.Instrs[i]
		if in.Op == isa.Branch || in.Op == isa.Exit {
			continue
		}
		if c.hasMatrices && len(c.block.Values) > longestWithMatrices && in.Line != c.f.Program.Instrs[i-1].Line {
			known := c.known
			c.splitBlock()
			c.known = known // products share their converted operands
		}
		v := c.translate(i, in)
		if in.Dst != isa.NoReg {
			c.current[c.block.Index][in.Dst] = v
			c.f.translations[i] = translation{v, c.block}
		}
	}
	if n.sets != 0 {
		c.current[c.block.Index][c.selector] = c.constant(Word, int64(n.sets))
	}
	c.block.lastInstr = len(c.f.Program.Instrs) - 1
	if n.to > n.from {
		c.block.lastInstr = n.to - 1
	}
	succs := slices.Clone(n.succs)
	if len(succs) == 2 {
		cond := c.condition(n)
		if n.tests == 0 {
			c.f.translations[n.to-1] = translation{cond, c.block}
		}
		switch {
		case cond.isConst(0):
			succs = succs[1:]
		case cond.Op == Const:
			succs = succs[:1]
		default:
			c.block.Cond = cond
		}
	}
	c.block.Succs = make([]*Block, len(succs))
	for i, s := range succs {
		if header := c.headers[s]; header != nil {
			c.closeLoop(header, i)
		} else if s != nil {
			c.edges[s] = append(c.edges[s], edge{c.block, i})
		}
	}
}

func (c *constructor) condition(n *node) *Value {
	if n.tests != 0 {
		return c.compare(c.lookup(c.block, c.selector), arith.Equal, c.constant(Word, int64(n.tests)), asUnsigned)
	}
	branch := &c.f.Program.Instrs[n.to-1]
	if branch.Negated {
		return c.not(c.read(branch.Src[0]))
	}
	return c.read(branch.Src[0])
}

func (c *constructor) closeLoop(header *Block, succ int) {
	c.block.Succs[succ] = header
	header.Preds = append(header.Preds, c.block)
	for i, r := range c.loops[header].regs {
		header.Phis[i].Args = append(header.Phis[i].Args, c.lookup(c.block, r))
	}
}

func kindOf(width int) Kind {
	switch width {
	case 1:
		return Pred
	case 64:
		return Long
	}
	return Word
}

func (c *constructor) kindOfReg(r isa.Reg) Kind {
	if r == c.selector {
		return Word
	}
	return kindOf(int(c.f.Program.Regs[r].Width))
}

// lookup returns a register's value after the instructions of b that have been translated so far.
func (c *constructor) lookup(b *Block, r isa.Reg) *Value {
	v := c.current[b.Index][r]
	if v == nil {
		v = c.onEntry(b, r)
		c.current[b.Index][r] = v
	}
	return v
}

func (c *constructor) onEntry(b *Block, r isa.Reg) *Value {
	const costOfMemo = 4
	if len(b.Preds) == 0 || !c.f.spend(costOfMemo*len(b.Preds)) {
		return c.constant(c.kindOfReg(r), 0)
	}
	phi := func(args ...*Value) *Value {
		v := c.f.newValue(&Value{Op: Phi, Kind: c.kindOfReg(r), Args: args, Block: b})
		b.Phis = append(b.Phis, v)
		return v
	}
	if b.isHeader() {
		before, loop := c.lookup(b.Preds[0], r), c.loops[b]
		if !c.assignedIn(loop.header, r) {
			return before
		}
		v := phi(before)
		loop.regs = append(loop.regs, r)
		if len(b.Preds) == 2 {
			c.current[b.Index][r] = v
			v.Args = append(v.Args, c.lookup(b.Preds[1], r))
		}
		return v
	}
	args := make([]*Value, len(b.Preds))
	for i, p := range b.Preds {
		args[i] = c.lookup(p, r)
	}
	if !crossesLoopExit(args[0], b) && !slices.ContainsFunc(args, func(v *Value) bool { return v != args[0] }) {
		return args[0]
	}
	return phi(args...)
}

// crossesLoopExit reports whether b is outside the loop that computes v. If so, b can read v only through a
// phi.
func crossesLoopExit(v *Value, b *Block) bool {
	return v.Block != nil && v.Block.Loop != nil && !v.Block.Loop.Contains(b)
}

func (b *Block) isHeader() bool { return b.Loop != nil && b.Loop.First == b.Index }

func (c *constructor) assignedIn(header *node, r isa.Reg) bool {
	i, _ := slices.BinarySearch(c.assigned[r], header.position)
	return i < len(c.assigned[r]) && c.assigned[r][i] <= header.loopEnd
}
