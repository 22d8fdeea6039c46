package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// The tile of the product for a CPU. A thread takes a column, so a SIMD vector of threads holds part of a row,
// and multiplies it by one element of a.
const (
	CPUTileWidth  = 64
	CPUTileHeight = cpuBands * cpuBand

	// A tile is split into bands, whose rows of a are in shared memory together. A band is split into groups,
	// whose sums are in registers together.
	cpuBands = 8
	cpuBand  = 4 * cpuGroup
	cpuGroup = 5
	cpuDepth = CPUTileWidth
	// cpuPitch is odd, so that the compiler loads each element of a by itself. That is a broadcast.
	cpuPitch = cpuDepth + 1
)

// MatMulCPU computes a tile of the product in each block of [CPUTileWidth] threads.
// With transposeC it stores the product as N×M.
func MatMulCPU[C kernel.Number, A any, M Arithmetic[C, A]](t *kernel.Thread, c []C, a, b []A, p Product, transposeC bool) {
	var ops M
	left := kernel.Shared[[cpuBand][cpuPitch]C](t)
	right := kernel.Shared[[cpuDepth][CPUTileWidth]C](t)
	top, leftmost := p.corner(t, CPUTileHeight, CPUTileWidth)
	height, width := min(p.M-top, CPUTileHeight), min(p.N-leftmost, CPUTileWidth)
	x := t.Local.X

	var sums [CPUTileHeight / cpuGroup][cpuGroup]C
	for start := 0; start < p.K; start += cpuDepth {
		depth := min(p.K-start, cpuDepth)
		for d := depth; d < cpuDepth; d++ {
			right[d][x] = 0
		}
		if x < width {
			loadColumn(b, start, leftmost+x, depth, p.K, p.N, p.TransposeB, func(d int, v A) { right[d][x] = ops.widen(v) })
		}
		for band := 0; band < height; band += cpuBand {
			rows := min(height-band, cpuBand)
			if x < depth {
				loadColumn(a, top+band, start+x, rows, p.M, p.K, p.TransposeA, func(i int, v A) { left[i][x] = ops.widen(v) })
			} else {
				for i := range rows {
					left[i][x] = 0
				}
			}
			t.Sync()
			for first := 0; first < rows && x < width; first += cpuGroup {
				fromA := (*[cpuGroup][cpuPitch]C)(left[first:])
				group := &sums[(band+first)/cpuGroup]
				own := *group
				// These are two loops because the compiler unrolls only short ones in full.
				for outer := range cpuDepth / 16 {
					for inner := range 16 {
						d := outer*16 + inner
						fromB := right[d][x]
						for i := range own {
							own[i] = ops.mulAdd(fromA[i][d], fromB, own[i])
						}
					}
				}
				*group = own
			}
			t.Sync()
		}
	}
	if x >= width {
		return
	}
	for i := range height {
		sum := sums[i/cpuGroup][i%cpuGroup]
		if transposeC {
			c[(leftmost+x)*p.M+top+i] = sum
		} else {
			c[(top+i)*p.N+leftmost+x] = sum
		}
	}
}

// loadColumn passes count elements of a matrix to store, from a row downwards.
func loadColumn[A any](matrix []A, row, column, count, rows, columns int, isTransposed bool, store func(i int, v A)) {
	if isTransposed {
		for i := range count {
			store(i, matrix[column*rows+row+i])
		}
		return
	}
	for i := range count {
		store(i, matrix[(row+i)*columns+column])
	}
}
