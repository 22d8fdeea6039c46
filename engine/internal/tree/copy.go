package tree

// Field returns the address that lies offset bytes past base.
func (b *Builder) Field(base *Node, offset int64) *Node {
	if offset == 0 {
		return base
	}
	return b.Offset(base, b.Int(offset), 1)
}

// maxBatchedCopyBytes is the largest value that Copy loads whole before it stores any of it. That lets the loads and
// the stores become vector accesses.
const maxBatchedCopyBytes = 64

// Copy assigns the variable at src to the variable at dst. If src is nil, it zeroes dst.
func (b *Builder) Copy(dst, src *Node, s *MemoryType) {
	part := func(s *MemoryType, locate func(base *Node) *Node) {
		if src == nil {
			b.Copy(locate(dst), nil, s)
		} else {
			b.Copy(locate(dst), locate(src), s)
		}
	}
	switch {
	case s.Size == 0 || b.err != nil:
	case s.Type != Void && src == nil:
		b.Emit(Store, Void, dst, b.Const(s.Type, 0))
	case src != nil && s.Size <= maxBatchedCopyBytes:
		var values []*Node
		s.eachScalar(0, func(t Type, offset int64) { values = append(values, b.Emit(Load, t, b.Field(src, offset))) })
		s.eachScalar(0, func(_ Type, offset int64) {
			b.Emit(Store, Void, b.Field(dst, offset), values[0])
			values = values[1:]
		})
	case s.Element != nil:
		b.CountedLoop(b.Int(0), b.Int(s.Count), b.Int(1), func(_, i *Node) {
			part(s.Element, func(base *Node) *Node { return b.Offset(base, i, s.Element.Size) })
		})
	default:
		for i, field := range s.Fields {
			part(field, func(base *Node) *Node { return b.Field(base, s.Offsets[i]) })
		}
	}
}
