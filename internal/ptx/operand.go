package ptx

import "math"

func (p *parser) operand() Operand {
	p.countTerm()
	o := p.simpleOperand()
	if p.accept("|") {
		return Operand{Kind: Pair, Elems: []Operand{o, p.simpleOperand()}}
	}
	return o
}

func (p *parser) simpleOperand() Operand {
	switch {
	case p.accept("{"):
		return p.group(Vector, "}")
	case p.tok.text == "(" && !p.parenthesisedNumber():
		p.advance()
		return p.group(List, ")")
	case p.accept("["):
		return p.address()
	case p.accept("_"):
		return Operand{Kind: Sink}
	case p.tok.text == "!" && p.peek().isName():
		p.advance()
		o := p.resolve(p.name())
		o.Negated = true
		return o
	case p.tok.isName():
		return p.named()
	}
	return p.expression().operand()
}

func (p *parser) peek() token {
	ahead := p.lex
	return ahead.next()
}

// named reads an operand that starts with a name.
func (p *parser) named() Operand {
	name := p.name()
	if p.tok.kind == directive && len(p.tok.text) == 2 { // a component, as in "%tid .x"
		name += p.advance().text
	}
	o := p.resolve(name)
	if o.Kind == Symbol && p.accept("[") {
		return p.element(o)
	}
	o.Bits = p.offset()
	return o
}

// element reads the index of an array's element, after the opening bracket.
func (p *parser) element(array Operand) Operand {
	index := p.address()
	array.IsElement, array.Elems = true, index.Elems
	array.Bits = index.Bits * uint64(array.Var.Type.Size()*array.Var.Lanes)
	return array
}

// parenthesisedNumber reports whether the current "(" starts a constant such as (1 << 4) * 2, and not a call's
// arguments. A bare (1 << 4) is read as a list of one element, which [Operand.Immediate] accepts too.
func (p *parser) parenthesisedNumber() bool {
	ahead := p.lex
	for depth := 1; depth > 0; {
		switch t := ahead.next(); {
		case t.isName() || t.text == "," || t.text == ";" || t.kind == endOfText:
			return false
		case t.text == ".s64" || t.text == ".u64" || depth > maxNesting:
			return true
		case t.text == "(":
			depth++
		case t.text == ")":
			depth--
		}
	}
	next := ahead.next().text
	return next == "?" || precedence[next] > 0
}

func (p *parser) group(kind OperandKind, closing string) Operand {
	o := Operand{Kind: kind}
	p.commaList(closing, func() { o.Elems = append(o.Elems, p.operand()) })
	return o
}

func (p *parser) address() Operand {
	o := Operand{Kind: Address}
	if p.tok.isName() {
		o.Elems = []Operand{p.resolve(p.name())}
		o.Bits = p.offset()
	} else {
		o.Bits = p.integer(p.expression)
	}
	p.expect("]")
	p.accept(".unified")
	return o
}

func (p *parser) offset() uint64 {
	if p.tok.text == "+" || p.tok.text == "-" {
		return p.integer(p.expression)
	}
	return 0
}

// Immediate returns a literal's bits as a value of type t.
func (o *Operand) Immediate(t Type) (uint64, bool) {
	var f float64
	switch o.Kind {
	case List:
		if len(o.Elems) != 1 {
			return 0, false
		}
		return o.Elems[0].Immediate(t)
	case Integer:
		if t != F32 && t != F64 {
			return o.Bits, true
		}
		f = float64(int64(o.Bits))
	case Single:
		if t.Size() == 4 {
			return o.Bits, true
		}
		f = float64(math.Float32frombits(uint32(o.Bits)))
	case Double:
		if t.Size() == 8 {
			return o.Bits, true
		}
		f = math.Float64frombits(o.Bits)
	default:
		return 0, false
	}
	switch t.Size() {
	case 4:
		return uint64(math.Float32bits(float32(f))), true
	case 8:
		return math.Float64bits(f), true
	}
	return 0, false
}
