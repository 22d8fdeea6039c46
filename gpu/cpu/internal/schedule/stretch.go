package schedule

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// longestStretch limits the steps in a stretch, and so the time between chances to stop a kernel.
const longestStretch = 2048

// Stretch is a sequence of basic blocks that run in one loop over the vectors, like a superblock. Every block
// but the last ends in a side exit, through which some threads may leave. So a bounds check or a guard costs
// only a test, and values stay in registers across it.
//
// The blocks of an ssa.Serial also form one Stretch.
type Stretch struct {
	Blocks []*ssa.Block
	// The Uniform steps run once for the whole thread block. The other Steps then run for each vector.
	Uniform, Steps []Step
	// FindsVectors means that the stretch starts by searching for the first and last active vectors.
	FindsVectors bool
}

// Step either computes a Value, or takes the side exit at the end of the block Exit.
type Step struct {
	Value *ssa.Value
	// Fused is set if Value is a Select that computes its own comparison.
	Fused *ssa.Value
	Exit  *ssa.Block
	// Saves are the values that only the threads which take the exit need later.
	Saves []*ssa.Value
}

// Last returns the stretch's last block.
func (s *Stretch) Last() *ssa.Block { return s.Blocks[len(s.Blocks)-1] }

// IsSerial reports whether s is a stretch that threads run one at a time.
func (s *Stretch) IsSerial() bool { return s.Last().Serial != nil }

// IsLoopByVector reports whether the stretch is a whole loop that each vector can repeat without waiting for
// the other vectors.
func (s *Stretch) IsLoopByVector() bool {
	first, last := s.Blocks[0], s.Last()
	loop := first.Loop
	isWholeLoop := loop != nil && loop.First == first.Index && loop.Last == last.Index
	return isWholeLoop && loop.ByVector && last.Cond != nil && DecidedByLane(last)
}

// VisitsVectors reports whether there is anything to do for each vector.
func (s *Stretch) VisitsVectors() bool { return len(s.Steps)+len(s.NeededLast()) > 0 }

// NeededLast lists the values that the branch and the phis at the end of the stretch read.
func (s *Stretch) NeededLast() (needed []*ssa.Value) {
	b := s.Last()
	for _, m := range Moves(b) {
		if !m.To.Variation.Uniform() {
			needed = append(needed, m.From)
		}
	}
	if b.Cond != nil && !IsMask(b.Cond) && (len(needed) > 0 || !b.Cond.Variation.Uniform()) {
		needed = append(needed, b.Cond)
	}
	return needed
}

// Reads lists what a step needs in registers.
func (s Step) Reads() []*ssa.Value {
	if s.Fused != nil {
		return slices.Concat(s.Fused.Args, s.Value.Args[1:])
	}
	if s.Exit == nil {
		return s.Value.Args
	}
	needed := slices.Clone(s.Saves)
	if !IsMask(s.Exit.Cond) {
		needed = append(needed, s.Exit.Cond)
	}
	for _, m := range Moves(s.Exit) {
		needed = append(needed, m.From)
	}
	return needed
}

func (p *Plan) formStretches() {
	var s *Stretch
	for _, b := range p.f.Blocks {
		switch {
		case s != nil && s.IsSerial() && b.Serial == s.Last().Serial:
		case s != nil && p.canExtend(s, b):
			s.Steps = append(s.Steps, Step{Exit: s.Last()})
		default:
			s = &Stretch{}
			p.Stretches = append(p.Stretches, s)
		}
		s.Blocks = append(s.Blocks, b)
		p.stretchOf = append(p.stretchOf, s)
		for _, v := range b.Values {
			switch {
			case v.Variation.Uniform():
				s.Uniform = append(s.Uniform, Step{Value: v})
			case p.fusedComparisons[v]:
			case v.Op == ssa.Select && p.fusedComparisons[v.Args[0]]:
				s.Steps = append(s.Steps, Step{Value: v, Fused: v.Args[0]})
			case v != b.Cond || !IsMask(v) || v.Uses > 1:
				s.Steps = append(s.Steps, Step{Value: v})
			}
		}
	}
}

// canExtend reports whether b can be appended to a stretch. The branch before b then becomes a side exit.
func (p *Plan) canExtend(s *Stretch, b *ssa.Block) bool {
	before := s.Last()
	isFallThrough := before.Cond != nil && before.Succs[Nearer(before)] == b && len(b.Preds) == 1
	isSerial := b.Serial != nil || s.IsSerial()
	isTooLong := len(s.Steps)+len(b.Values) > longestStretch
	if !isFallThrough || b.Loop != before.Loop || isSerial || len(s.Steps) == 0 || isTooLong {
		return false
	}
	// A uniform load would be moved ahead of the branch that guards it.
	return b.Call == nil && len(b.Phis) == 0 && p.ChargeOf(b) == 0 &&
		!slices.ContainsFunc(b.Values, func(v *ssa.Value) bool { return v.IsAccess() && v.Variation.Uniform() })
}

// hasSideExit reports whether b ends in a side exit, and its stretch continues after it.
func (p *Plan) hasSideExit(b *ssa.Block) bool {
	s := p.stretchOf[b.Index]
	return b != s.Last() && !s.IsSerial()
}
