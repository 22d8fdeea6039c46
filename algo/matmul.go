package algo

import (
	"context"
	"math"
	"reflect"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo/internal/kernels"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine/kernel"
)

// Factor is the element type of the matrices that are multiplied.
type Factor interface {
	~float32 | ~float64 | kernel.Float16 | kernel.BFloat16 | ~int8 | ~int32
}

// Accumulator is the element type of a product. It is float32 for the 16-bit floats, int32 for int8, and
// otherwise the same as the factors' type.
type Accumulator interface{ ~float32 | ~float64 | ~int32 }

// ProductOption adjusts a product.
type ProductOption func(*productOptions)

type productOptions struct{ transposeA, transposeB bool }

// TransposeA says that a is stored transposed: as k×m for [MatMul], and as n×m for [MatVec].
func TransposeA() ProductOption { return func(o *productOptions) { o.transposeA = true } }

// TransposeB says that b is stored transposed, as n×k. Each element of the product is then the dot product of a
// row of a and a row of b.
func TransposeB() ProductOption { return func(o *productOptions) { o.transposeB = true } }

// MatMul sets c (m×n) to a (m×k) times b (k×n). All are row-major, and have exactly those lengths.
// Float32 keeps its full precision. The 16-bit floats and int8 use a GPU's tensor cores, where it has them.
func MatMul[C Accumulator, A Factor](ctx context.Context, c *vyre.Buffer[C], a, b *vyre.Buffer[A], m, n, k int, options ...ProductOption) error {
	return call(ctx, "MatMul", productOf(m, n, k, options), func(r *vyre.Recorder) {
		RecordMatMul(r, param(r, 0, c), inputParam(r, 1, a, c), inputParam(r, 2, b, c), m, n, k, options...)
	}, c, a, b)
}

// MatVec sets y (m) to a (m×n) times x (n), as [MatMul] does.
func MatVec[C Accumulator, A Factor](ctx context.Context, y *vyre.Buffer[C], a, x *vyre.Buffer[A], m, n int, options ...ProductOption) error {
	return call(ctx, "MatVec", productOf(m, 1, n, options), func(r *vyre.Recorder) {
		RecordMatVec(r, param(r, 0, y), inputParam(r, 1, a, y), inputParam(r, 2, x, y), m, n, options...)
	}, y, a, x)
}

// RecordMatMul records a [MatMul].
func RecordMatMul[C Accumulator, A Factor](r *vyre.Recorder, c *vyre.Buffer[C], a, b *vyre.Buffer[A], m, n, k int, options ...ProductOption) {
	if canRecord(r, []operand{c, a, b}, checkMatrix("a", a, m, k), checkMatrix("b", b, k, n), checkMatrix("c", c, m, n)) {
		recordProduct(r, c, a, b, productOf(m, n, k, options))
	}
}

// RecordMatVec records a [MatVec].
func RecordMatVec[C Accumulator, A Factor](r *vyre.Recorder, y *vyre.Buffer[C], a, x *vyre.Buffer[A], m, n int, options ...ProductOption) {
	if canRecord(r, []operand{y, a, x}, checkMatrix("a", a, m, n), checkLength("x", x, n), checkLength("y", y, m)) {
		recordProduct(r, y, a, x, productOf(m, 1, n, options))
	}
}

func productOf(m, n, k int, options []ProductOption) kernels.Product {
	o := apply(options)
	return kernels.Product{M: m, N: n, K: k, TransposeA: o.transposeA, TransposeB: o.transposeB}
}

func checkMatrix(name string, b operand, rows, columns int) error {
	if rows < 0 || columns < 0 || (rows > 0 && columns > math.MaxInt/rows) || b.Len() != rows*columns {
		return refuse("check the dimensions, or pass a Slice of that many elements", "%s has %d elements, not %d×%d", name, b.Len(), rows, columns)
	}
	return nil
}

// arithmetic holds the type arguments for the kernels of a product.
type arithmetic struct {
	sum, factor, name string
	// tensorCores is the capability that a device needs to run this product on tensor cores. It is zero if they
	// would lose precision.
	tensorCores devices.Capabilities
}

