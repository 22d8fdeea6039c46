package race

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// pair is two accesses, made by different threads, that no barrier separates.
type pair struct {
	first, second *access
	scope         scope
	// lockstep is the innermost loop in which both threads are known to be in the same iteration.
	lockstep *loop
}

// cannotRace reports whether the two accesses cannot race.
func (a *analysis) cannotRace(both pair) bool {
	x, y := both.first.address, both.second.address
	sameChoice := x.choice != 0 && x.choice == y.choice && a.newCollision(both).agrees(x.choice)
	for i, first := range x.places {
		for j, second := range y.places {
			if sameChoice && i != j {
				continue
			}
			overlap, aligned := a.rootsOverlap(first.root, second.root)
			if overlap && (!aligned || !a.offsetsAreDisjoint(both, first.offset, second.offset)) {
				return false
			}
		}
	}
	return true
}

// rootsOverlap reports whether two roots can share memory. aligned means that two accesses to them then overlap only
// if their offsets are equal.
func (a *analysis) rootsOverlap(x, y root) (overlap, aligned bool) {
	if x == y {
		return a.isWritten(x), true
	}
	if x.op != tree.Argument || y.op != tree.Argument || a.kernel.Overlap == tree.Disjoint {
		return false, false
	}
	first := a.kernel.Params[x.index].Element()
	second := a.kernel.Params[y.index].Element()
	return true, a.kernel.Overlap == tree.Identical && first.String() == second.String()
}

// offsetsAreDisjoint reports whether the offsets x and y cannot be equal in the two threads. Two stores of the
// same value also pass, since they do not race.
//
// It first tries without the conditions of the accesses. That proves the commonest indices quickly, and the
// result can be reused for every access with the same offsets.
func (a *analysis) offsetsAreDisjoint(both pair, x, y polynomial) bool {
	c := a.newCollision(both)
	bothStore := both.first.Op == tree.Store && both.second.Op == tree.Store
	if bothStore && len(c.difference(both.first.stored, both.second.stored)) == 0 {
		return true
	}
	difference := c.difference(x, y)
	key := string(difference.appendKey([]byte{byte(both.scope)}))
	if a.provedDisjoint[key] {
		return true
	}
	c.addFacts(a.launchFacts(), a.launchFacts())
	if c.isImpossible(difference) {
		// With a loop in lockstep, the proof can rest on symbols that are equal only in this pair.
		a.provedDisjoint[key] = both.lockstep == nil
		return true
	}
	c = a.newCollision(both)
	c.addFacts(a.factsAt(both.first), a.factsAt(both.second))
	return c.isImpossible(c.difference(x, y))
}

// collision is the assumption that the two threads of a pair access the same address. The proof derives a
// contradiction from it, or that they are the same thread.
type collision struct {
	prover
	pair
	// agreed caches the results of agrees.
	agreed map[symbolID]bool
	// equations are polynomials that are known to be zero.
	equations []polynomial
}

func (a *analysis) newCollision(both pair) *collision {
	return &collision{prover: prover{analysis: a}, pair: both, agreed: map[symbolID]bool{}}
}

// agrees reports whether the two threads are known to have the same value of a symbol.
func (c *collision) agrees(id symbolID) bool {
	id &^= 1
	s := c.symbol(id)
	if s.fixed {
		return true
	}
	agreed, known := c.agreed[id]
	if known {
		return agreed
	}
	c.steps++
	if s.arguments == nil {
		agreed = s.uniform[c.scope] && s.loop.encloses(c.lockstep)
	} else {
		agreed = !slices.ContainsFunc(s.arguments, func(p polynomial) bool { return !p.every(c.agrees) })
	}
	c.agreed[id] = agreed
	return agreed
}

// inSecond rewrites a polynomial in the first thread's symbols into the second thread's.
func (c *collision) inSecond(p polynomial) polynomial {
	return p.renamed(func(id symbolID) symbolID {
		if c.agrees(id) {
			return id
		}
		return id + 1
	})
}

func (c *collision) difference(first, second polynomial) polynomial {
	return first.minus(c.inSecond(second))
}

// addFacts adds the facts at the first thread's access, and at the second's.
func (c *collision) addFacts(first, second *facts) {
	c.steps += len(first.bounds) + len(second.bounds)
	c.bounds = slices.Clone(first.bounds)
	for _, bound := range second.bounds {
		c.bounds = append(c.bounds, c.inSecond(bound))
	}
	c.dropRepeatedBounds()
	for _, zero := range first.zeros {
		if slices.ContainsFunc(second.zeros, func(other polynomial) bool { return slices.Equal(zero, other) }) {
			c.equations = append(c.equations, c.difference(zero, zero))
		}
	}
	for _, id := range first.symbols {
		if c.isFixed(id) && !c.isNaturalSymbol(id) && c.provesQuickly(variable(id)) {
			c.naturals = append(c.naturals, id)
		}
	}
}

