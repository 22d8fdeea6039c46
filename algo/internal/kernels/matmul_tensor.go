package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// MatMulTensor uses the same tile as [MatMulGPU]. Each of eight warps sums 64×32 of it.
const (
	warpHeight, warpWidth = 64, 32
	tensorDepth           = 64
	// tensorRoom is enough for a line of a panel with its padding, in any type.
	tensorRoom = tensorDepth + 16
)

// MatMulTensor is [MatMulGPU] on tensor cores.
func MatMulTensor[C kernel.MatrixSum, A kernel.MatrixElement](t *kernel.Thread, c []C, a, b []A, p Product, partDepth int) {
	const side = kernel.MatrixSize
	// Sixteen bytes of padding spread the lines over the banks of shared memory.
	step := kernel.MatrixDepth[A]()
	pitch := tensorDepth + step/2
	left := kernel.Shared[[GPUTile * tensorRoom]A](t)
	right := kernel.Shared[[GPUTile * tensorRoom]A](t)
	top, leftmost := p.corner(t, GPUTile, GPUTile)
	warpTop := t.Warp() / (GPUTile / warpWidth) * warpHeight
	warpLeft := t.Warp() % (GPUTile / warpWidth) * warpWidth

	var sums [warpHeight / side][warpWidth / side]kernel.Accumulator[C]
	first, end, offset := p.part(t, partDepth)
	for start := first; start < end; start += tensorDepth {
		loadLines(t, GPUTile, tensorDepth, a, top, p.M, start, p.K, !p.TransposeA, func(line, depth int, v A) { left[line*pitch+depth] = v })
		loadLines(t, GPUTile, tensorDepth, b, leftmost, p.N, start, p.K, p.TransposeB, func(line, depth int, v A) { right[line*pitch+depth] = v })
		t.Sync()
		for depth := 0; depth < tensorDepth; depth += step {
			var columns [warpWidth / side]kernel.MatrixB[A]
			for j := range columns {
				columns[j].LoadTransposed(t, right[(warpLeft+side*j)*pitch+depth:], pitch)
			}
			for i := range sums {
				var rows kernel.MatrixA[A]
				rows.Load(t, left[(warpTop+side*i)*pitch+depth:], pitch)
				for j := range columns {
					kernel.MultiplyAdd(t, &sums[i][j], rows, columns[j])
				}
			}
		}
		t.Sync()
	}
	for i := range sums {
		for j := range sums[i] {
			for own, sum := range sums[i][j].Values {
				y, x := sums[i][j].Position(t, own)
				row, column := top+warpTop+side*i+y, leftmost+warpLeft+side*j+x
				if row < p.M && column < p.N {
					c[offset+row*p.N+column] = sum
				}
			}
		}
	}
}
