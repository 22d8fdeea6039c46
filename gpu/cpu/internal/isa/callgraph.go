package isa

import (
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// callGraph describes the calls among the functions that a kernel can reach.
type callGraph struct {
	// addresses holds a number for each function whose address is taken. They
	// lie in the empty region, so reading through one faults.
	addresses map[*ptx.Func]uint64
	pointees  []*ptx.Func
	// recursive functions include at least one from every cycle of calls.
	recursive          map[*ptx.Func]bool
	usesReservedShared bool
}

// callParts returns the operands of a call.
func callParts(in *ptx.Instr) (results []ptx.Operand, callee *ptx.Operand, args []ptx.Operand) {
	operands := in.Operands
	if operands[0].Kind == ptx.List && len(operands) > 1 {
		results, operands = operands[0].Elems, operands[1:]
	}
	if len(operands) > 1 {
		args = operands[1].Elems
	}
	return results, &operands[0], args
}

func isCall(in *ptx.Instr) bool {
	return len(in.Operands) > 0 && (in.Name == "call" || strings.HasPrefix(in.Name, "call."))
}

func newCallGraph(vars []*ptx.Var, funcs []*ptx.Func) callGraph {
	g := callGraph{addresses: map[*ptx.Func]uint64{}, recursive: map[*ptx.Func]bool{}}
	take := func(o *ptx.Operand) {
		if o != nil && o.Kind == ptx.Function && g.addresses[o.Func] == 0 {
			g.pointees = append(g.pointees, o.Func)
			g.addresses[o.Func] = 16 * uint64(len(g.pointees))
		}
	}
	for _, v := range vars {
		for _, init := range v.Init {
			take(init.Ref)
		}
	}
	for _, f := range funcs {
		f.EachOperand(func(in *ptx.Instr, o *ptx.Operand) {
			if !isCall(in) {
				take(o)
			}
			g.usesReservedShared = g.usesReservedShared || strings.HasPrefix(o.Name, "%reserved_smem")
		})
	}
	g.findCycles(funcs[0], map[*ptx.Func]bool{}, map[*ptx.Func]bool{}, new(maxWork))
	return g
}

// findCycles fills in recursive. It stops silently at the limits on depth and work, since decoding then meets
// the same limits and reports them.
func (g *callGraph) findCycles(f *ptx.Func, seen, open map[*ptx.Func]bool, work *int) {
	if open[f] {
		g.recursive[f] = true
	}
	if seen[f] || len(open) > MaxCallDepth {
		return
	}
	seen[f], open[f] = true, true
	for i := 0; i < len(f.Body) && *work > 0; i++ {
		if isCall(&f.Body[i]) {
			for _, callee := range g.callees(&f.Body[i], work) {
				g.findCycles(callee, seen, open, work)
			}
		}
	}
	delete(open, f)
}

// callees returns the functions that a call can reach, and takes the cost of
// finding them from work.
func (g *callGraph) callees(in *ptx.Instr, work *int) []*ptx.Func {
	results, callee, args := callParts(in)
	if callee.Kind == ptx.Function {
		return []*ptx.Func{callee.Func}
	}
	*work -= len(g.pointees)
	fits := func(param *ptx.Var, arg ptx.Operand) bool { return arg.Var == nil || arg.Var.Size() == param.Size() }
	return slices.DeleteFunc(slices.Clone(g.pointees), func(f *ptx.Func) bool {
		return !f.Defined || f.IsEntry || !slices.EqualFunc(f.Params, args, fits) || !slices.EqualFunc(f.Results, results, fits)
	})
}
