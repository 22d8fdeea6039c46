package race

import (
	"encoding/binary"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// symbolID names an unknown integer. It is even for the first thread of a proof, and one more for the same
// symbol in the second thread. Zero means no symbol.
type symbolID uint32

// symbol is what is known of an unknown integer.
type symbol struct {
	// fixed means that the symbol has one value throughout the launch.
	fixed bool
	// natural means that the symbol is not negative. If limit is not 0, the symbol is also less than limit.
	natural bool
	limit   int64
	// lemmas hold wherever the symbol has a value.
	lemmas []lemma

	// A symbol with arguments is a function of them.
	arguments []polynomial
	// partner is the symbol that, together with this one and the other arguments, determines the first argument.
	// A quotient and a remainder are partners: threads that agree on both, and on the divisor, agree on the
	// dividend.
	partner symbolID

	// A symbol without arguments can be uniform in a scope. It is then the same in both threads while they are
	// in the same iteration of loop, the loop in which the symbol was declared.
	uniform [scopes]bool
	loop    *loop
}

// lemma says that if no premise is negative, then no conclusion is.
type lemma struct{ premises, conclusions []polynomial }

func always(conclusions ...polynomial) lemma { return lemma{conclusions: conclusions} }

func given(premise polynomial, conclusions ...polynomial) lemma {
	return lemma{[]polynomial{premise}, conclusions}
}

// below returns y - x - 1, which is not negative exactly when x < y.
func below(x, y polynomial) polynomial { return y.minus(x).plusConstant(-1) }

// loop is one of the kernel's loops. Nil stands for the code outside them all.
type loop struct{ outer *loop }

// encloses reports whether inner is l, or is nested in it.
func (l *loop) encloses(inner *loop) bool {
	for inner != nil && inner != l {
		inner = inner.outer
	}
	return inner == l
}

func (a *analysis) symbol(id symbolID) *symbol { return &a.symbols[id/2] }

func (a *analysis) declare(s symbol) symbolID {
	a.symbols = append(a.symbols, s)
	return symbolID(2 * (len(a.symbols) - 1))
}

func (a *analysis) isFixed(id symbolID) bool { return a.symbol(id).fixed }

// isNatural reports whether p is obviously not negative: no coefficient or symbol is.
func (a *analysis) isNatural(p polynomial) bool {
	for _, t := range p {
		if t.coefficient < 0 {
			return false
		}
	}
	return p.every(func(id symbolID) bool { return a.symbol(id).natural })
}

// isBelow reports whether the limits of p's symbols show that 0 <= p < limit.
func (a *analysis) isBelow(p polynomial, limit int64) bool {
	most := 0.0
	for _, t := range p {
		product := float64(t.coefficient)
		for _, id := range t.factors() {
			if a.symbol(id).limit == 0 {
				return false
			}
			product *= float64(a.symbol(id).limit - 1)
		}
		most += product
	}
	return most < float64(limit) && a.isNatural(p)
}

// unknown returns a new symbol for the value of a node, or of a variable at this point.
func (a *analysis) unknown(n *tree.Node) symbolID {
	s := symbol{natural: n.Type.IsInteger() && !n.Type.IsSigned(), loop: a.loop}
	for in := range scopes {
		s.uniform[in] = !a.varies[in][n.ID]
	}
	s.fixed = s.uniform[otherBlock] && a.loop == nil
	return a.declare(s)
}

// function returns the symbol for an operation on some arguments, and whether it is new.
func (a *analysis) function(op tree.Op, t tree.Type, imm uint64, arguments ...polynomial) (id symbolID, isNew bool) {
	key := binary.AppendUvarint([]byte{byte(op), byte(t)}, imm)
	for _, argument := range arguments {
		key = argument.appendKey(key)
	}
	if id, found := a.interned[string(key)]; found {
		return id, false
	}
	s := symbol{fixed: true, natural: t.IsInteger() && !t.IsSigned(), arguments: arguments}
	for _, argument := range arguments {
		s.fixed = s.fixed && argument.every(a.isFixed)
	}
	id = a.declare(s)
	a.interned[string(key)] = id
	return id, true
}

// declareCoordinates declares the symbols for the launch's shape and the thread's position. The global position
// is BlockID*BlockDim + LocalID.
func (a *analysis) declareCoordinates() {
	for axis := range 3 {
		blockDim := a.size(a.launch.Block[axis])
		gridDim := a.size(a.launch.Grid[axis])
		if axis == 0 && a.launch.WholeWarps {
			blockDim, _ = blockDim.times(constant(tree.WarpSize))
		}
		block := a.position(otherBlock, gridDim)
		local := a.position(sameBlock, blockDim)
		start, _ := block.times(blockDim)
		a.builtins[tree.BlockDim][axis] = blockDim
		a.builtins[tree.GridDim][axis] = gridDim
		a.builtins[tree.BlockID][axis] = block
		a.builtins[tree.LocalID][axis] = local
		a.builtins[tree.GlobalID][axis] = start.plus(local)
	}
}

func (a *analysis) size(known int) polynomial {
	if known != 0 {
		return constant(int64(known))
	}
	id := a.declare(symbol{fixed: true, natural: true})
	a.symbol(id).lemmas = []lemma{always(below(nil, variable(id)))}
	return variable(id)
}

// position declares a coordinate in which the threads of a scope differ.
func (a *analysis) position(in scope, size polynomial) polynomial {
	limit, known := size.asConstant()
	if known && limit == 1 {
		return nil
	}
	id := a.declare(symbol{natural: true, limit: limit, uniform: [scopes]bool{sameBlock: in == otherBlock}})
	a.symbol(id).lemmas = []lemma{always(below(variable(id), size))}
	a.coordinates[in] = append(a.coordinates[in], id)
	return variable(id)
}
