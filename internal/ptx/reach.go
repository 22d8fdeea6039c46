package ptx

// StaticSharedBytes returns the shared memory that f and its callees use,
// apart from the dynamic part.
func (m *Module) StaticSharedBytes(f *Func) int64 {
	var size int64
	vars, _ := f.Reach()
	for _, v := range vars {
		if v.Space == Shared && v.Count > 0 {
			size = AlignUp(size, v.Align) + v.Size()
		}
	}
	return size
}

// Reach returns the variables and functions that f refers to, directly or through other functions and
// initializers. The first of the functions is f.
func (f *Func) Reach() (vars []*Var, funcs []*Func) {
	funcs = []*Func{f}
	seenVar := map[*Var]bool{}
	seenFunc := map[*Func]bool{f: true}
	note := func(o *Operand) {
		switch {
		case o.Kind == Symbol && !seenVar[o.Var]:
			seenVar[o.Var] = true
			vars = append(vars, o.Var)
		case o.Kind == Function && !seenFunc[o.Func]:
			seenFunc[o.Func] = true
			funcs = append(funcs, o.Func)
		}
	}
	for nextVar, nextFunc := 0, 0; nextVar < len(vars) || nextFunc < len(funcs); {
		if nextFunc < len(funcs) {
			funcs[nextFunc].EachOperand(func(_ *Instr, o *Operand) { note(o) })
			nextFunc++
			continue
		}
		for _, init := range vars[nextVar].Init {
			if init.Ref != nil {
				note(init.Ref)
			}
		}
		nextVar++
	}
	return vars, funcs
}

// EachOperand visits every operand in the body, and those within them.
func (f *Func) EachOperand(visit func(*Instr, *Operand)) {
	var walk func(*Instr, []Operand)
	walk = func(in *Instr, operands []Operand) {
		for i := range operands {
			visit(in, &operands[i])
			walk(in, operands[i].Elems)
		}
	}
	for i := range f.Body {
		walk(&f.Body[i], f.Body[i].Operands)
	}
}
