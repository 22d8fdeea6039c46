package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/half"
)

func init() {
	register("cpu/tensor", tensorProduct)
	register("cpu/barrier", barrierAgainstSyncthreads)
	register("cpu/pipeline", pipelineAgainstC)
	register("cpu/labeled_partition", partitionAgainstC)
}

var idiomsPTX = string(must(testdata.ReadFile("testdata/sm80/idioms.ptx")))

// idiom puts a kernel of idioms.cu on a device, and checks its first launch.
func (s *session) idiom(d gpu.Device, w workload) contender {
	p, got := launchPTX(s.ctx, d, w, gpu.Module{File: "idioms.ptx", PTX: idiomsPTX, Entry: w.name})
	w.verify(d.Profile().Model, got)
	return s.repeating(p.run)
}

func tensorProduct(s *session) {
	n := s.sized(1024, 64)
	d := s.open(s.cpu(0))
	tiled := matmul(n)
	tiled.name, tiled.sources = "matmul", classicSources
	tensor := tiled
	tensor.name = "tensor_product"
	tensor.block = size2D{128, 1}
	tensor.buffers = slices.Clone(tiled.buffers)
	tensor.grid = func(size2D) size2D { return size2D{n / 64, n / 64} }
	for i, floats := range tiled.buffers[:2] {
		var halves []byte
		for _, x := range reinterpret[float32](floats) {
			halves = binary.LittleEndian.AppendUint16(halves, half.Float16.Round(float64(x)))
		}
		tensor.buffers[i] = halves
	}
	best := s.bestTimes(s.idiom(d, tensor), s.repeating(s.prepareNvcc(d, tiled).run))
	s.report(row{unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "tiled float32", target: atMost(1), note: fmt.Sprint(n, " cubed")})
}

const idiomThreads = 256

// ring is a workload in which each thread repeatedly combines its value with its neighbour's, so the
// block has to synchronise at every step. count is the number of blocks.
func ring(name string, count int) workload {
	return workload{name: name, grid: blocks(count), block: size2D{idiomThreads, 1}, buffers: [][]byte{make([]byte, 4*idiomThreads*count)},
		plain: func(out []byte) {
			for block := range count {
				values := reinterpret[uint32](out)[block*idiomThreads:][:idiomThreads]
				for t := range values {
					values[t] = uint32(t + block)
				}
				for range 64 {
					before := slices.Clone(values)
					for t := range values {
						values[t] = 2*before[t] + before[(t+1)%idiomThreads]
					}
				}
			}
		}}
}

func barrierAgainstSyncthreads(s *session) {
	count := s.sized(256, 2)
	d := s.open(s.cpu(0))
	best := s.bestTimes(s.idiom(d, ring("ring_barrier", count)), s.idiom(d, ring("ring_syncthreads", count)))
	s.report(row{unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "__syncthreads", target: atMost(5)})
}

// againstC compares a kernel with its twin in idioms.c, each on one core. The C program prints its
// time and a sum of its output, which must equal wantSum.
func (s *session) againstC(w workload, steps int, wantSum uint32) {
	var peer contender
	note := s.tryPeer(func() {
		program := filepath.Join(s.tempDir(), "idioms")
		s.output(nil, tool("cc"), "-O2", "-o", program, s.file("idioms.c"))
		peer = func() (took time.Duration) {
			var sum uint32
			must(fmt.Sscan(s.output(nil, program, strings.Fields(fmt.Sprintln(w.name, w.grid(w.block)[0], steps, s.scaled(50)))...), &took, &sum))
			if sum != wantSum {
				failf("C and plain Go disagree on %s", w.name)
			}
			return took
		}
	})
	best := s.bestTimes(s.idiom(s.open(s.cpu(1)), w), peer)
	s.report(row{unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "scalar C", target: atMost(10), note: cmp.Or(note, "on one core")})
}

func pipelineAgainstC(s *session) {
	const steps = 50
	count := s.sized(64, 2)
	in := make([]uint32, 64)
	for i := range in {
		in[i] = uint32(i*i + 1)
	}
	want := make([]uint32, count*idiomThreads)
	sum := uint32(0)
	for i := range want {
		for step, t := 0, i%idiomThreads; step < steps && t >= 32; step++ {
			want[i] += in[(step+t%32)%64] * uint32(t)
		}
		sum += want[i]
	}
	s.againstC(workload{name: "pipeline", grid: blocks(count), block: size2D{idiomThreads, 1}, scalars: []uint32{steps},
		buffers: [][]byte{reinterpret[byte](in), make([]byte, 4*len(want))}, plain: func(out []byte) { copy(out, reinterpret[byte](want)) }}, steps, sum)
}

func partitionAgainstC(s *session) {
	count := s.sized(4096, 4)
	counts := make([]uint32, 8)
	sum := uint32(0)
	for i := range uint32(count * idiomThreads) {
		kind := i * 2654435761 >> 29
		sum += counts[kind]
		counts[kind]++
	}
	s.againstC(workload{name: "labeled_partition", grid: blocks(count), block: size2D{idiomThreads, 1},
		buffers: [][]byte{make([]byte, 4*count*idiomThreads), make([]byte, 4*len(counts))}, plain: func(out []byte) { copy(out, reinterpret[byte](counts)) }}, 0, sum)
}