func (c *collision) dropRepeatedBounds() {
	seen := map[string]bool{}
	c.bounds = slices.DeleteFunc(c.bounds, func(bound polynomial) bool {
		key := string(bound.appendKey(nil))
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

// unify records that the threads agree on a symbol, and updates the bounds and equations to match.
func (c *collision) unify(id symbolID) {
	for other, agreed := range c.agreed {
		if !agreed {
			delete(c.agreed, other)
		}
	}
	c.agreed[id] = true
	s := c.symbol(id)
	if s.partner != 0 && c.agrees(s.partner) && (len(s.arguments) == 1 || s.arguments[1].every(c.agrees)) {
		c.equations = append(c.equations, c.difference(s.arguments[0], s.arguments[0]))
	}
	rename := func(id symbolID) symbolID {
		if c.agrees(id) {
			return id &^ 1
		}
		return id
	}
	for _, list := range [][]polynomial{c.bounds, c.equations} {
		c.steps += len(list)
		for i, p := range list {
			list[i] = p.renamed(rename)
		}
	}
	c.dropRepeatedBounds()
}

func (c *collision) isOneThread() bool {
	return !slices.ContainsFunc(c.coordinates[c.scope], func(id symbolID) bool { return !c.agrees(id) })
}

// isImpossible reports whether a difference of addresses cannot be zero for two distinct threads. In the scope
// otherBlock, distinct means in different blocks.
func (c *collision) isImpossible(difference polynomial) bool {
	c.equations = append([]polynomial{difference}, c.equations...)
	for c.steps < maxSteps && !c.isOneThread() {
		if slices.ContainsFunc(c.equations, hasNoIntegerSolution) {
			return true
		}
		if c.unifyByEquation() || c.splitEquation() {
			continue
		}
		if slices.ContainsFunc(c.equations, c.isNonzero) {
			return true
		}
		if !c.unifyBounded() {
			return false
		}
	}
	return c.isOneThread()
}

func hasNoIntegerSolution(equation polynomial) bool {
	c, isConstant := equation.asConstant()
	if isConstant {
		return c != 0
	}
	return c%equation.commonFactor() != 0
}

func (c *collision) isNonzero(p polynomial) bool {
	return len(p) > 0 && (c.proves(below(nil, p)) || c.proves(below(p, nil)))
}

// unifyByEquation looks for an equation stride*(x1 - x2) = 0 with a stride that is not zero, and unifies x. It
// reports whether it found one.
func (c *collision) unifyByEquation() bool {
	for _, e := range c.equations {
		if len(e) != 2 || e[0].coefficient != -e[1].coefficient {
			continue
		}
		for _, id := range e[0].factors() {
			stride, _ := e[0].over(monomial{id})
			other, isPair := e[1].over(monomial{id - 1})
			if id&1 == 1 && isPair && stride == other && (stride[0] == 0 || c.isNonzero(polynomial{{stride, 1}})) {
				c.unify(id - 1)
				return true
			}
		}
	}
	return false
}

// unifyBounded looks for a coordinate that the conditions limit to one value, as in "if i < 1", and unifies it.
// It reports whether it found one.
func (c *collision) unifyBounded() bool {
	for _, id := range c.coordinates[c.scope] {
		gap := c.difference(variable(id), variable(id))
		if len(gap) > 0 && c.proves(gap) && c.proves(gap.negated()) {
			c.unify(id)
			return true
		}
	}
	return false
}

// splitEquation looks for an equation stride*rows + columns = 0 in which |columns| < stride. It replaces that
// with the two equations rows = 0 and columns = 0, and reports whether it found one.
func (c *collision) splitEquation() bool {
	for i, e := range c.equations {
		if factor := e.commonFactor(); factor > 1 {
			e, _ = e.divide(term{coefficient: factor}) // isImpossible has checked that the factor divides the constant term.
		}
		for _, stride := range c.strides(e) {
			if rows, columns, ok := c.split(e, stride); ok {
				c.equations[i] = rows
				c.equations = append(c.equations, columns)
				return true
			}
		}
	}
	return false
}

// strides returns the candidate strides of an equation, the simplest first. They are the factors that multiply
// the symbols in which the threads can differ.
func (c *collision) strides(equation polynomial) (strides []term) {
	for _, t := range equation {
		stride := term{coefficient: abs(t.coefficient)}
		kept := 0
		for _, id := range t.factors() {
			if c.agrees(id) {
				stride.monomial[kept] = id
				kept++
			}
		}
		if kept == len(t.factors()) {
			stride.monomial = monomial{} // a term that the threads share can be a row of constant length
		}
		if stride != (term{coefficient: 1}) && !t.isConstant() && !slices.Contains(strides, stride) {
			strides = append(strides, stride)
		}
	}
	slices.SortStableFunc(strides, func(x, y term) int { return len(x.factors()) - len(y.factors()) })
	return strides
}

func (c *collision) split(equation polynomial, stride term) (rows, columns polynomial, ok bool) {
	rows, columns = equation.divide(stride)
	if _, trivial := rows.asConstant(); trivial || len(columns) == 0 {
		return nil, nil, false
	}
	// A constant number of rows, or one more or less, can belong to the columns instead.
	length := polynomial{stride}
	whole, _ := rows.asConstant()
	shifts := []int64{0, whole}
	if rest, _ := columns.asConstant(); stride.isConstant() && rest != 0 {
		shifts = []int64{-rest / stride.coefficient, -rest/stride.coefficient - rest/abs(rest), 0}
	}
	for _, shift := range slices.Compact(shifts) {
		moved, fits := length.times(constant(shift))
		shifted := columns.plus(moved)
		if fits && c.proves(below(shifted, length)) && c.proves(below(shifted.negated(), length)) {
			return rows.plusConstant(-shift), shifted, true
		}
	}
	return nil, nil, false
}
