package ptx

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
)

// maxElements bounds every count, so that no size overflows on any platform.
const maxElements = min(1<<36, math.MaxInt)

func (p *parser) atSpace() bool {
	if p.tok.kind != directive {
		return false
	}
	_, ok := SpaceNamed(p.tok.text[1:])
	return ok
}

func (p *parser) atDeclaration() bool { return p.atSpace() || p.tok.text == ".align" }

func (p *parser) declaration() []*Var {
	qualified := p.qualifiers()
	var vars []*Var
	for more := true; more; more = p.accept(",") {
		start := p.lex.pos - len(p.tok.text)
		v := p.declarator(qualified)
		v.Start, v.End = int32(start), int32(p.consumed)
		vars = append(vars, p.expand(v)...)
	}
	p.expect(";")
	return vars
}

// expand turns a series such as x<4> into one variable for each name, unless it is a series of registers.
func (p *parser) expand(v *Var) (vars []*Var) {
	if v.Series == 0 || v.Space == Reg {
		return []*Var{v}
	}
	for i := 0; i < v.Series && p.err == nil; i++ {
		p.countTerm()
		member := *v
		member.Name, member.Series = v.Name+strconv.Itoa(i), 0
		p.scope.declare(&member)
		vars = append(vars, &member)
	}
	return vars
}

// qualifiers reads the dotted words of a declaration, such as its state space, type and alignment.
func (p *parser) qualifiers() Var {
	v := Var{Lanes: 1, Count: 1}
	ofPointee := false
	for p.tok.kind == directive {
		switch t := p.advance(); t.text {
		case ".ptr":
			ofPointee = true
		case ".align":
			align := p.count()
			if align == 0 || align&(align-1) != 0 {
				p.failAt(t.line, fmt.Sprintf("the alignment %d is not a power of two", align), syntaxFix)
			}
			if !ofPointee {
				v.Align = align
			}
		case ".v2", ".v4", ".v8":
			v.Lanes = int(t.text[2] - '0')
		case ".attribute":
			p.skipAttribute()
		default:
			if typ := TypeNamed(t.text[1:]); typ != None {
				v.Type = typ
			}
			if space, ok := SpaceNamed(t.text[1:]); ok && v.Space == Generic {
				v.Space = space
			}
		}
	}
	if v.Align == 0 {
		v.Align = max(1, v.Type.Size()*v.Lanes)
	}
	return v
}

func (p *parser) skipAttribute() {
	p.expect("(")
	for open := 1; open > 0 && p.tok.kind != endOfText; {
		switch p.advance().text {
		case "(":
			open++
		case ")":
			open--
		}
	}
}

func (p *parser) declarator(v Var) *Var {
	p.countTerm()
	v.Line = p.tok.line
	v.Name = p.name()
	if p.accept("<") {
		v.Series = p.count()
		p.expect(">")
	}
	var dims []int
	for p.accept("[") {
		n := 0
		if p.tok.text != "]" {
			n = p.count()
		}
		p.expect("]")
		dims = append(dims, n)
	}
	v.IsArray = len(dims) > 0
	// strides[i] counts the scalars in one element at depth i of an initializer.
	strides := make([]int, len(dims), len(dims)+1)
	scalars := int64(v.Lanes)
	for i := len(dims) - 1; i >= 0; i-- {
		strides[i] = int(scalars)
		if dims[i] > 0 && scalars > maxElements/int64(dims[i]) {
			p.failAt(v.Line, fmt.Sprintf("%s has more than %d elements", v.Name, maxElements), "pass it as a buffer")
			return &v
		}
		scalars *= int64(dims[i])
	}
	if v.Lanes > 1 {
		strides = append(strides, 1)
	}
	v.Count = int(scalars) / v.Lanes
	p.scope.declare(&v)
	switch {
	case !p.accept("="):
	case v.Type == None && p.tok.text == "{": // a texture's or a sampler's settings, or a type that is not known
		for p.tok.text != ";" && p.tok.kind != endOfText {
			p.advance()
		}
	default:
		p.initializer(&v, 0, strides)
		p.sizeToInitializer(&v, strides)
	}
	return &v
}

func (p *parser) sizeToInitializer(v *Var, strides []int) {
	needed := int64(0)
	for _, init := range v.Init {
		needed = max(needed, int64(init.Index)+1)
	}
	if v.IsArray && v.Count == 0 {
		v.Count = int(min(AlignUp(needed, strides[0]), maxElements)) / v.Lanes
	}
	if needed > int64(v.Count*v.Lanes) {
		p.failAt(v.Line, fmt.Sprintf("%s has more initial values than elements", v.Name), syntaxFix)
	}
}

func (p *parser) initializer(v *Var, index int64, strides []int) {
	if index >= maxElements {
		p.unexpected("the end of the initializer")
	}
	if p.accept("{") {
		stride := int64(1)
		if len(strides) > 0 {
			stride, strides = int64(strides[0]), strides[1:]
		}
		p.commaList("}", func() {
			p.initializer(v, index, strides)
			index += stride
		})
		return
	}
	init := Initial{Index: int(index)}
	o := p.initialValue()
	value, isNumber := o.Immediate(v.Type)
	init.Bits = value
	if o.Kind == Integer && p.accept("(") {
		// mask(value) selects one byte of a packed pointer or number.
		o = p.initialValue()
		p.expect(")")
		if o.Kind == Integer {
			init.Bits = o.Bits & value >> bits.TrailingZeros64(value)
		}
		isNumber = o.Kind == Integer
	}
	if !isNumber {
		init.Ref = new(o)
	}
	v.Init = append(v.Init, init)
}

func (p *parser) initialValue() Operand {
	if p.tok.text != "generic" || p.peek().text != "(" {
		return p.operand()
	}
	p.advance()
	p.expect("(")
	o := p.resolve(p.name())
	p.expect(")")
	o.IsGeneric, o.Bits = true, p.offset()
	return o
}