// instance names a kernel that uses no tensor cores. It takes its factors from [plainFactors].
func (a arithmetic) instance(name string) entry {
	if a.factor == "BFloat16" {
		return instance(name, a.sum, "uint16", a.name)
	}
	return instance(name, a.sum, a.factor, a.name)
}

// plainFactors returns a matrix in the form that a kernel without tensor cores takes. Those kernels take
// bfloat16 as uint16 bits, so that they run on GPUs that lack the type.
func plainFactors[A Factor](matrix *vyre.Buffer[A]) operand {
	if arithmeticOf[A]().factor == "BFloat16" {
		return vyre.As[uint16](matrix)
	}
	return matrix
}

var arithmetics = map[string]arithmetic{
	"float32":  {"float32", "float32", "OfFloat32", 0},
	"float64":  {"float64", "float64", "OfFloat64", 0},
	"Float16":  {"float32", "Float16", "OfFloat16", devices.MatrixOps},
	"BFloat16": {"float32", "BFloat16", "OfBFloat16", devices.WideMatrixOps},
	"int8":     {"int32", "int8", "OfInt8", devices.MatrixOps},
	"int32":    {"int32", "int32", "OfInt32", 0},
}

func arithmeticOf[A Factor]() arithmetic {
	t := reflect.TypeFor[A]()
	if a, isHalf := arithmetics[t.Name()]; isHalf && t.Kind() == reflect.Struct {
		return a
	}
	return arithmetics[t.Kind().String()]
}

func recordProduct[C Accumulator, A Factor](r *vyre.Recorder, c *vyre.Buffer[C], a, b *vyre.Buffer[A], p kernels.Product) {
	types := arithmeticOf[A]()
	if types.sum != typeName[C]() {
		r.Fail(refuse("pass a buffer of "+types.sum+" for the result", "a product of %s is summed in %s, not %s", types.factor, types.sum, typeName[C]()))
		return
	}
	a, b = separateInput(r, a, c), separateInput(r, b, c)
	// Below this, it is faster to read b once for each row of a than to fill a tile.
	const minRowsPerTile = 4
	switch {
	case c.Len() == 0 || p.K == 0:
		r.Fill(c, C(0))
	case p.N == 1:
		recordMatVec(r, c, a, b, p.TransposeA)
	case p.M == 1 || (p.M < minRowsPerTile && !p.TransposeA):
		for row := range p.M {
			recordMatVec(r, c.Slice(row*p.N, (row+1)*p.N), b, a.Slice(row*p.K, (row+1)*p.K), !p.TransposeB)
		}
	case targetOf(r).isCPU:
		recordProductOnCPU(r, c, a, b, p)
	default:
		recordProductOnGPU(r, c, a, b, p)
	}
}

func recordProductOnGPU[C Accumulator, A Factor](r *vyre.Recorder, c *vyre.Buffer[C], a, b *vyre.Buffer[A], p kernels.Product) {
	types := arithmeticOf[A]()
	t := targetOf(r)
	useTensorCores := types.tensorCores != 0 && t.tensorCores.Has(types.tensorCores)
	// Devices' tensor cores round float sums differently, so on them only integer products are repeatable.
	isRepeatable := !useTensorCores || types.sum == "int32"
	// multiply splits k only if the tiles are too few to keep the device busy.
	multiply := func(name entry, tile int, a, b operand) {
		const minDepth = 8 * kernels.DepthStep
		tiles := tilesOf(p, tile, tile)
		depth := partLength(p.K, t.units/tiles, minDepth, kernels.DepthStep)
		parts := divideUp(p.K, depth)
		recordInParts(r, c, parts, func(partial *vyre.Buffer[C]) {
			dispatchWithRepeatable(r, isRepeatable, name, vyre.Grid(tiles, parts).Block(kernels.GPUThreads), partial, a, b, p, depth)
		})
	}
	switch {
	case useTensorCores:
		multiply(instance("MatMulTensor", types.sum, types.factor), kernels.GPUTile, a, b)
	case tilesOf(p, kernels.GPUTile, kernels.GPUTile) < t.units || min(p.M, p.N) <= kernels.SmallGPUTile:
		multiply(types.instance("SmallMatMulGPU"), kernels.SmallGPUTile, plainFactors(a), plainFactors(b))
	default:
		multiply(types.instance("MatMulGPU"), kernels.GPUTile, plainFactors(a), plainFactors(b))
	}
}

