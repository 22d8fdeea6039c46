package main

import (
	"os/exec"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo"
	"github.com/vyre-runtime/vyre/engine/kernel"
)

func init() { register("gpu/algo", func(s *session) { gpuAlgorithms(s.firstGPU()) }) }

// gpuAlgorithms compares package algo with CUB and cuBLAS. Each side is timed from the call until its
// work on the GPU has ended.
func gpuAlgorithms(g *gpuSession) {
	rt := g.start(g.opener(), vyre.Config{})
	factors := randomSmall[float32](2*g.productSide()*g.productSide(), 8)
	halves := make([]kernel.Float16, len(factors))
	for i, v := range factors {
		halves[i] = kernel.NewFloat16(v)
	}
	g.report(g.scanRow(rt), g.sortRow(rt), productRow(g, rt, "float32", factors, factors), productRow(g, rt, "float16", halves, factors))
}

func (g *gpuSession) productSide() int { return g.sized(4096, 8) }

func (g *gpuSession) keys() []uint32 { return randomKeys(g.sized(1<<25, 1000)) }

func (g *gpuSession) runs() int { return g.sized(20, 1) }

func checksum(x []uint32) float64 {
	var sum uint32
	for _, v := range x {
		sum = 31*sum + v
	}
	return float64(sum)
}

func (g *gpuSession) scanRow(rt *vyre.Runtime) row {
	x := g.keys()
	dst := upload(g.session, rt, x)
	src := upload(g.session, rt, x)
	want := slices.Clone(x)
	for i := 1; i < len(want); i++ {
		want[i] += want[i-1]
	}
	ours := fastestOf(g.runs(), func() { check(algo.Scan(g.ctx, dst, src)) })
	wantContent(g.session, dst, want)
	return g.completeRow(row{name: "scan", peerName: "CUB", target: atMost(1.25)}, ours, func() contender {
		return g.nativePeer(g.buildCUDA("cub_algorithms.cu"), reinterpret[byte](x), checksum(want), "scan", len(x), g.runs())
	})
}

func (g *gpuSession) sortRow(rt *vyre.Runtime) row {
	x := g.keys()
	original := upload(g.session, rt, x)
	keys := upload(g.session, rt, x)
	want := slices.Clone(x)
	radixSort(want, make([]uint32, len(x)))
	ours := g.withReset(g.runs(), func() { check(keys.CopyFrom(g.ctx, original)) }, func() { check(algo.Sort(g.ctx, keys)) })()
	wantContent(g.session, keys, want)
	return g.completeRow(row{name: "sort", peerName: "CUB", target: atMost(1.25)}, ours, func() contender {
		return g.nativePeer(g.buildCUDA("cub_algorithms.cu"), reinterpret[byte](x), checksum(want), "sort", len(x), g.runs())
	})
}

// productRow times a matrix product. factors holds the two matrices, one after the other, and values
// holds the same numbers as float32.
func productRow[A algo.Factor](g *gpuSession, rt *vyre.Runtime, name string, factors []A, values []float32) row {
	n := g.productSide()
	got := make([]float32, n*n)
	a := upload(g.session, rt, factors[:n*n])
	b := upload(g.session, rt, factors[n*n:])
	c := upload(g.session, rt, got)
	ours := fastestOf(g.runs(), func() { check(algo.MatMul(g.ctx, c, a, b, n, n, n)) })
	check(c.Read(g.ctx, 0, got))

	// This is Freivalds' check, that c·v is a·(b·v). Every sum is a whole number, exact in float64.
	v := make([]float64, n)
	for i, weight := range randomSmall[int32](n, 1000) {
		v[i] = float64(weight + 1)
	}
	if !slices.Equal(timesVector(got, v), timesVector(values[:n*n], timesVector(values[n*n:], v))) {
		failf("the product of %s is wrong", name)
	}
	input := unsafe.Slice((*byte)(unsafe.Pointer(&factors[0])), len(factors)*int(unsafe.Sizeof(factors[0])))
	return g.completeRow(row{name: name, peerName: "cuBLAS", target: atMost(1.5)}, ours, func() contender {
		return g.nativePeer(g.buildCUDA("cublas_product.cu", "-lcublas"), input, total(got), len(input)/len(factors), n, g.runs())
	})
}

func timesVector(matrix []float32, v []float64) []float64 {
	product := make([]float64, len(v))
	for i, element := range matrix {
		product[i/len(v)] += float64(element) * v[i%len(v)]
	}
	return product
}

// completeRow fills in our time and the peer's. A machine with a GPU may have no toolkit to build the
// peer with. The row then has only our time, and no target.
func (g *gpuSession) completeRow(r row, ours time.Duration, peer func() contender) row {
	r.unit, r.ours = "ms", ms(ours)
	if g.isReal() {
		r.note = g.tryPeer(func() { r.peer = ms(peer()()) })
	}
	if r.peer == 0 {
		r.peerName, r.target = "", nil
	}
	return r
}

// buildCUDA compiles a file of testdata for this machine's GPU, or skips.
func (s *session) buildCUDA(name string, flags ...string) (program string) {
	return once(s, name, func() string {
		s.file("gpu_peer.h")
		source := s.file(name)
		program := strings.TrimSuffix(source, ".cu")
		args := append([]string{"-O3", "-arch=native", "-o", program, source}, flags...)
		if log, err := exec.CommandContext(s.ctx, tool("nvcc"), args...).CombinedOutput(); err != nil {
			skipf("nvcc cannot build %s: %.300s", name, log)
		}
		return program
	})
}
