package race

import (
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// facts is what is known to be true for one thread at an access.
type facts struct {
	// Each polynomial in bounds is at least zero, and each in zeros is zero.
	bounds, zeros []polynomial
	// symbols holds every symbol that those polynomials and the access mention.
	symbols []symbolID
}

// factCollector holds the working state of gather.
type factCollector struct {
	*analysis
	facts
	lemmas    []lemma
	mentioned map[symbolID]bool
	keys      map[string]bool
}

// maxConditions bounds how many of a path's conditions a proof uses. Half come from the start of the path, and
// half from its end.
const maxConditions = 128

// factsAt returns the facts at an access.
func (a *analysis) factsAt(at *access) *facts {
	if at.known == nil {
		at.known = a.gather(at, at.path)
	}
	return at.known
}

// launchFacts returns the facts about the thread's coordinates, which hold everywhere.
func (a *analysis) launchFacts() *facts {
	if a.cachedLaunchFacts == nil {
		a.cachedLaunchFacts = a.gather(&access{}, nil)
	}
	return a.cachedLaunchFacts
}

// gather returns the facts about an access's symbols that hold on a path.
func (a *analysis) gather(at *access, on *path) *facts {
	g := &factCollector{analysis: a, mentioned: map[symbolID]bool{}, keys: map[string]bool{}}
	for _, id := range slices.Concat(a.coordinates[sameBlock], a.coordinates[otherBlock]) {
		g.mention(variable(id))
	}
	for _, p := range at.address.places {
		g.mention(p.offset)
	}
	for step := on; step != nil; step = step.before {
		if step.length <= maxConditions/2 || on.length-step.length < maxConditions/2 {
			g.addCondition(step.condition, true, tree.MaxNesting/4)
		}
	}
	g.applyLemmas()
	return &g.facts
}

// mention adds the symbols of p, and their lemmas.
func (g *factCollector) mention(p polynomial) {
	for _, t := range p {
		for _, id := range t.factors() {
			if g.mentioned[id] || len(g.mentioned) > 2*maxConditions {
				continue
			}
			g.mentioned[id] = true
			g.facts.symbols = append(g.facts.symbols, id)
			for _, l := range g.symbol(id).lemmas {
				g.addLemma(l)
			}
		}
	}
}

func (g *factCollector) addLemma(l lemma) {
	g.lemmas = append(g.lemmas, l)
	for _, p := range slices.Concat(l.premises, l.conclusions) {
		g.mention(p)
	}
}

// addCondition adds the lemmas that follow from c having the given value.
func (g *factCollector) addCondition(c *condition, holds bool, depth int) {
	g.steps++
	switch {
	case c == nil || depth == 0:
	case c.op == tree.Not:
		g.addCondition(c.left, !holds, depth-1)
	case c.op == tree.And && holds:
		g.addCondition(c.left, true, depth-1)
		g.addCondition(c.right, true, depth-1)
	case c.op == tree.Eq && holds:
		g.zeros = append(g.zeros, c.x.minus(c.y))
		g.addLemma(always(c.x.minus(c.y), c.y.minus(c.x)))
	case c.op == tree.Eq:
		g.addLemma(given(c.x.minus(c.y), below(c.y, c.x)))
		g.addLemma(given(c.y.minus(c.x), below(c.x, c.y)))
	case c.op == tree.Lt || c.op == tree.Le:
		low, high, strict := c.x, c.y, c.op == tree.Lt
		if !holds {
			low, high, strict = high, low, !strict
		}
		gap := high.minus(low)
		if strict {
			gap = below(low, high)
		}
		if c.unsigned {
			g.addLemma(given(high, low, gap))
		} else {
			g.addLemma(always(gap))
		}
	}
}

// applyLemmas adds to the bounds the conclusions of each lemma whose premises can be proved.
func (g *factCollector) applyLemmas() {
	p := &prover{analysis: g.analysis}
	plainly := func(premise polynomial) bool { return g.isNatural(premise) }
	// A path's conditions were noted from the last to the first.
	slices.Reverse(g.lemmas)
	for _, proves := range []func(polynomial) bool{plainly, p.provesQuickly, p.provesQuickly} {
		g.lemmas = slices.DeleteFunc(g.lemmas, func(l lemma) bool {
			p.bounds = g.bounds
			if slices.ContainsFunc(l.premises, func(premise polynomial) bool { return !proves(premise) }) {
				return false
			}
			for _, conclusion := range l.conclusions {
				g.addBound(conclusion)
			}
			return true
		})
	}
}

func (g *factCollector) addBound(bound polynomial) {
	key := string(bound.appendKey(nil))
	if !g.keys[key] && !g.isNatural(bound) && bound.fits() {
		g.keys[key] = true
		g.bounds = append(g.bounds, bound)
	}
}
