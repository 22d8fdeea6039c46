package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// Product describes c (M×N) = a (M×K) · b (K×N). Each is row-major, and a transposed operand is
// stored with its dimensions swapped.
type Product struct {
	M, N, K                int
	TransposeA, TransposeB bool
}

// corner returns the first row and column of the block's tile. The tiles are numbered along X alone, since only
// that axis of a grid can be very long.
func (p Product) corner(t *kernel.Thread, height, width int) (row, column int) {
	down := (p.M + height - 1) / height
	return t.Block.X % down * height, t.Block.X / down * width
}

// part returns the range of k that the block sums over, when k is split into parts of the given depth. offset
// is where in c the part's matrix of sums starts. The grid's Y axis numbers the parts.
func (p Product) part(t *kernel.Thread, depth int) (start, end, offset int) {
	start = t.Block.Y * depth
	return start, min(start+depth, p.K), t.Block.Y * p.M * p.N
}

// The tiles of the product for a GPU. The threads form a square, and each sums 8×8 or 4×4 in registers.
const (
	GPUTile      = 128
	SmallGPUTile = 64
	GPUThreads   = gpuSide * gpuSide
	// DepthStep is a whole number of panels, with tensor cores or without.
	DepthStep = tensorDepth

	gpuSide  = 16
	gpuDepth = 16
	// gpuPitch spreads a column of a panel over the banks of shared memory.
	gpuPitch = GPUTile + 4
	maxOwn   = GPUTile / gpuSide
)

// MatMulGPU computes a [GPUTile] of the product in each block of [GPUThreads]. It splits k into parts of
// partDepth, which is a multiple of [DepthStep], and writes a matrix to c for each part.
func MatMulGPU[C kernel.Number, A any, M Arithmetic[C, A]](t *kernel.Thread, c []C, a, b []A, p Product, partDepth int) {
	multiplyTile[C, A, M](t, c, a, b, p, partDepth, GPUTile)
}

// SmallMatMulGPU is [MatMulGPU] with a [SmallGPUTile].
func SmallMatMulGPU[C kernel.Number, A any, M Arithmetic[C, A]](t *kernel.Thread, c []C, a, b []A, p Product, partDepth int) {
	multiplyTile[C, A, M](t, c, a, b, p, partDepth, SmallGPUTile)
}

func multiplyTile[C kernel.Number, A any, M Arithmetic[C, A]](t *kernel.Thread, c []C, a, b []A, p Product, partDepth, tile int) {
	var ops M
	left := kernel.Shared[[gpuDepth][gpuPitch]C](t)
	right := kernel.Shared[[gpuDepth][gpuPitch]C](t)
	top, leftmost := p.corner(t, tile, tile)
	y, x := t.Local.X/gpuSide, t.Local.X%gpuSide
	own := tile / gpuSide // the rows, and the columns, that this thread sums
	// A thread's rows and columns come in groups of four, which it loads at once.
	position := func(thread, i int) int { return (i/4*gpuSide+thread)*4 + i%4 }

	var sums [maxOwn][maxOwn]C
	first, end, offset := p.part(t, partDepth)
	for start := first; start < end; start += gpuDepth {
		loadLines(t, tile, gpuDepth, a, top, p.M, start, p.K, !p.TransposeA, func(line, depth int, v A) { left[depth][line] = ops.widen(v) })
		loadLines(t, tile, gpuDepth, b, leftmost, p.N, start, p.K, p.TransposeB, func(line, depth int, v A) { right[depth][line] = ops.widen(v) })
		t.Sync()
		for depth := range gpuDepth {
			var fromA, fromB [maxOwn]C
			for i := range own {
				fromA[i], fromB[i] = left[depth][position(y, i)], right[depth][position(x, i)]
			}
			for i := range own {
				for j := range own {
					sums[i][j] = ops.mulAdd(fromA[i], fromB[j], sums[i][j])
				}
			}
		}
		t.Sync()
	}
	for i := range own {
		for j := range own {
			row, column := top+position(y, i), leftmost+position(x, j)
			if row < p.M && column < p.N {
				c[offset+row*p.N+column] = sums[i][j]
			}
		}
	}
}

// loadLines loads a panel of an operand with the whole block, and passes each element to store. Elements past
// the operand's edges are zeros. A line is a row of a or a column of b. The panel is lines by depth, and the
// operand is size by k. isAlongK means that each line is contiguous in memory.
func loadLines[A any](t *kernel.Thread, lines, depth int, src []A, firstLine, size, start, k int, isAlongK bool, store func(line, depth int, v A)) {
	const together = 4 // loads that are in flight before the first store waits for one
	load := func(position func(i int) (line, d int), lineStride, depthStride int) {
		for first := 0; first < depth*lines; first += together * GPUThreads {
			var loaded [together]A
			for j := range loaded {
				line, d := position(first + j*GPUThreads + t.Local.X)
				if firstLine+line < size && start+d < k {
					loaded[j] = src[(firstLine+line)*lineStride+(start+d)*depthStride]
				}
			}
			for j, v := range loaded {
				line, d := position(first + j*GPUThreads + t.Local.X)
				store(line, d, v)
			}
		}
	}
	if isAlongK {
		load(func(i int) (int, int) { return i / depth, i % depth }, k, 1)
	} else {
		load(func(i int) (int, int) { return i % lines, i / lines }, 1, size)
	}
}
