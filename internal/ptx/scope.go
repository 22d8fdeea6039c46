package ptx

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// scope holds the names declared between one pair of braces.
type scope struct {
	parent *scope
	vars   map[string]*Var
	series map[string]*Var // %r<8> is under "%r"
	labels map[string]*Target
	// unbound has the operands that may be labels. A label can be defined after its use, so they are resolved
	// when the scope closes.
	unbound []*Operand
}

func (p *parser) openScope() { p.scope = &scope{parent: p.scope} }

func (p *parser) closeScope() {
	s := p.scope
	p.scope = s.parent
	for _, o := range s.unbound {
		if target := s.labels[o.Name]; target != nil {
			o.Kind, o.Label = Label, target
		} else {
			p.scope.unbound = append(p.scope.unbound, o)
		}
	}
}

func (s *scope) awaitLabels(operands []Operand) {
	for i := range operands {
		if operands[i].Kind == Unbound {
			s.unbound = append(s.unbound, &operands[i])
		}
	}
}

func (s *scope) defineLabel(name string, target *Target) (fresh bool) {
	if s.labels == nil {
		s.labels = map[string]*Target{}
	}
	fresh = s.labels[name] == nil
	s.labels[name] = target
	return fresh
}

func (s *scope) declare(v *Var) {
	if s.vars == nil {
		s.vars, s.series = map[string]*Var{}, map[string]*Var{}
	}
	if v.Series > 0 {
		s.series[v.Name] = v
	} else {
		s.vars[v.Name] = v
	}
}

func (s *scope) lookup(name string) (*Var, int32) {
	stem := strings.TrimRight(name, "0123456789")
	index, err := strconv.ParseInt(name[len(stem):], 10, 32)
	for ; s != nil; s = s.parent {
		if v := s.vars[name]; v != nil {
			return v, 0
		}
		if v := s.series[stem]; v != nil && err == nil && int(index) < v.Series {
			return v, int32(index)
		}
	}
	return nil, 0
}

// resolve turns a name into the operand that it stands for here.
func (p *parser) resolve(name string) Operand {
	base, suffix, dotted := strings.Cut(name, ".")
	v, index := p.scope.lookup(base)
	o := Operand{Kind: Unbound, Name: name}
	switch {
	case v == nil && p.funcs[name] != nil:
		o.Kind, o.Func = Function, p.funcs[name]
	case v == nil:
	case v.Space != Reg && !dotted:
		o.Kind, o.Var = Symbol, v
	case !dotted:
		o.Kind, o.Var, o.Index = Register, v, index
	case len(suffix) == 1 && v.Space == Reg && v.Lanes > 1:
		if i := strings.Index("xyzwrgba", suffix); i >= 0 && i%4 < v.Lanes {
			o.Kind = Register
			o.Var = v
			o.Index = index
			o.Component = uint8(i%4 + 1)
		}
	}
	return o
}

func (p *parser) addToModule(v *Var) {
	p.module.Vars = append(p.module.Vars, v)
	if v.Extern {
		p.externs[v.Name] = append(p.externs[v.Name], v)
		return
	}
	for _, declared := range p.externs[v.Name] {
		p.definitions[declared] = v
	}
	delete(p.externs, v.Name)
}

// alias reads the rest of an .alias, which gives a function's prototype the body of another.
func (p *parser) alias() {
	name := p.name()
	p.expect(",")
	if alias, body := p.funcs[name], p.funcs[p.name()]; alias != nil && body != nil {
		p.aliases[alias] = body
	}
	p.expect(";")
}

// resolveAliases points the uses of aliases, and of .extern variables that the module goes on
// to define, at their definitions.
func (p *parser) resolveAliases() {
	if len(p.aliases)+len(p.definitions) == 0 {
		return
	}
	visit := func(_ *Instr, o *Operand) {
		o.Func = cmp.Or(p.aliases[o.Func], o.Func)
		o.Var = cmp.Or(p.definitions[o.Var], o.Var)
	}
	for _, f := range p.module.Funcs {
		f.EachOperand(visit)
	}
	p.module.Vars = slices.DeleteFunc(p.module.Vars, func(v *Var) bool { return p.definitions[v] != nil })
	for _, v := range p.module.Vars {
		for _, init := range v.Init {
			if init.Ref != nil {
				visit(nil, init.Ref)
			}
		}
	}
}
