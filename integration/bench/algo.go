package main

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo"
)

func init() {
	register("algo/sum", algoSum)
	register("algo/scan", algoScan)
	register("algo/sort", algoSort)
}

// algoRuntime has the default settings, so its buffers are journalled as a service's are.
func (s *session) algoRuntime() *vyre.Runtime { return s.start(s.cpu(0), vyre.Config{}) }

func upload[E any](s *session, rt *vyre.Runtime, data []E) *vyre.Buffer[E] {
	return must(vyre.Upload(s.ctx, rt, data))
}

func wantContent[E comparable](s *session, b *vyre.Buffer[E], want []E) {
	got := make([]E, b.Len())
	check(b.Read(s.ctx, 0, got))
	if !slices.Equal(got, want) {
		failf("the result differs from plain Go's")
	}
}

// onEachCore gives each core one part of the range from 0 to n.
func onEachCore(n int, work func(core, from, to int)) {
	var running sync.WaitGroup
	cores := runtime.GOMAXPROCS(0)
	for core := range cores {
		running.Go(func() { work(core, core*n/cores, (core+1)*n/cores) })
	}
	running.Wait()
}

// sumsOfParts divides x among the cores, and returns the sum of each part.
func sumsOfParts(x []int32) []int32 {
	sums := make([]int32, runtime.GOMAXPROCS(0))
	onEachCore(len(x), func(core, from, to int) { sums[core] = sumOf(x[from:to]) })
	return sums
}

func sumOf(x []int32) (sum int32) {
	for _, v := range x {
		sum += v
	}
	return sum
}

func algoSum(s *session) {
	x := randomSmall[int32](s.scaled(1<<24), 1000)
	buffer := upload(s, s.algoRuntime(), x)
	var got, want int32
	best := s.bestTimes(
		s.repeating(func() { got = must(algo.Sum(s.ctx, buffer)) }),
		s.repeating(func() { want = sumOf(sumsOfParts(x)) }))
	if got != want {
		failf("the sum is %d, and plain Go's is %d", got, want)
	}
	s.report(row{unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "Go on all cores", target: atMost(1.1)})
}

func algoScan(s *session) {
	x := randomSmall[int32](s.scaled(1<<24), 1000)
	want := make([]int32, len(x))
	rt := s.algoRuntime()
	dst := upload(s, rt, want)
	src := upload(s, rt, x)
	best := s.bestTimes(
		s.repeating(func() { check(algo.Scan(s.ctx, dst, src)) }),
		s.repeating(func() {
			sums := sumsOfParts(x)
			onEachCore(len(x), func(core, from, to int) {
				sum, out := sumOf(sums[:core]), want[from:to]
				for i, v := range x[from:to] {
					sum += v
					out[i] = sum
				}
			})
		}))
	wantContent(s, dst, want)
	s.report(row{unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "Go on all cores", target: atMost(1.1)})
}

func randomKeys(n int) []uint32 {
	keys := make([]uint32, n)
	r := rand.New(rand.NewPCG(5, 6))
	for i := range keys {
		keys[i] = r.Uint32()
	}
	return keys
}

// radixSort counts all four bytes of the keys in one pass, and then makes a sorting pass for each byte.
func radixSort(keys, spare []uint32) {
	var places [4][256]uint32
	for _, key := range keys {
		places[0][uint8(key)]++
		places[1][uint8(key>>8)]++
		places[2][uint8(key>>16)]++
		places[3][key>>24]++
	}
	for pass := range places {
		next, total := &places[pass], uint32(0)
		for digit, count := range next {
			next[digit], total = total, total+count
		}
		shift := 8 * uint(pass) % 32
		for _, key := range keys {
			digit := uint8(key >> shift)
			spare[next[digit]] = key
			next[digit]++
		}
		keys, spare = spare, keys
	}
}

// withReset returns a contender for work that overwrites its input. It calls restore before each run,
// and times only work.
func (s *session) withReset(runs int, restore, work func()) contender {
	return func() time.Duration {
		best := maxDuration
		for range runs {
			restore()
			best = min(best, timed(work))
		}
		return best
	}
}

func algoSort(s *session) {
	x := randomKeys(s.scaled(10_000_000))
	rt := s.algoRuntime()
	original := upload(s, rt, x)
	keys := upload(s, rt, x)
	sorted := slices.Clone(x)
	byRadix := slices.Clone(x)
	spare := slices.Clone(x)
	best := s.bestTimes(
		s.withReset(3, func() { check(keys.CopyFrom(s.ctx, original)) }, func() { check(algo.Sort(s.ctx, keys)) }),
		s.withReset(1, func() { copy(sorted, x) }, func() { slices.Sort(sorted) }),
		s.withReset(3, func() { copy(byRadix, x) }, func() { radixSort(byRadix, spare) }))
	wantContent(s, keys, sorted)
	wantContent(s, keys, byRadix)
	s.report(row{name: "slices", unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "slices.Sort", target: atMost(0.1)})
	s.report(row{name: "radix", unit: "ms", ours: ms(best[0]), peer: ms(best[2]), peerName: "a Go radix sort on one core", target: atMost(1)})
}
