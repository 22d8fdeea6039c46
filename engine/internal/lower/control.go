package lower

import (
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/optimize"
	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// list writes nodes, and reports whether control can reach their end.
func (l *lowering) list(list []*tree.Node) (reachesEnd bool) {
	l.findPacks(list)
	for _, n := range list {
		if n.Op != tree.Check && (!n.Op.IsPure() || n.Op == tree.Div || n.Op == tree.Rem) {
			l.flushChecks()
		}
		if !isFoldedIntoUse(n) {
			l.node(n)
		}
		if n.IsTerminator() {
			return false
		}
	}
	l.flushChecks()
	return true
}

func (l *lowering) node(n *tree.Node) {
	switch n.Op {
	case tree.Var:
		l.operands[n.ID] = l.compute(n.Type, "mov."+bitsSuffix(n.Type), l.operand(n, 0))
	case tree.Get:
		l.operands[n.ID] = l.operand(n, 0)
		if l.needsCopy(n) {
			l.operands[n.ID] = l.compute(n.Type, "mov."+bitsSuffix(n.Type), l.operand(n, 0))
		}
	case tree.Set:
		l.emit("mov."+bitsSuffix(n.Args[0].Type), l.operand(n, 0), l.operand(n, 1))
	case tree.Load, tree.Store:
		l.access(n)
	case tree.If:
		l.branch(n)
	case tree.Block:
		l.exits[n] = &label{}
		l.list(n.Body)
		l.place(l.exits[n])
	case tree.Loop:
		l.loop(n)
	case tree.Break, tree.Return:
		l.jump(l.destination(n))
	case tree.Check:
		l.check(n)
	case tree.Barrier:
		if l.virtual != nil {
			l.virtual.sync()
		} else {
			l.barrier()
		}
	case tree.GridBarrier:
		l.gridBarrier()
	case tree.Result:
		l.operands[n.ID] = l.info(n.Args[0]).results[n.Imm]
	case tree.MatrixLoad, tree.MatrixMultiply:
		l.operands[n.ID] = l.matrix(n)
	case tree.Print:
		l.print(n)
	case tree.CollectiveOp:
		l.collective(n)
	default:
		switch {
		case n.Op.IsAtomic():
			l.operands[n.ID] = l.atomic(n)
		case n.Op.IsWarp():
			l.operands[n.ID] = l.warp(n)
		case l.isGlobalPosition(n):
			l.operands[n.ID] = l.globalPosition(n)
		case l.target.hasKnownBlock() && widensIndex(n):
			l.operands[n.ID] = l.widenedOffset(n)
		default:
			l.operands[n.ID] = l.arithmetic(n)
		}
	}
}

// operand returns the register or the immediate that holds an argument of n.
func (l *lowering) operand(n *tree.Node, i int) string {
	switch arg := n.Args[i]; {
	case isFoldedIntoUse(arg):
		return l.arithmetic(arg)
	case arg.Op != tree.Const:
		return l.operands[arg.ID]
	case arg.Type == tree.Bool:
		return l.inRegister(tree.Bool, immediate(tree.Bool, arg.Imm))
	default:
		return immediate(arg.Type, arg.Imm)
	}
}

// guard returns the condition of n as an instruction's guard.
func (l *lowering) guard(n *tree.Node) string {
	if condition := n.Args[0]; condition.Op == tree.Not {
		return negate(l.operand(condition, 0))
	}
	return l.operand(n, 0)
}

func negate(guard string) string {
	if plain, negated := strings.CutPrefix(guard, "!"); negated {
		return plain
	}
	return "!" + guard
}

// destination returns where a jump goes, or nil if n is not one.
func (l *lowering) destination(n *tree.Node) *label {
	switch n.Op {
	case tree.Break:
		return l.exits[n.Target]
	case tree.Return:
		return &l.end
	default:
		return nil
	}
}

func (l *lowering) branch(n *tree.Node) {
	taken := l.guard(n)
	if n.Imm == optimize.Unlikely {
		l.unlikely = append(l.unlikely, unlikelyPath{&label{}, n.Body})
		l.jumpIf(taken, l.unlikely[len(l.unlikely)-1].start)
		return
	}
	if len(n.Body) > 0 && l.destination(n.Body[0]) != nil {
		l.jumpIf(taken, l.destination(n.Body[0]))
		l.list(n.Tail)
		return
	}
	var otherwise, after label
	l.jumpIf(negate(taken), &otherwise)
	if l.list(n.Body) && len(n.Tail) > 0 {
		l.jump(&after)
	}
	l.place(&otherwise)
	l.list(n.Tail)
	l.place(&after)
}

// unlikelyPath is the body of a branch that always ends in a trap. It is written after the kernel's body, to
// keep the usual path straight.
type unlikelyPath struct {
	start *label
	body  []*tree.Node
}

func (l *lowering) unlikelyPaths() {
	l.inTrapPath = true
	for _, path := range l.unlikely {
		l.place(path.start)
		l.list(path.body)
	}
	l.unlikely, l.inTrapPath = nil, false
}

// loop writes a Loop. If the body ends with a conditional break, that test also serves as the backward branch.
func (l *lowering) loop(n *tree.Node) {
	after := &label{}
	again := l.loopStart(n)
	l.exits[n] = after
	if n.Imm == optimize.KeepRolled {
		l.emit(`.pragma "nounroll"`)
	}
	if last := len(n.Body) - 1; last >= 0 && isConditionalBreak(n.Body[last], n) {
		l.list(n.Body[:last])
		l.jumpIf(negate(l.guard(n.Body[last])), again)
	} else if l.list(n.Body) {
		l.jump(again)
	}
	l.place(after)
}

// isConditionalBreak reports whether n is "if condition { break }" for the given loop.
func isConditionalBreak(n, loop *tree.Node) bool {
	return n.Op == tree.If && len(n.Tail) == 0 && len(n.Body) > 0 && n.Body[0].Target == loop
}
