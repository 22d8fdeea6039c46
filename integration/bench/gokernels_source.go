package main

import (
	"sync/atomic"

	"github.com/vyre-runtime/vyre/engine/kernel"
)

// These are the kernels of testdata/kernels.cu, with the same algorithms. This
// file is also the source that is compiled for a device.

const (
	blockSize = 256
	tileSize  = 16
)

func Saxpy(t *kernel.Thread, a float32, x, y []float32) {
	if i := t.Global.X; i < len(x) && i < len(y) {
		y[i] += a * x[i]
	}
}

func Reduce(t *kernel.Thread, in, total []int32) {
	if t.BlockDim.X > blockSize || len(total) == 0 {
		return
	}
	sums, me := kernel.Shared[[blockSize]int32](t), t.Local.X
	if i := t.Global.X; i < len(in) {
		sums[me] = in[i]
	}
	t.Sync()
	for step := t.BlockDim.X / 2; step > 0; step >>= 1 {
		if me < step {
			sums[me] += sums[me+step]
		}
		t.Sync()
	}
	if me == 0 {
		atomic.AddInt32(&total[0], sums[0])
	}
}

func Matmul(t *kernel.Thread, n int, a, b, c []float32) {
	ta := kernel.Shared[[tileSize][tileSize]float32](t)
	tb := kernel.Shared[[tileSize][tileSize]float32](t)
	x, y := t.Local.X, t.Local.Y
	row, col := t.Block.Y*tileSize+y, t.Block.X*tileSize+x
	var sum float32
	for base := 0; base < n; base += tileSize {
		ta[y][x] = a[row*n+base+x]
		tb[y][x] = b[(base+y)*n+col]
		t.Sync()
		for k := range tileSize {
			sum += ta[y][k] * tb[k][x]
		}
		t.Sync()
	}
	c[row*n+col] = sum
}

func Mandelbrot(t *kernel.Thread, n int, limit int32, counts []int32) {
	px, py := t.Global.X, t.Global.Y
	if px >= n || py >= n {
		return
	}
	step := 3 / float32(n)
	cx, cy := float32(float32(px)*step)-2, float32(float32(py)*step)-1.5
	var x, y float32
	var i int32
	for ; i < limit; i++ {
		xx, yy := float32(x*x), float32(y*y)
		if xx+yy > 4 {
			break
		}
		x, y = xx-yy+cx, float32((x+x)*y)+cy
	}
	counts[py*n+px] = i
}

func HistogramGlobal(t *kernel.Thread, data []uint8, bins []uint32) {
	if i := t.Global.X; i < len(data) && len(bins) >= 256 {
		atomic.AddUint32(&bins[data[i]], 1)
	}
}

func HistogramShared(t *kernel.Thread, data []uint8, bins []uint32) {
	mine := kernel.Shared[[256]uint32](t)
	for i := t.Global.X; i < len(data); i += t.GridDim.X * t.BlockDim.X {
		atomic.AddUint32(&mine[data[i]], 1)
	}
	t.Sync()
	for i := t.Local.X; i < len(mine); i += t.BlockDim.X {
		atomic.AddUint32(&bins[i], mine[i])
	}
}
