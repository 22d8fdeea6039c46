package tree

// A tile is one operand of a tensor-core multiplication. It has 16 outer indices, which are the rows of a left
// factor or the columns of a right one. Each outer index has 32 bytes along the other axis, which is called the
// depth (K in a GEMM). A quarter of a tile is 8 outer indices by 16 bytes. A lane holds one 32-bit word of each
// quarter: word lane%4 of outer index lane/4.

// The size of a tile.
const (
	TileOuter      = 16
	TileDepthBytes = 32
	TileWords      = 4
	// TileSums is how many elements of an accumulator each lane holds.
	TileSums = 8
)

// Tile describes what a MatrixLoad reads.
type Tile struct {
	Element Type
	// IsRight orders the quarters by depth first, as a right factor needs them.
	IsRight bool
	// Depthwise means that neighbours in memory differ in depth, and not in their outer index.
	Depthwise bool
}

// Tile returns the tile that a MatrixLoad reads. For a MatrixMultiply, only the Element is set.
func (n *Node) Tile() Tile { return Tile{Type(n.Imm), n.Imm>>8&1 != 0, n.Imm>>9&1 != 0} }

// Quarter returns which half of the outer indices, and of the depth, a lane's word is in.
func (t Tile) Quarter(word int) (outer, depth int) {
	if t.IsRight {
		return word / 2, word % 2
	}
	return word % 2, word / 2
}

// Extent returns the rows that a tile has in memory, and the elements of each.
func (t Tile) Extent() (rows, columns int64) {
	depth := TileDepthBytes / t.Element.Size()
	if t.Depthwise {
		return TileOuter, depth
	}
	return depth, TileOuter
}

// SumType returns the type in which products of t are added, or Void if there is none.
func SumType(t Type) Type {
	switch t {
	case I8, U8:
		return I32
	case F16, BF16, F32:
		return F32
	}
	return Void
}

// LoadTile returns the lane's words of a tile that is known to be in bounds.
func (b *Builder) LoadTile(tile Tile, start, stride *Node) []*Node {
	b.checkWholeWarp()
	n := b.Emit(MatrixLoad, U32, start, stride)
	n.Imm = uint64(tile.Element) | bit(tile.IsRight)<<8 | bit(tile.Depthwise)<<9
	return b.results(n, TileWords)
}

// MultiplyTiles returns the lane's sums, with the product of two tiles added.
func (b *Builder) MultiplyTiles(element Type, left, right, sums []*Node) []*Node {
	b.checkWholeWarp()
	n := b.Emit(MatrixMultiply, SumType(element), append(append(left[:TileWords:TileWords], right...), sums...)...)
	n.Imm = uint64(element)
	return b.results(n, TileSums)
}

func (b *Builder) results(first *Node, count int) []*Node {
	results := []*Node{first}
	for i := 1; i < count; i++ {
		results = append(results, b.Emit(Result, first.Type, first))
		results[i].Imm = uint64(i)
	}
	return results
}

func (b *Builder) checkWholeWarp() {
	b.check(b.Emit(WholeWarp, Bool), Trap{Cause: PartialWarp})
}
