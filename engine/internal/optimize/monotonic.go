package optimize

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// monotonicGuess is a guess that a variable stays on one side of its starting value while a loop runs. The loop is
// simplified as if that were so, and each assignment is checked against it. If one may break it, the simplifier runs
// again without that guess.
type monotonicGuess struct {
	guess
	start  *tree.Node
	rising bool
}

// guess identifies a monotonicGuess by nodes of the input, which are the same in every run.
type guess struct{ loop, variable *tree.Node }

// guesses is what the runs of the simplifier over one input have learnt about their guesses.
type guesses struct {
	refuted map[guess]bool
	failed  bool // the current run has refuted a guess
	off     bool // the current run makes no guesses
}

const (
	// maxGuessRounds bounds the runs that guess, since one refutation can lead to another.
	maxGuessRounds        = 4
	maxGuessesPerLoop     = 16
	maxGuessesPerVariable = 4
)

func (s *simplifier) guessMonotonic(l *loop) (guessed []*tree.Node) {
	for _, source := range slices.Backward(l.variables) { // counters are assigned last
		g := guess{l.Node, source}
		variable := s.mapped[source.ID]
		atLimit := len(guessed) == maxGuessesPerLoop || len(s.monotonic[variable]) == maxGuessesPerVariable
		if !source.Type.IsInteger() || s.guesses.off || s.guesses.refuted[g] || atLimit {
			continue
		}
		if rising, found := direction(l.sets[source][0].Args[1]); found {
			s.monotonic[variable] = append(s.monotonic[variable], monotonicGuess{g, s.current.get(variable), rising})
			guessed = append(guessed, variable)
		}
	}
	return guessed
}

// direction guesses which way a variable goes, from a value that it is given.
func direction(next *tree.Node) (rising, found bool) {
	switch next.Op {
	case tree.Select: // One side may keep the old value, as in a binary search.
		if next.Args[1].Op == tree.Get {
			return direction(next.Args[2])
		}
		return direction(next.Args[1])
	case tree.Add:
		if isMidpoint(next) {
			return false, true
		}
		amount := next.Args[1]
		isNegative := amount.Op == tree.Const && amount.Imm>>(8*next.Type.Size()-1)&1 != 0
		return !isNegative, true
	case tree.Mul, tree.Shl:
		return true, true
	default:
		return false, next.Op == tree.Sub || next.Op == tree.Shr || next.Op == tree.Div
	}
}

func (g monotonicGuess) order(v *tree.Node) (low, high *tree.Node) {
	if g.rising {
		return g.start, v
	}
	return v, g.start
}

func (s *simplifier) assumeMonotonic(variable, v *tree.Node) {
	for _, g := range s.monotonic[variable] {
		low, high := g.order(v)
		s.assumeAtMost(low, 0, high)
	}
}

func (s *simplifier) verifyMonotonic(variable, v *tree.Node) {
	for _, g := range s.monotonic[variable] {
		if low, high := g.order(v); !s.atMost(low, 0, high) {
			s.guesses.refuted[g.guess] = true
			s.guesses.failed = true
		}
	}
}
