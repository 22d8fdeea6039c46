package race

import (
	"math/bits"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// value is what is known of a node's value.
type value struct {
	// number is the value of an integer. For a float or a bool, it is a symbol that stands for the bits.
	number polynomial
	// condition is set for a bool.
	condition *condition
	// places holds where an address can point. If there are several, choice picks one.
	places []place
	choice symbolID
}

// place is an offset in bytes into a buffer, a table or a variable.
type place struct {
	root   root
	offset polynomial
}

// root identifies a buffer, a table or a variable, by the Op and the Imm of its leaf.
type root struct {
	op    tree.Op
	index uint64
}

// condition is a comparison of x with y, the And of left and right, or the Not of left. The zero condition is
// one about which nothing is known.
type condition struct {
	op          tree.Op
	x, y        polynomial
	left, right *condition
	// unsigned means that x and y are compared as if a negative value were huge.
	unsigned bool
}

func not(c *condition) *condition { return &condition{op: tree.Not, left: c} }

func and(left, right *condition) *condition {
	return &condition{op: tree.And, left: left, right: right}
}

func or(left, right *condition) *condition { return not(and(not(left), not(right))) }

func (a *analysis) valueOf(n *tree.Node) value {
	if !n.Op.IsLeaf() {
		return a.values[n.ID]
	}
	switch {
	case n.Op == tree.Builtin:
		return value{number: a.builtins[n.Coordinate()][n.Axis()]}
	case n.Op == tree.Lane:
		return value{number: a.lane()}
	case n.Type.IsAddress() && n.Op == tree.Const:
		return value{}
	case n.Type.IsAddress():
		return value{places: []place{{root: root{n.Op, n.Imm}}}}
	case n.Op == tree.Const && n.Type.IsInteger() && isSmallConstant(n):
		return value{number: constant(int64(n.Imm))}
	}
	id, _ := a.function(n.Op, n.Type, n.Imm)
	if n.Op == tree.Length || n.Op == tree.SharedBytes {
		a.symbol(id).natural = true
	}
	return value{number: variable(id), condition: &condition{}}
}

func isSmallConstant(c *tree.Node) bool {
	return c.Imm <= maxCoefficient || (c.Type.IsSigned() && -c.Imm <= maxCoefficient)
}

func (a *analysis) lane() polynomial {
	var rank polynomial
	for axis := 2; axis >= 0; axis-- {
		rank, _ = rank.times(a.builtins[tree.BlockDim][axis])
		rank = rank.plus(a.builtins[tree.LocalID][axis])
	}
	_, lane := a.divide(tree.I64, rank, constant(tree.WarpSize))
	return lane
}

// unknownValue returns a value of which only the type, and where it can point, is known.
func (a *analysis) unknownValue(n *tree.Node) value {
	v := value{number: variable(a.unknown(n))}
	if n.Type == tree.Bool {
		v.condition = &condition{}
	}
	if n.Type.IsAddress() && n.Type != tree.Local {
		v.choice = a.unknown(n)
		for _, r := range a.rootsOf(n) {
			v.places = append(v.places, place{r, v.number})
		}
	}
	return v
}

// unknownAddressIn returns an arbitrary address in the same memory as another. It can differ in every thread.
func (a *analysis) unknownAddressIn(address *tree.Node) value {
	v := a.valueOf(address)
	offset := variable(a.declare(symbol{}))
	v.places = slices.Clone(v.places)
	for i := range v.places {
		v.places[i].offset = offset
	}
	return v
}

// rootsOf returns every root that an address can point into.
func (a *analysis) rootsOf(address *tree.Node) (roots []root) {
	seen := map[*tree.Node]bool{}
	for pending := []*tree.Node{address}; len(pending) > 0 && a.steps < maxSteps; pending = pending[1:] {
		n := pending[0]
		if seen[n] || !n.Type.IsAddress() || n.Op == tree.Const {
			continue
		}
		seen[n] = true
		a.steps++
		if n.Op.IsLeaf() && !slices.Contains(roots, root{n.Op, n.Imm}) {
			roots = append(roots, root{n.Op, n.Imm})
		}
		pending = append(pending, n.Args...)
		for _, set := range a.sets[n] {
			pending = append(pending, set.Args[1])
		}
	}
	return roots
}

// compute returns the value of a pure node.
func (a *analysis) compute(n *tree.Node, valueOf func(*tree.Node) value) value {
	switch {
	case n.Op == tree.Offset:
		return a.offset(n, valueOf(n.Args[0]), valueOf(n.Args[1]).number)
	case n.Type == tree.Bool:
		return value{number: variable(a.unknown(n)), condition: a.test(n, valueOf)}
	case !n.Type.IsInteger() || !n.Args[0].Type.IsInteger():
		return a.unknownValue(n)
	}
	var operands []polynomial
	for _, arg := range n.Args {
		operands = append(operands, valueOf(arg).number)
	}
	if exact, ok := a.arithmetic(n, operands); ok {
		return value{number: exact}
	}
	id, isNew := a.function(n.Op, n.Type, 0, operands...)
	if isNew {
		a.addBounds(id, n.Op, operands)
	}
	return value{number: variable(id)}
}

func (a *analysis) offset(n *tree.Node, base value, index polynomial) value {
	bytes, ok := index.times(constant(int64(n.Imm)))
	if !ok {
		return a.unknownValue(n)
	}
	moved := value{choice: base.choice}
	for _, p := range base.places {
		p.offset = p.offset.plus(bytes)
		if !p.offset.fits() {
			return a.unknownValue(n)
		}
		moved.places = append(moved.places, p)
	}
	return moved
}

func (a *analysis) test(n *tree.Node, valueOf func(*tree.Node) value) *condition {
	switch {
	case n.Op == tree.Not:
		return not(valueOf(n.Args[0]).condition)
	case n.Op == tree.And:
		return and(valueOf(n.Args[0]).condition, valueOf(n.Args[1]).condition)
	case n.Op == tree.Or:
		return or(valueOf(n.Args[0]).condition, valueOf(n.Args[1]).condition)
	case !n.Op.IsComparison() || !n.Args[0].Type.IsInteger():
		return &condition{}
	}
	c := &condition{op: n.Op, unsigned: !n.Args[0].Type.IsSigned()}
	operand := func(arg *tree.Node) polynomial {
		ordered := n.Op == tree.Lt || n.Op == tree.Le
		if ordered && arg.Op == tree.Convert && arg.Type == tree.U64 && arg.Args[0].Type.IsSigned() {
			arg = arg.Args[0]
		}
		return valueOf(arg).number
	}
	c.x, c.y = operand(n.Args[0]), operand(n.Args[1])
	if n.Op == tree.Ne {
		c.op = tree.Eq
		return not(c)
	}
	return c
}

// maxNarrowCoefficient keeps a hash, which is meant to overflow, from counting as an index.
const maxNarrowCoefficient = 1 << 20

// arithmetic returns the polynomial of an operation on integers, if it has one.
func (a *analysis) arithmetic(n *tree.Node, operands []polynomial) (result polynomial, ok bool) {
	x, y := operands[0], operands[len(operands)-1]
	c, isConstant := y.asConstant()
	isShift := isConstant && c >= 0 && c < 31
	switch {
	case n.Op == tree.Convert:
		result, ok = x, true
	case n.Op == tree.Add:
		result, ok = x.plus(y), true
	case n.Op == tree.Sub:
		result, ok = x.minus(y), true
	case n.Op == tree.Neg:
		result, ok = x.negated(), true
	case n.Op == tree.Mul:
		result, ok = a.asStride(x, y).times(a.asStride(y, x))
	case n.Op == tree.Shl && isShift:
		result, ok = x.times(constant(1 << c))
	case n.Op == tree.Div && (!isConstant || c > 0):
		result, _ = a.divide(n.Type, x, y)
		return result, true
	case n.Op == tree.Rem && (!isConstant || c > 0):
		_, result = a.divide(n.Type, x, y)
		return result, true
	case n.Op == tree.Shr && isShift && a.isNatural(x):
		result, _ = a.divide(n.Type, x, constant(1<<c))
		return result, true
	case n.Op == tree.And && isConstant && c > 0 && bits.OnesCount64(uint64(c+1)) == 1 && a.isNatural(x):
		_, result = a.divide(n.Type, x, constant(c+1))
		return result, true
	}
	isHash := func(t term) bool {
		return n.Type.Size() < 8 && !t.isConstant() && abs(t.coefficient) > maxNarrowCoefficient
	}
	switch {
	case !ok || !result.fits() || slices.ContainsFunc(result, isHash):
		return nil, false
	case n.Type.Size() < 4:
		return result, a.isBelow(result, 1<<(8*n.Type.Size()-1))
	case n.Type.IsSigned() || a.isNatural(result):
		return result, true
	}
	return a.wrapped(n.Type, result), true
}

// wrapped returns a symbol for x converted to the unsigned type t. It equals x if x is not negative.
func (a *analysis) wrapped(t tree.Type, x polynomial) polynomial {
	id, isNew := a.function(tree.Convert, t, 1, x)
	if isNew {
		a.symbol(id).partner = id
		a.symbol(id).lemmas = []lemma{given(x, variable(id).minus(x), x.minus(variable(id)))}
	}
	return variable(id)
}

// asStride replaces a factor such as width+2 with one symbol. The product is then not multiplied out, and the
// factor can still be recognised as a stride.
func (a *analysis) asStride(factor, other polynomial) polynomial {
	if _, scales := other.asConstant(); scales || len(factor) < 2 || !factor.every(a.isFixed) {
		return factor
	}
	id, isNew := a.function(tree.Add, tree.I64, 1, factor)
	if isNew {
		a.symbol(id).natural = a.isNatural(factor)
		a.symbol(id).lemmas = []lemma{always(variable(id).minus(factor), factor.minus(variable(id)))}
	}
	return variable(id)
}

// divide returns x / d and x % d.
func (a *analysis) divide(t tree.Type, x, d polynomial) (quotient, remainder polynomial) {
	c, isConstant := d.asConstant()
	natural := a.isNatural(x)
	var whole polynomial
	if isConstant && natural {
		whole, x = x.divide(d[0])
		if a.isBelow(x, c) {
			return whole, x
		}
	}
	if !t.IsSigned() {
		t = tree.I64 // the result is the same, and can then be shared
	}
	q, isNew := a.function(tree.Div, t, 0, x, d)
	r, _ := a.function(tree.Rem, t, 0, x, d)
	quotient, remainder = variable(q), variable(r)
	if !isNew {
		return whole.plus(quotient), remainder
	}
	a.symbol(q).partner, a.symbol(r).partner = r, q
	a.symbol(r).natural = natural
	product, ok := quotient.times(d)
	if ok && d.every(a.isFixed) {
		rest := x.minus(product).minus(remainder)
		lemmas := []lemma{
			always(below(nil, d), rest, rest.negated(), below(remainder, d)),
			given(x, quotient, remainder),
			given(below(nil, quotient), remainder),
		}
		a.symbol(q).natural = natural
		a.symbol(q).lemmas, a.symbol(r).lemmas = lemmas, lemmas
	}
	if isConstant && natural {
		a.symbol(r).limit = c
	}
	return whole.plus(quotient), remainder
}

// addBounds gives lemmas to the symbol for an operation that has no polynomial.
func (a *analysis) addBounds(id symbolID, op tree.Op, operands []polynomial) {
	s, v := a.symbol(id), variable(id)
	x, y := operands[0], operands[len(operands)-1]
	switch op {
	case tree.Min:
		s.natural = a.isNatural(x) && a.isNatural(y)
		s.lemmas = []lemma{always(x.minus(v), y.minus(v)), {operands, []polynomial{v}}}
	case tree.Max:
		s.natural = a.isNatural(x) || a.isNatural(y)
		s.lemmas = []lemma{always(v.minus(x), v.minus(y))}
	case tree.And:
		s.lemmas = []lemma{given(x, v, x.minus(v)), given(y, v, y.minus(v))}
	}
}
