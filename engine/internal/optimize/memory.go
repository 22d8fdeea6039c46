package optimize

import (
	"encoding/binary"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// load emits a Load. It folds one from a constant table, and reuses the value last read or written at the address.
func (s *simplifier) load(t tree.Type, address *tree.Node) *tree.Node {
	if base, offset := address.Displacement(); base.Op == tree.Table {
		if table := s.out.kernel.Tables[base.Imm]; offset >= 0 && offset <= int64(len(table))-t.Size() {
			var word [8]byte
			copy(word[:], table[offset:offset+t.Size()])
			return s.constant(t, binary.LittleEndian.Uint64(word[:]))
		}
	}
	return s.emitOnce(s.loadExpression(t, address))
}

func (s *simplifier) loadExpression(t tree.Type, address *tree.Node) expression {
	return expression{op: tree.Load, t: t, epoch: s.epochs[address.Type], args: [3]*tree.Node{address}}
}

func (s *simplifier) store(address, v *tree.Node) {
	s.emit(tree.Store, tree.Void, 0, address, v)
	s.epochs[address.Type]++
	s.available.set(s.loadExpression(v.Type, address), v)
}

// invalidateLoads forgets every loaded value, so that later loads read memory again.
func (s *simplifier) invalidateLoads() {
	for _, space := range []tree.Type{tree.Global, tree.Shared, tree.Local} {
		s.epochs[space]++
	}
}

// copyEffect copies an operation through which threads can see each other's writes, such as an atomic, a barrier
// or a warp operation. It forgets the loaded values, unless the operation is an atomic on local memory.
func (s *simplifier) copyEffect(n *tree.Node) *tree.Node {
	args := s.values(n.Args)
	if n.Op.IsAtomic() && args[0].Type == tree.Local {
		return s.privateAtomic(n, args)
	}
	if n.Op == tree.Shuffle && s.final {
		args[1] = s.narrowest(args[1])
	}
	s.invalidateLoads()
	return s.emit(n.Op, n.Type, n.Imm, args...)
}

// privateAtomic emits an atomic on local memory as a plain load and store. No other thread sees that memory,
// and PTX has no atomics for it.
func (s *simplifier) privateAtomic(n *tree.Node, args []*tree.Node) (old *tree.Node) {
	if n.Op != tree.AtomicStore {
		old = s.load(n.Type, args[0])
	}
	switch n.Op {
	case tree.AtomicLoad:
	case tree.AtomicStore, tree.AtomicSwap:
		s.store(args[0], args[1])
	case tree.AtomicCAS:
		s.store(args[0], s.compute(tree.Select, n.Type, s.compute(tree.Eq, tree.Bool, old, args[1]), args[2], old))
	default:
		s.store(args[0], s.compute(n.Op.UpdateOp(), n.Type, old, args[1]))
	}
	return old
}
