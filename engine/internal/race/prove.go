package race

import "slices"

// prover shows that a polynomial is not negative. It subtracts multiples of other polynomials that are known
// not to be negative. Each step cancels one term, until none of the remaining terms can be negative.
type prover struct {
	*analysis
	// The polynomials in bounds and the symbols in naturals are known not to be negative.
	bounds   []polynomial
	naturals []symbolID
	// tries is how many more goals the present proof may visit.
	tries int
}

// The limits on one proof.
const (
	maxProofDepth = 7
	maxTries      = 60
	maxQuickTries = 4
)

func (p *prover) proves(goal polynomial) bool {
	p.tries = maxTries
	return p.search(goal, nil)
}

func (p *prover) provesQuickly(goal polynomial) bool {
	p.tries = maxQuickTries
	return p.search(goal, nil)
}

func (p *prover) isNaturalSymbol(id symbolID) bool {
	return p.symbol(id).natural || slices.Contains(p.naturals, id)
}

// canBeNegative reports whether a term other than the constant one can be negative.
func (p *prover) canBeNegative(t term) bool {
	return !t.isConstant() && (t.coefficient < 0 || !t.every(p.isNaturalSymbol))
}

// obstacles returns the terms of which at least one has to be cancelled to prove the goal. There are none if
// the goal obviously holds, or is a negative constant.
func (p *prover) obstacles(goal polynomial) (terms []term, holds bool) {
	if i := slices.IndexFunc(goal, p.canBeNegative); i >= 0 {
		// A multiple of the term can outweigh it, as in blocks*threads - threads.
		for _, t := range goal[:i] {
			if _, isMultiple := t.over(goal[i].monomial); isMultiple {
				terms = append(terms, t)
			}
		}
		return append(terms, goal[i]), false
	}
	if c, _ := goal.asConstant(); c >= 0 {
		return nil, true
	}
	return goal[:len(goal)-1], false
}

// search tries to prove the goal. It uses each bound at most once, except those with one or two terms.
func (p *prover) search(goal polynomial, taken []int) bool {
	terms, holds := p.obstacles(goal)
	if holds || len(taken) == maxProofDepth || p.tries == 0 || p.steps >= maxSteps {
		return holds
	}
	p.tries--
	type step struct {
		bound int
		rest  polynomial
	}
	var steps []step
	for i, bound := range p.bounds {
		if len(bound) > 2 && slices.Contains(taken, i) {
			continue
		}
		for _, t := range terms {
			rest, ok := p.cancel(goal, t, bound)
			if !ok {
				continue
			}
			if _, holds := p.obstacles(rest); holds {
				return true
			}
			steps = append(steps, step{i, rest})
		}
	}
	slices.SortStableFunc(steps, func(x, y step) int { return p.difficulty(x.rest) - p.difficulty(y.rest) })
	return slices.ContainsFunc(steps, func(s step) bool { return p.search(s.rest, append(taken, s.bound)) })
}

// difficulty estimates how much work is left to prove a goal.
func (p *prover) difficulty(goal polynomial) (score int) {
	for _, t := range goal {
		score++
		if p.canBeNegative(t) {
			score += 2 + len(t.factors())
		}
	}
	return score
}

// cancel uses a bound to eliminate the term t from a goal. The new goal and the bound together imply the old
// goal.
func (p *prover) cancel(goal polynomial, t term, bound polynomial) (rest polynomial, ok bool) {
	for _, b := range bound {
		if b.isConstant() || (b.coefficient < 0) != (t.coefficient < 0) {
			continue
		}
		shared := gcd(abs(t.coefficient), abs(b.coefficient))
		goalScale := term{coefficient: abs(b.coefficient) / shared}
		boundScale := term{coefficient: abs(t.coefficient) / shared}
		if m, divides := t.over(b.monomial); divides && m.every(p.isNaturalSymbol) {
			boundScale.monomial = m
		} else if m, divides := b.over(t.monomial); divides && m[1] == 0 && p.isFixed(m[0]) && p.isNaturalSymbol(m[0]) {
			goalScale.monomial = m
		} else {
			continue
		}
		p.steps++
		// For an integer, goal >= 0 follows from k*(goal+1) > 0 for any natural k.
		scaledGoal, goalFits := goal.plusConstant(1).times(polynomial{goalScale})
		scaledBound, boundFits := bound.times(polynomial{boundScale})
		return below(scaledBound, scaledGoal), goalFits && boundFits
	}
	return nil, false
}
