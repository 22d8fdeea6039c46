package ssa

import (
	"fmt"
	"strings"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/arith"
)

var opNames = strings.Fields(`const thread blockindex gridsize firstrow dynamicshared param timer address host
	add sub mul mulhigh div min max and or xor shl shr compare select extend truncate onescount leadingzeros copy first below lowones
	spread span flush canonical getlatch getrows field permute fadd fsub fmul fdiv fsqrt fma fmin fmax fcompare fround fresize
	fromhalf tohalf inttofloat floattoint phi load store atomic locate fetch fence setlatch call`)

func (o Op) String() string { return opNames[o] }

// String lists the function's blocks, for tests and for debugging. Values are numbered in order.
func (f *Func) String() string {
	p := printer{f: f, numbers: map[*Value]int{}}
	for _, b := range f.Blocks {
		b.each(func(v *Value) { p.numbers[v] = len(p.numbers) })
	}
	for _, b := range f.Blocks {
		p.block(b)
	}
	return p.text.String()
}

type printer struct {
	f       *Func
	numbers map[*Value]int
	text    strings.Builder
}

func (p *printer) block(b *Block) {
	fmt.Fprintf(&p.text, "b%d:", b.Index)
	if b.isHeader() {
		fmt.Fprintf(&p.text, " loop to b%d", b.Loop.Last)
	}
	if b.isSerial() {
		p.text.WriteString(" serial")
	}
	if b.IsCold {
		p.text.WriteString(" cold")
	}
	if b.isHeader() && b.Loop.ByVector {
		p.text.WriteString(" by vector")
	}
	p.text.WriteString("\n")
	b.each(func(v *Value) { fmt.Fprintf(&p.text, "  %s\n", p.definition(v)) })
	target := func(to *Block) string {
		if to == nil {
			return "exit"
		}
		return fmt.Sprint("b", to.Index)
	}
	if b.Cond == nil {
		fmt.Fprintf(&p.text, "  goto %s\n", target(b.Succs[0]))
	} else {
		fmt.Fprintf(&p.text, "  if %s goto %s else %s\n", p.name(b.Cond), target(b.Succs[0]), target(b.Succs[1]))
	}
}

func (p *printer) definition(v *Value) string {
	words := []string{v.Op.String()}
	if v.Kind == Long {
		words[0] += "64"
	}
	if v.Signed {
		words[0] += ".s"
	}
	if v.Op == Compare || v.Op == FCompare || v.Op == Below {
		words = append(words, relationName(v.Relation))
	}
	args := v.Args
	if a := v.Access; a != nil {
		words = append(words, p.address(v))
		args = nil
		if a.Data != nil {
			args = []*Value{a.Data}
		}
	}
	for _, arg := range args {
		words = append(words, p.name(arg))
	}
	if v.Kind == Void {
		return strings.Join(words, " ")
	}
	return fmt.Sprintf("%s = %s ; %s", p.name(v), strings.Join(words, " "), v.Variation)
}

func relationName(r arith.Relation) (name string) {
	for bit, sign := range "<=>?" {
		if r>>bit&1 != 0 {
			name += string(sign)
		}
	}
	return name
}

func (p *printer) address(v *Value) string {
	a := v.Access
	text := p.name(a.Base)
	if a.Index != nil {
		text += fmt.Sprintf("+%s*%d", p.name(a.Index), a.Scale)
	}
	if a.Offset != 0 {
		text += fmt.Sprintf("%+d", a.Offset)
	}
	if a.InBounds {
		return fmt.Sprintf("%d@unchecked[%s]", v.Size, text)
	}
	return fmt.Sprintf("%d@slot%d[%s]", v.Size, a.Slot, text)
}

func (p *printer) name(v *Value) string {
	switch {
	case v.Op == Const:
		return fmt.Sprint(v.Aux)
	case v.Op == Thread:
		table := p.f.Table(v)
		return fmt.Sprintf("thread(%d,%d,%d..%d)", table[0], table[1], table[2], table[len(table)-1])
	case v.Op.IsLeaf():
		return fmt.Sprintf("%s%d", v.Op, v.Aux)
	}
	return fmt.Sprint("v", p.numbers[v])
}

func (s Variation) String() string {
	switch {
	case s.Class != Scalar:
		return "varying"
	case s.Uniform():
		return "uniform"
	}
	return fmt.Sprint("step ", s.Step())
}
