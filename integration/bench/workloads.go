package main

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// workload is a kernel with its data. The kernel's arguments are the scalars and then the buffers.
// The last buffer is the output.
type workload struct {
	name    string
	sources *sources
	// operations is about how many 32-bit operations the job needs, or 0 if memory is its only limit.
	operations int
	// grid returns how many blocks of a given shape cover the job.
	grid  func(block size2D) size2D
	block size2D
	// poclBlocks are the work-group shapes to try on PoCL. The fastest is used.
	poclBlocks []size2D
	scalars    []uint32
	buffers    [][]byte
	// plain does the same job in plain Go, as a Go programmer would, usually on every core. Its output is the reference.
	plain func(out []byte)
	// cachedExpected, unless nil, returns plain's output, which it computes only once.
	cachedExpected func() []byte
	// near reports whether a float32 of the output is close enough. If it is nil, the output must be exact.
	near func(got, want float64) bool
}

// size2D is the width and height of a block or a grid.
type size2D [2]int

// threads returns a [workload.grid] that covers x by y threads.
func threads(x, y int) func(size2D) size2D {
	return func(block size2D) size2D { return size2D{(x + block[0] - 1) / block[0], (y + block[1] - 1) / block[1]} }
}

// blocks returns a [workload.grid] of n blocks, whatever their shape.
func blocks(n int) func(size2D) size2D { return func(size2D) size2D { return size2D{n, 1} } }

func (w workload) freshOutput() []byte { return bytes.Clone(w.buffers[len(w.buffers)-1]) }

// expected returns the output of one launch.
func (w workload) expected() []byte {
	if w.cachedExpected != nil {
		return w.cachedExpected()
	}
	want := w.freshOutput()
	w.plain(want)
	return want
}

// verify fails the benchmark unless got is the output of one launch. who names what produced it.
func (w workload) verify(who string, got []byte) {
	want := w.expected()
	same := bytes.Equal(got, want)
	if !same && w.near != nil {
		same = slices.EqualFunc(reinterpret[float32](got), reinterpret[float32](want), func(a, b float32) bool { return w.near(float64(a), float64(b)) })
	}
	if !same {
		failf("%s and plain Go disagree on %s", who, w.name)
	}
}

// reinterpret returns the memory of s as a slice of another type, without a copy.
func reinterpret[To, From any](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(&s[0])), len(s)*int(unsafe.Sizeof(s[0]))/int(unsafe.Sizeof(*new(To))))
}

// randomSmall returns n random whole numbers from 0 up to below. Sums of small whole numbers are exact in
// any order, even as floats. The same arguments always give the same numbers.
func randomSmall[T uint8 | int32 | uint32 | float32](n, below int) []T {
	r := rand.New(rand.NewPCG(uint64(n), uint64(below)))
	values := make([]T, n)
	for i := range values {
		values[i] = T(r.IntN(below))
	}
	return values
}

// onAllCores splits the range from 0 to n into small pieces, and shares them among one goroutine per core.
func onAllCores(n int, work func(from, to int)) {
	var next atomic.Int64
	var cores sync.WaitGroup
	piece := max(n/(32*runtime.GOMAXPROCS(0)), 1)
	for range runtime.GOMAXPROCS(0) {
		cores.Go(func() {
			for to := int(next.Add(int64(piece))); to-piece < n; to = int(next.Add(int64(piece))) {
				work(to-piece, min(to, n))
			}
		})
	}
	cores.Wait()
}

var (
	blocks1D = []size2D{{16, 1}, {64, 1}, {256, 1}, {1024, 1}}
	blocks2D = []size2D{{8, 8}, {16, 16}, {32, 32}}
)

var classicSources = &sources{name: "kernels", goSource: goSource, hasOpenCL: true}

// classics are the kernels of a first course on CUDA.
var classics = classicSources.kernels(map[string]func(by int) workload{
	"saxpy":            func(by int) workload { return saxpy(1 << 24 / by / by) },
	"reduce":           func(by int) workload { return reduce(1 << 24 / by / by) },
	"matmul":           func(by int) workload { return matmul(512 / by).withOperations(1 << 27 / by / by / by) },
	"mandelbrot":       func(by int) workload { return mandelbrot(1024 / by).withOperations(8 * 48 << 20 / by / by) },
	"histogram_global": func(by int) workload { return histogram(1<<24/by/by, 1).withOperations(2 * lookUpCost << 24 / by / by) },
	"histogram_shared": func(by int) workload {
		return histogram(1<<24/by/by, 256).withOperations(2 * lookUpCost << 24 / by / by)
	},
	"transpose": func(by int) workload { return transpose(4096 / by) },
	"stencil":   func(by int) workload { return stencil(4096 / by) },
	"scan":      func(by int) workload { return scan(4096/by/by, 1024) },
	"softmax":   func(by int) workload { return softmax(4096/by/by, 1024) },
	"spmv":      func(by int) workload { return spmv(1 << 18 / by / by) },
	"nbody":     func(by int) workload { return nbody(4096 / by).withOperations(20 << 24 / by / by) },
})

