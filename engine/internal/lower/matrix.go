package lower

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// This file writes the operations of the tensor cores. Package tree describes a tile.

// WideMatrixGeneration is the first architecture that multiplies bfloat16 and TF32, and takes a
// tile's whole depth in one instruction.
const WideMatrixGeneration = 80

// matrixVersion is the first PTX version that has ldmatrix, and mma of the shapes used here.
const matrixVersion = 605

func vector(registers ...string) string { return "{" + strings.Join(registers, ", ") + "}" }

func (l *lowering) registerList(t tree.Type, count int) []string {
	registers := make([]string, count)
	for i := range registers {
		registers[i] = l.register(t)
	}
	return registers
}

// matrix writes a MatrixLoad or a MatrixMultiply, and returns its first result.
func (l *lowering) matrix(n *tree.Node) string {
	l.target.Version = max(l.target.Version, matrixVersion)
	if n.Op == tree.MatrixLoad {
		l.info(n).results = l.loadTile(n)
	} else {
		l.info(n).results = l.multiplyTiles(n)
	}
	return l.info(n).results[0]
}

// tileLoad is the state of writing a MatrixLoad.
type tileLoad struct {
	*lowering
	tree.Tile
	space tree.Type
	// start is the tile's address, and stride is the bytes from row to row. Both registers have the width of an
	// address in space.
	start, stride string
}

// loadTile uses the widest instruction that the tile's alignment is known to allow.
func (l *lowering) loadTile(n *tree.Node) []string {
	t := tileLoad{lowering: l, Tile: n.Tile(), space: n.Args[0].Type}
	size := t.Element.Size()
	t.start = l.inRegister(t.space, l.operand(n, 0))
	t.stride = l.inRegister(n.Args[1].Type, l.operand(n, 1))
	if t.space == tree.Shared {
		t.stride = l.compute(tree.U32, "cvt.u32.u64", t.stride)
	}
	t.stride = l.compute(t.space, "mul.lo."+valueSuffix(t.space), t.stride, strconv.FormatInt(size, 10))
	alignment := min(int64(1)<<min(l.trailingZeros(n.Args[0], alignmentDepth), 4), size<<min(l.trailingZeros(n.Args[1], alignmentDepth), 4))

	if t.space == tree.Shared && alignment == 16 && (t.Depthwise || size == 2) {
		return t.loadWithLdmatrix()
	}
	words := make([]string, tree.TileWords)
	wholeWords := size == 4 || (t.Depthwise && alignment >= 4)
	for i := range words {
		words[i] = t.word(i, "ld"+l.stateSpace(n), wholeWords)
	}
	return words
}

// laneField returns (lane >> shift & mask) * scale.
func (t tileLoad) laneField(shift, mask, scale int) string {
	shifted := t.compute(tree.U32, "shr.u32", t.lane(), strconv.Itoa(shift))
	return t.compute(tree.U32, "mul.lo.u32", t.compute(tree.U32, "and.b32", shifted, strconv.Itoa(mask)), strconv.Itoa(scale))
}

// at returns the address of a byte in a row. The row and the byte offset are 32-bit operands.
func (t tileLoad) at(row, bytes string) string {
	suffix := valueSuffix(t.space)
	if t.space == tree.Global {
		row = t.compute(tree.U64, "cvt.u64.u32", row)
		bytes = t.compute(tree.U64, "cvt.u64.u32", bytes)
	}
	return t.compute(t.space, "add."+suffix, t.start, t.compute(t.space, "mad.lo."+suffix, row, t.stride, bytes))
}

// loadWithLdmatrix loads the tile with one ldmatrix. Each group of eight lanes supplies the addresses of the
// rows of one quarter.
func (t tileLoad) loadWithLdmatrix() []string {
	rowBit, columnBit, transpose := 3, 4, ""
	if t.IsRight == t.Depthwise {
		rowBit, columnBit = columnBit, rowBit
	}
	if !t.Depthwise {
		transpose = ".trans"
	}
	row := t.compute(tree.U32, "add.u32", t.laneField(0, 7, 1), t.laneField(rowBit, 1, 8))
	address := t.at(row, t.laneField(columnBit, 1, 16))
	words := t.registerList(tree.U32, tree.TileWords)
	t.emit("ldmatrix.sync.aligned.m8n8.x4"+transpose+".shared.b16", vector(words...), "["+address+"]")
	return words
}

// word loads one of the lane's words, whole or an element at a time.
func (t tileLoad) word(index int, instruction string, whole bool) (word string) {
	outerHalf, depthHalf := t.Quarter(index)
	size := int(t.Element.Size())
	plus := func(x string, c int) string { return t.compute(tree.U32, "add.u32", x, strconv.Itoa(c)) }
	for i := range 4 / size {
		var address string
		if t.Depthwise {
			address = displace(t.at(plus(t.laneField(2, 7, 1), 8*outerHalf), t.laneField(0, 3, 4)), int64(16*depthHalf+size*i))
		} else {
			address = displace(t.at(plus(t.laneField(0, 3, 4/size), 16/size*depthHalf+i), t.laneField(2, 7, size)), int64(8*size*outerHalf))
		}
		if whole {
			return t.load(instruction, tree.U32, address)
		}
		element := t.compute(tree.U32, instruction+".u"+strconv.Itoa(8*size), "["+address+"]")
		if i > 0 {
			element = t.compute(tree.U32, "or.b32", word, t.compute(tree.U32, "shl.b32", element, strconv.Itoa(8*size*i)))
		}
		word = element
	}
	return word
}

var matrixSuffixes = map[tree.Type]string{tree.F16: "f16", tree.BF16: "bf16", tree.F32: "tf32", tree.I8: "s8", tree.U8: "u8"}

// multiplyTiles writes a MatrixMultiply. An mma instruction covers only 8 columns, so it handles each half of
// the right factor in turn.
func (l *lowering) multiplyTiles(n *tree.Node) (results []string) {
	element := tree.Type(n.Imm)
	args := make([]string, len(n.Args))
	for i, arg := range n.Args {
		args[i] = l.inRegister(arg.Type, l.operand(n, i))
		if element == tree.F32 && i < 2*tree.TileWords {
			args[i] = l.compute(tree.U32, "cvt.rna.tf32.f32", l.compute(tree.F32, "mov.b32", args[i]))
		}
	}
	mma := func(shape string, a, b, c []string) []string {
		d := l.registerList(n.Type, len(c))
		l.emit(fmt.Sprintf("mma.sync.aligned.%s.row.col.%[2]s.%[3]s.%[3]s.%[2]s", shape, valueSuffix(n.Type), matrixSuffixes[element]),
			vector(d...), vector(a...), vector(b...), vector(c...))
		return d
	}
	a := args[:tree.TileWords]
	for half := range 2 {
		b := args[tree.TileWords+2*half:][:2]
		c := args[2*tree.TileWords+4*half:][:4]
		switch {
		case l.target.Generation >= WideMatrixGeneration:
			results = append(results, mma("m16n8k"+strconv.FormatInt(tree.TileDepthBytes/element.Size(), 10), a, b, c)...)
		case element == tree.F16:
			results = append(results, mma("m16n8k8", a[2:], b[1:], mma("m16n8k8", a[:2], b[:1], c))...)
		default:
			results = append(results, mma("m8n8k16", a[2:3], b[1:], mma("m8n8k16", a[:1], b[:1], c[:2]))...)
			results = append(results, mma("m8n8k16", a[3:], b[1:], mma("m8n8k16", a[1:2], b[:1], c[2:]))...)
		}
	}
	return results
}
