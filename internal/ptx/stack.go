package ptx

import "strings"

// RecursionBytes is the stack that each thread gets for recursive calls, on any device.
const RecursionBytes = 32 << 10

// StackBytes estimates the local memory that each thread of a kernel needs: the local variables of the kernel
// and its callees, and room for recursion. It does not include spilled registers.
func (f *Func) StackBytes() (size int64) {
	vars, _ := f.Reach()
	for _, v := range vars {
		if v.Space == Local {
			size = AlignUp(size, v.Align) + v.Size()
		}
	}
	if f.Recurses() {
		size += RecursionBytes
	}
	return size
}

// Recurses reports whether f may reach a cycle of calls. A compiler cannot bound the stack of
// a call through a pointer either, so that counts as one.
func (f *Func) Recurses() bool {
	_, funcs := f.Reach()
	callees := map[*Func][]*Func{}
	callers := map[*Func]int{}
	for _, caller := range funcs {
		for i := range caller.Body {
			callee, isCall := caller.Body[i].callee()
			if isCall && callee == nil {
				return true
			}
			if isCall {
				callees[caller] = append(callees[caller], callee)
				callers[callee]++
			}
		}
	}
	// Take away the functions that nothing calls, until none or only cycles are left.
	var uncalled []*Func
	for _, g := range funcs {
		if callers[g] == 0 {
			uncalled = append(uncalled, g)
		}
	}
	for i := 0; i < len(uncalled); i++ {
		for _, callee := range callees[uncalled[i]] {
			callers[callee]--
			if callers[callee] == 0 {
				uncalled = append(uncalled, callee)
			}
		}
	}
	return len(uncalled) < len(funcs)
}

// callee returns the function that a call names, which is nil for a call through a pointer.
func (in *Instr) callee() (f *Func, isCall bool) {
	if in.Name != "call" && !strings.HasPrefix(in.Name, "call.") {
		return nil, false
	}
	for i := range in.Operands {
		if o := &in.Operands[i]; o.Kind != List {
			return o.Func, true
		}
	}
	return nil, false
}