// partLength returns the length of each part, when n terms are split into at most wanted parts. A part has
// about least terms or more, and its length is a multiple of step.
func partLength(n, wanted, least, step int) int {
	parts := max(min(wanted, n/least, maxParts), 1)
	return divideUp(divideUp(n, parts), step) * step
}

// maxParts bounds the partial sums of an element, which one thread adds up.
const maxParts = 1024

// recordInParts calls record to write the given number of partial results to one buffer, one after the other.
// It then sets y to their sum.
func recordInParts[C Accumulator](r *vyre.Recorder, y *vyre.Buffer[C], parts int, record func(partial *vyre.Buffer[C])) {
	if parts == 1 {
		record(y)
		return
	}
	partial := vyre.Temp[C](r, parts*y.Len())
	record(partial)
	dispatch(r, instance("SumColumns", typeName[C]()), threads(y.Len()), y, partial)
}

func tilesOf(p kernels.Product, height, width int) int {
	return divideUp(p.M, height) * divideUp(p.N, width)
}

func recordProductOnCPU[C Accumulator, A Factor](r *vyre.Recorder, c *vyre.Buffer[C], a, b *vyre.Buffer[A], p kernels.Product) {
	// The kernel reads a transposed operand slowly. If b is transposed and is the larger operand, as when a few
	// queries are compared with many vectors, compute the transpose of the product instead. That swaps a and b.
	isSwapped := p.TransposeB && p.M < min(p.N, kernels.CPUTileHeight)
	if isSwapped {
		a, b = b, a
		p = kernels.Product{M: p.N, N: p.M, K: p.K, TransposeA: !p.TransposeB, TransposeB: !p.TransposeA}
	}
	shape := vyre.Grid(tilesOf(p, kernels.CPUTileHeight, kernels.CPUTileWidth)).Block(kernels.CPUTileWidth)
	dispatch(r, arithmeticOf[A]().instance("MatMulCPU"), shape, c, plainFactors(a), plainFactors(b), p, isSwapped)
}

// recordMatVec sets each element of y to the dot product of x with a row of a, or with a column.
func recordMatVec[C Accumulator, A Factor](r *vyre.Recorder, y *vyre.Buffer[C], a, x *vyre.Buffer[A], byColumns bool) {
	types := arithmeticOf[A]()
	switch {
	case byColumns:
		recordDotColumns(r, y, a, x)
	case targetOf(r).isCPU:
		dispatch(r, types.instance("DotRowsCPU"), vyre.Threads(y.Len()).Block(kernel.WarpSize), y, plainFactors(a), plainFactors(x))
	default:
		recordDotRows(r, y, a, x)
	}
}

func recordDotRows[C Accumulator, A Factor](r *vyre.Recorder, y *vyre.Buffer[C], a, x *vyre.Buffer[A]) {
	// Split the rows only if they are too few to keep the device busy.
	const warpsPerUnit, minLength = 16, 2048
	length := partLength(x.Len(), warpsPerUnit*targetOf(r).units/y.Len(), minLength, kernel.WarpSize)
	recordInParts(r, y, divideUp(x.Len(), length), func(partial *vyre.Buffer[C]) {
		dispatch(r, arithmeticOf[A]().instance("DotRows"), warps(r, partial.Len()), partial, plainFactors(a), plainFactors(x), y.Len(), length)
	})
}

func recordDotColumns[C Accumulator, A Factor](r *vyre.Recorder, y *vyre.Buffer[C], a, x *vyre.Buffer[A]) {
	// Split the rows only if the columns are too few to keep the device busy.
	const blocksPerUnit, minRows = 8, 64
	across := divideUp(y.Len(), blockThreads)
	parts := min(divideUp(blocksPerUnit*targetOf(r).units, across), divideUp(x.Len(), minRows), maxParts)
	recordInParts(r, y, parts, func(partial *vyre.Buffer[C]) {
		dispatch(r, arithmeticOf[A]().instance("DotColumns"), vyre.Grid(across, parts).Block(blockThreads),
			partial, plainFactors(a), plainFactors(x), y.Len(), divideUp(x.Len(), parts))
	})
}
