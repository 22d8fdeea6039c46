package tree

import "fmt"

// Param declares the next parameter. The length is nil unless the parameter is a buffer. For an array or a
// struct, the value is the Local address of a copy.
func (b *Builder) Param(p Param) (value, length *Node) {
	if p.Aggregate != nil && p.Aggregate.Type != Void {
		p.Type, p.Aggregate = p.Aggregate.Type, nil
	}
	index := uint64(len(b.kernel.Params))
	passed := p.Element()
	if p.Buffer {
		passed = ArrayOf(ScalarOf(U64), 2)
	}
	b.paramBytes = roundUp(b.paramBytes, passed.Align) + max(passed.Size, 1)
	switch {
	case index == MaxParams:
		b.Fail(fmt.Sprintf("the kernel has more than %d parameters", MaxParams), "pass the values in a slice")
	case b.paramBytes > MaxParamBytes:
		b.Fail(fmt.Sprintf("the kernel's parameters take more than %d bytes", MaxParamBytes), "pass the large ones in a slice")
	case p.Aggregate != nil && (p.Aggregate.Size == 0 || p.Aggregate.Size >= hugeSize):
		b.Fail(fmt.Sprintf("parameter %q has a type that is empty or huge", p.Name), "give it a type of at least one byte, and less than 1 GiB")
	}
	b.kernel.Params = append(b.kernel.Params, p)
	switch {
	case p.Buffer:
		return b.Node(Argument, Global, index), b.Node(Length, I64, index)
	case p.Aggregate == nil:
		return b.Node(Argument, p.Type, index), nil
	}
	copied := b.AllocateVariable(Local, p.Aggregate)
	if b.err == nil {
		p.Aggregate.eachScalar(0, func(t Type, offset int64) {
			b.Emit(Store, Void, b.Field(copied, offset), b.Node(Argument, t, index|uint64(offset)<<paramBits))
		})
	}
	return copied, nil
}

// SetIndirect makes launches read their grid from a buffer parameter.
func (b *Builder) SetIndirect(buffer *Node) {
	if buffer.Op != Argument || buffer.Type != Global || b.kernel.Params[buffer.Imm].Type != U32 {
		b.Fail("the grid of an indirect dispatch is not in a buffer parameter of uint32", "declare such a parameter, holding the number of blocks along x, y and z")
	}
	b.kernel.Indirect = int(buffer.Imm) + 1
}

// Allocate returns the address of count new elements in Shared or Local memory.
func (b *Builder) Allocate(space, element Type, count int64) *Node {
	return b.AllocateVariable(space, ArrayOf(ScalarOf(element), count))
}

// AllocateVariable returns the address of a new variable in Shared or Local memory.
func (b *Builder) AllocateVariable(space Type, s *MemoryType) *Node {
	what := "shared variables take more than %d bytes of a block"
	limit := int64(MaxSharedBytes)
	if space == Local {
		what = "arrays and their copies take more than %d bytes of a thread"
		limit = MaxLocalBytes
	}
	b.bytes[space] = roundUp(b.bytes[space], s.Align) + s.Size
	if b.bytes[space] > limit {
		b.Fail(fmt.Sprintf("the kernel's "+what, limit), "use smaller arrays, or keep the data in a slice parameter")
	}
	b.kernel.Storage = append(b.kernel.Storage, Storage{space, s.Size, s.Align})
	return b.Node(Address, space, uint64(len(b.kernel.Storage)-1))
}

// Table returns the address of constant data, which must not be written. It is aligned as a buffer is.
func (b *Builder) Table(data []byte) *Node {
	b.bytes[Global] += int64(len(data))
	if b.bytes[Global] > MaxTableBytes {
		b.Fail(fmt.Sprintf("the kernel's tables take more than %d bytes", MaxTableBytes), "pass the data in a slice parameter")
	}
	b.kernel.Tables = append(b.kernel.Tables, string(data))
	return b.Node(Table, Global, uint64(len(b.kernel.Tables)-1))
}