func saxpy(n int) workload {
	const a = 2.5
	x := randomSmall[float32](n, 100)
	return workload{grid: threads(n, 1), block: size2D{256, 1}, poclBlocks: blocks1D, scalars: []uint32{uint32(n), math.Float32bits(a)},
		buffers: [][]byte{reinterpret[byte](x), reinterpret[byte](randomSmall[float32](n, 50))},
		plain: func(out []byte) {
			onAllCores(n, func(from, to int) {
				y := reinterpret[float32](out)[from:to]
				for i, v := range x[from:to] {
					y[i] += a * v
				}
			})
		}}
}

func reduce(n int) workload {
	in := randomSmall[int32](n, 100)
	return workload{grid: threads(n, 1), block: size2D{256, 1}, poclBlocks: blocks1D, scalars: []uint32{uint32(n)},
		buffers: [][]byte{reinterpret[byte](in), make([]byte, 4)},
		plain: func(out []byte) {
			onAllCores(n, func(from, to int) {
				var sum int32
				for _, v := range in[from:to] {
					sum += v
				}
				atomic.AddInt32(&reinterpret[int32](out)[0], sum)
			})
		}}
}

func matmul(n int) workload {
	a := randomSmall[float32](n*n, 10)
	b := randomSmall[float32](n*n, 11)
	return workload{grid: threads(n, n), block: size2D{16, 16}, poclBlocks: blocks2D, scalars: []uint32{uint32(n)},
		buffers: [][]byte{reinterpret[byte](a), reinterpret[byte](b), make([]byte, 4*n*n)},
		plain: func(out []byte) {
			onAllCores(n, func(from, to int) {
				for row := from; row < to; row++ {
					c := reinterpret[float32](out)[row*n:][:n]
					clear(c)
					for k, factor := range a[row*n:][:n] {
						for col, v := range b[k*n:][:n] {
							c[col] += factor * v
						}
					}
				}
			})
		}}
}

func mandelbrot(n int) workload {
	const limit = 256
	step := 3 / float32(n)
	escape := func(cx, cy float32) (i int32) {
		for x, y := float32(0), float32(0); i < limit; i++ {
			xx, yy := float32(x*x), float32(y*y)
			if xx+yy > 4 {
				break
			}
			x, y = xx-yy+cx, float32((x+x)*y)+cy
		}
		return i
	}
	return workload{grid: threads(n, n), block: size2D{16, 16}, poclBlocks: blocks2D, scalars: []uint32{uint32(n), limit},
		buffers: [][]byte{make([]byte, 4*n*n)},
		plain: func(out []byte) {
			counts := reinterpret[int32](out)
			onAllCores(n*n, func(from, to int) {
				for i := from; i < to; i++ {
					counts[i] = escape(float32(float32(i%n)*step)-2, float32(float32(i/n)*step)-1.5)
				}
			})
		}}
}

func histogram(n, perThread int) workload {
	data := randomSmall[uint8](n, 256)
	return workload{grid: threads(n/perThread, 1), block: size2D{256, 1}, poclBlocks: blocks1D, scalars: []uint32{uint32(n)},
		buffers: [][]byte{data, make([]byte, 4*256)},
		plain: func(out []byte) {
			onAllCores(n, func(from, to int) {
				var mine [256]uint32
				for _, v := range data[from:to] {
					mine[v]++
				}
				for bin, count := range mine {
					atomic.AddUint32(&reinterpret[uint32](out)[bin], count)
				}
			})
		}}
}

func transpose(n int) workload {
	in := randomSmall[float32](n*n, 1<<20)
	return workload{grid: func(b size2D) size2D { return size2D{n / b[0], n / b[0]} }, block: size2D{32, 8},
		poclBlocks: []size2D{{16, 16}, {32, 8}, {32, 32}, {64, 16}}, scalars: []uint32{uint32(n)},
		buffers: [][]byte{reinterpret[byte](in), make([]byte, 4*n*n)},
		plain: func(out []byte) {
			const tile = 16
			turned := reinterpret[float32](out)
			onAllCores(n/tile, func(from, to int) {
				for top := from * tile; top < to*tile; top += tile {
					for x := range n {
						column := turned[x*n+top:][:tile]
						for y := range column {
							column[y] = in[(top+y)*n+x]
						}
					}
				}
			})
		}}
}

