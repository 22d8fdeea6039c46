package optimize

import (
	"maps"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// passOptions say what a run of the simplifier does beyond folding and proving.
type passOptions struct {
	// unroll unrolls loops of known length. promotable marks the local arrays that could move to registers, for
	// which longer loops are unrolled.
	unroll     bool
	promotable []bool
	// final marks the last run, which narrows arithmetic and reshapes loops. Less can be proved after that. It
	// relies on ranges, which the previous run found.
	final  bool
	ranges []valueRange
	// safeWidths gives some checks a block width up to which they cannot fail. They are found by runs that assume
	// that the block is no wider than assumedWidth.
	safeWidths   map[*tree.Node]uint64
	assumedWidth uint64
}

type passResult struct {
	kernel *tree.Kernel
	// ranges holds, by Node.ID, the values that each node and variable can take.
	ranges      []valueRange
	unrolledFor []bool // by index in Kernel.Storage: whether a loop was unrolled further for that array
	// keptChecks holds the input's checks that were kept.
	keptChecks map[*tree.Node]bool
	// earlyLoads holds the loads that were moved ahead of checks on purpose.
	earlyLoads map[*tree.Node]bool
}

// simplifier copies a kernel (the input) to a simpler one (the output), one node at a time. Changes to its
// scoped fields inside a branch or a loop are undone at the end of that branch or loop.
type simplifier struct {
	*passRunner
	passOptions
	out  passResult
	list []*tree.Node // being written

	mapped []*tree.Node // the output node for each input Node.ID
	exits  map[*tree.Node]*exit
	leaves map[expression]*tree.Node

	undo           undoLog
	available      scoped[expression, *tree.Node] // the expressions already computed
	current        scoped[*tree.Node, *tree.Node] // the value of each variable
	refined        scoped[*tree.Node, valueRange] // ranges narrowed by conditions
	upperBounds    scoped[*tree.Node, *upperBound]
	checkedIndices scoped[*tree.Node, bool] // see noteCheckedIndex
	choices        map[*tree.Node]choice
	// epochs holds a counter for each memory space, which rises whenever that memory may have changed. A loaded
	// value is reused only within one epoch.
	epochs      map[tree.Type]uint64
	assignments []assignment

	guesses   *guesses
	monotonic map[*tree.Node][]monotonicGuess
	copies    int // how many copies of the present code unrolling makes

	uniform     map[*tree.Node]bool
	polynomials map[*tree.Node]polynomial
	// substitutes holds the known values of some input nodes, in the copy being made. A Check that is among them
	// cannot fail.
	substitutes map[*tree.Node]*tree.Node
	// inRun is set while a straight run of checks is being copied.
	inRun bool
}

type assignment struct {
	variable *tree.Node
	values   valueRange
}

// exit is where the Breaks of an input Block or Loop go in the output. next is the same for a loop's Continues.
type exit struct {
	target *tree.Node
	breaks int
	next   *exit
}

// simplify runs the simplifier until no guess about a loop is refuted, and removes dead code from the result.
func (p *passRunner) simplify(k *tree.Kernel, options passOptions) passResult {
	guesses := &guesses{refuted: map[guess]bool{}}
	for round, nodeBudget := 0, p.nodeBudget; ; round++ {
		guesses.failed = false
		guesses.off = options.final || round == maxGuessRounds
		p.nodeBudget = nodeBudget
		s := newSimplifier(p, k, options, guesses)
		if options.final {
			s.narrowCoordinates()
		} else {
			s.relateCoordinates()
		}
		if options.assumedWidth > 0 {
			s.assume(s.blockWithin(options.assumedWidth), true)
		}
		s.copyList(k.Body)
		if !guesses.failed {
			s.out.kernel.Body = s.list
			prune(s.out.kernel)
			return s.out
		}
	}
}

func newSimplifier(p *passRunner, source *tree.Kernel, options passOptions, guesses *guesses) *simplifier {
	k := *source
	k.Nodes, k.Storage = 0, slices.Clone(k.Storage)
	s := &simplifier{
		passRunner:  p,
		passOptions: options,
		guesses:     guesses,
		copies:      1,
		out: passResult{
			kernel:      &k,
			ranges:      make([]valueRange, 0, source.Nodes),
			unrolledFor: make([]bool, len(k.Storage)),
			keptChecks:  map[*tree.Node]bool{},
			earlyLoads:  map[*tree.Node]bool{},
		},
		mapped:      make([]*tree.Node, source.Nodes),
		exits:       map[*tree.Node]*exit{},
		leaves:      map[expression]*tree.Node{},
		choices:     map[*tree.Node]choice{},
		epochs:      map[tree.Type]uint64{},
		monotonic:   map[*tree.Node][]monotonicGuess{},
		uniform:     map[*tree.Node]bool{},
		polynomials: map[*tree.Node]polynomial{},
		substitutes: map[*tree.Node]*tree.Node{},
	}
	s.available.attach(&s.undo)
	s.current.attach(&s.undo)
	s.refined.attach(&s.undo)
	s.checkedIndices.attach(&s.undo)
	s.upperBounds.attach(&s.undo)
	if k.GridBarrierState != nil {
		k.GridBarrierState = s.value(k.GridBarrierState)
	}
	return s
}

func (s *simplifier) node(op tree.Op, t tree.Type, imm uint64, args ...*tree.Node) *tree.Node {
	s.out.ranges = append(s.out.ranges, rangeOfType(t))
	return newNode(s.out.kernel, op, t, imm, args...)
}

func (s *simplifier) emit(op tree.Op, t tree.Type, imm uint64, args ...*tree.Node) *tree.Node {
	n := s.node(op, t, imm, args...)
	s.list = append(s.list, n)
	return n
}

// value returns the output node for a value of the input.
func (s *simplifier) value(n *tree.Node) *tree.Node {
	if n.Op.IsLeaf() {
		return s.constantIfKnown(s.leaf(n.Op, n.Type, n.Imm))
	}
	return s.constantIfKnown(s.mapped[n.ID])
}

func (s *simplifier) values(nodes []*tree.Node) []*tree.Node {
	values := make([]*tree.Node, len(nodes))
	for i, n := range nodes {
		values[i] = s.value(n)
	}
	return values
}

// copyList copies a list, and reports whether control can reach its end.
func (s *simplifier) copyList(list []*tree.Node) (reachesEnd bool) {
	for len(list) > 0 {
		s.steps++
		n := list[0]
		copied := 1
		continues := true
		switch {
		case n.Type != tree.Void:
			s.copyValue(n)
		case n.Op == tree.Check && s.final && s.forGPU() && !s.inRun:
			copied, continues = s.copyRun(list)
		default:
			continues = s.copyStatement(n)
		}
		if !continues {
			return false
		}
		list = list[copied:]
	}
	return true
}

// copyWithSubstitutes copies a list, with some more substitutes in effect for its nodes.
func (s *simplifier) copyWithSubstitutes(substitutes map[*tree.Node]*tree.Node, list []*tree.Node) (reachesEnd bool) {
	maps.Copy(s.substitutes, substitutes)
	reachesEnd = s.copyList(list)
	for n := range substitutes {
		delete(s.substitutes, n)
	}
	return reachesEnd
}

// copyValue copies a node that has a value.
func (s *simplifier) copyValue(n *tree.Node) {
	var v *tree.Node
	switch {
	case s.substitutes[n] != nil:
		v = s.substitutes[n]
	case n.Op == tree.Var:
		s.mapped[n.ID] = s.declare(n)
		return
	case n.Op == tree.Get:
		v = s.current.get(s.mapped[n.Args[0].ID])
	case n.Op == tree.Load:
		v = s.load(n.Type, s.value(n.Args[0]))
	case n.Op == tree.Offset:
		v = s.offset(s.value(n.Args[0]), s.value(n.Args[1]), n.Imm)
	case n.Op.IsPure():
		v = s.compute(n.Op, n.Type, s.values(n.Args)...)
	default:
		v = s.copyEffect(n)
	}
	s.mapped[n.ID] = v
	if s.final && n.Type.IsInteger() {
		s.refine(v, s.ranges[n.ID])
	}
}

// copyStatement copies a node that has no value, and reports whether control goes on.
func (s *simplifier) copyStatement(n *tree.Node) bool {
	switch n.Op {
	case tree.Set:
		s.assign(s.mapped[n.Args[0].ID], s.value(n.Args[1]))
	case tree.Store:
		s.store(s.value(n.Args[0]), s.value(n.Args[1]))
	case tree.If:
		return s.branch(n)
	case tree.Block:
		return s.block(func(e *exit) bool {
			s.exits[n] = e
			return s.copyList(n.Body)
		})
	case tree.Loop:
		return s.loop(n)
	case tree.Break:
		return s.emitBreak(s.exits[n.Target])
	case tree.Continue:
		return s.emitBreak(s.exits[n.Target].next)
	case tree.Return:
		s.emit(tree.Return, tree.Void, 0)
		return false
	case tree.Check:
		return s.check(n)
	default:
		if n.Op == tree.CollectiveOp && s.OneRank {
			return s.copyList(n.Body)
		}
		s.copyEffect(n)
	}
	return true
}

func (s *simplifier) check(n *tree.Node) bool {
	args := s.values(n.Args)
	if isConstant(args[0], 1) || s.substitutes[n] != nil {
		s.assume(args[0], true)
		return true
	}
	if s.final {
		for i := 1; i < len(args); i++ {
			args[i] = s.stripConversions(args[i]) // to be widened only if the check fails
		}
	}
	holds := args[0]
	if width, hasSafeWidth := s.safeWidths[n]; hasSafeWidth && holds.Op != tree.Const {
		args[0] = s.compute(tree.Or, tree.Bool, s.blockWithin(width), holds)
	}
	s.emit(tree.Check, tree.Void, n.Imm, args...)
	s.out.keptChecks[n] = true
	s.noteCheckedIndex(holds)
	s.assume(holds, true)
	return !isConstant(args[0], 0)
}