func stencil(n int) workload {
	in := randomSmall[float32](n*n, 1000)
	return workload{grid: threads(n, n), block: size2D{32, 8}, poclBlocks: []size2D{{32, 8}, {256, 1}, {1024, 1}}, scalars: []uint32{uint32(n)},
		buffers: [][]byte{reinterpret[byte](in), make([]byte, 4*n*n)},
		plain: func(out []byte) {
			onAllCores(n, func(from, to int) {
				for y := from; y < to; y++ {
					row, next := in[y*n:][:n], reinterpret[float32](out)[y*n:][:n]
					if y == 0 || y == n-1 {
						copy(next, row)
						continue
					}
					above, below := in[(y-1)*n:][:n], in[(y+1)*n:][:n]
					next[0], next[n-1] = row[0], row[n-1]
					for x := 1; x < n-1; x++ {
						next[x] = 0.5*row[x] + 0.125*(row[x-1]+row[x+1]+above[x]+below[x])
					}
				}
			})
		}}
}

func scan(rows, cols int) workload {
	in := randomSmall[int32](rows*cols, 100)
	return workload{grid: blocks(rows), block: size2D{256, 1}, poclBlocks: blocks1D, scalars: []uint32{uint32(cols)},
		buffers: [][]byte{reinterpret[byte](in), make([]byte, 4*rows*cols)},
		plain: func(out []byte) {
			onAllCores(rows, func(from, to int) {
				for row := from; row < to; row++ {
					sums := reinterpret[int32](out)[row*cols:][:cols]
					sum := int32(0)
					for i, v := range in[row*cols:][:cols] {
						sum += v
						sums[i] = sum
					}
				}
			})
		}}
}

// randomReal returns numbers from 0 up to below.
func randomReal(n int, below float32) []float32 {
	const steps = 1 << 20
	values := randomSmall[float32](n, steps)
	for i := range values {
		values[i] *= below / steps
	}
	return values
}

func softmax(rows, cols int) workload {
	in := randomReal(rows*cols, 10)
	return workload{grid: blocks(rows), block: size2D{256, 1}, poclBlocks: blocks1D, scalars: []uint32{uint32(cols)},
		buffers: [][]byte{reinterpret[byte](in), make([]byte, 4*rows*cols)},
		near:    func(got, want float64) bool { return math.Abs(got-want) <= 1e-4*want },
		plain: func(out []byte) {
			onAllCores(rows, func(from, to int) {
				for row := from; row < to; row++ {
					scores := in[row*cols:][:cols]
					shares := reinterpret[float32](out)[row*cols:][:cols]
					most, sum := slices.Max(scores), float32(0)
					for i, v := range scores {
						shares[i] = float32(math.Exp(float64(v - most)))
						sum += shares[i]
					}
					for i, scale := 0, 1/sum; i < cols; i++ {
						shares[i] *= scale
					}
				}
			})
		}}
}

// spmv has from 0 to 32 entries in a row, in any columns.
func spmv(n int) workload {
	starts := make([]int32, n+1)
	for row, entries := range randomSmall[int32](n, 33) {
		starts[row+1] = starts[row] + entries
	}
	columns := randomSmall[int32](int(starts[n]), n)
	values := randomSmall[float32](int(starts[n]), 10)
	x := randomSmall[float32](n, 100)
	return workload{grid: threads(n, 1), block: size2D{256, 1}, poclBlocks: blocks1D, scalars: []uint32{uint32(n)},
		buffers: [][]byte{reinterpret[byte](starts), reinterpret[byte](columns), reinterpret[byte](values), reinterpret[byte](x), make([]byte, 4*n)},
		plain: func(out []byte) {
			y := reinterpret[float32](out)
			onAllCores(n, func(from, to int) {
				for row := from; row < to; row++ {
					var sum float32
					for i := starts[row]; i < starts[row+1]; i++ {
						sum += values[i] * x[columns[i]]
					}
					y[row] = sum
				}
			})
		}}
}

func nbody(n int) workload {
	bodies := randomReal(4*n, 1)
	dt := 1 / float32(n) // so that a step changes a velocity by about 1
	return workload{grid: threads(n, 1), block: size2D{256, 1}, poclBlocks: []size2D{{16, 1}, {64, 1}, {256, 1}},
		scalars: []uint32{uint32(n), math.Float32bits(dt)}, buffers: [][]byte{reinterpret[byte](bodies), reinterpret[byte](randomReal(4*n, 2))},
		near: func(got, want float64) bool { return math.Abs(got-want) <= 1e-4 },
		plain: func(out []byte) {
			onAllCores(n, func(from, to int) {
				for i := from; i < to; i++ {
					me := [4]float32(bodies[4*i:])
					v := reinterpret[float32](out)[4*i:]
					var ax, ay, az float32
					for other := bodies; len(other) >= 4; other = other[4:] {
						dx := other[0] - me[0]
						dy := other[1] - me[1]
						dz := other[2] - me[2]
						inverse := 1 / float32(math.Sqrt(float64(dx*dx+dy*dy+dz*dz+0.01)))
						pull := other[3] * inverse * inverse * inverse
						ax, ay, az = ax+dx*pull, ay+dy*pull, az+dz*pull
					}
					v[0], v[1], v[2] = v[0]+dt*ax, v[1]+dt*ay, v[2]+dt*az
				}
			})
		}}
}
