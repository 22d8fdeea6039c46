package algotest

import (
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre"
)

const blockKernels = `package kernels

import (
	"github.com/vyre-runtime/vyre/engine/kernel"
	"github.com/vyre-runtime/vyre/engine/kernel/block"
)

// compose joins two functions a*x + b, which is associative and not commutative.
func compose(f, g [2]int32) [2]int32 { return [2]int32{f[0] * g[0], f[1]*g[0] + g[1]} }

func Collect(t *kernel.Thread, x []int32, out [][10]int32) {
	i := block.Rank(t)
	for range 2 { // The second turn reuses the shared memory of the first.
		v, f := x[i], [2]int32{3, x[i]}
		before, total := block.ExclusiveSum(t, v)
		fBefore, fTotal := block.ExclusiveScan(t, f, [2]int32{1, 5}, compose)
		out[i] = [10]int32{
			block.Sum(t, v), block.Min(t, v), block.Max(t, v), block.InclusiveSum(t, v), before, total,
			block.Reduce(t, f, compose)[1], block.Scan(t, f, compose)[1], fBefore[1], fTotal[1],
		}
	}
}

func Sort(t *kernel.Thread, x []float32) {
	shared := kernel.Shared[[1000]float32](t)[:len(x)]
	for i := block.Rank(t); i < len(x); i += block.Size(t) {
		shared[i] = x[i]
	}
	block.Sort(t, shared)
	for i := block.Rank(t); i < len(x); i += block.Size(t) {
		x[i] = shared[i]
	}
}`

// CheckBlockLibrary checks the sums, scans and sort of package block, for several shapes of block.
func (c *Checker) CheckBlockLibrary() {
	collect, err := c.Runtime.CompileGo(c.Context(), blockKernels, "Collect")
	c.Must(err)
	sort, err := c.Runtime.CompileGo(c.Context(), blockKernels, "Sort")
	c.Must(err)
	for _, block := range [][]int{{1, 1, 1}, {32, 1, 1}, {5, 7, 3}, {512, 1, 1}} {
		shape := vyre.Grid(1).Block(block...)
		n := block[0] * block[1] * block[2]
		x := ExactNumbers[int32](c, n)
		want := make([][10]int32, n)
		got := make([][10]int32, n)
		sum := int32(0)
		composed := int32(0)
		fromFive := int32(5)
		for i, v := range x {
			want[i][4], want[i][8] = sum, fromFive
			sum += v
			composed = 3*composed + v
			fromFive = 3*fromFive + v
			want[i][3], want[i][7] = sum, composed
		}
		for i := range want {
			w := &want[i]
			w[0], w[1], w[2], w[5], w[6], w[9] = sum, slices.Min(x), slices.Max(x), sum, composed, fromFive
		}
		c.Must(collect.Dispatch(c.Context(), shape, vyre.In(x), vyre.Out(got)))
		WantSame(c, fmt.Sprint("the results of a block of ", block), got, want)

		for _, length := range []int{0, 1, 2, 3, 64, 65, 1000} {
			keys := EdgeCaseNumbers[float32](c, length)
			sorted := slices.Sorted(slices.Values(keys))
			c.Must(sort.Dispatch(c.Context(), shape, vyre.InOut(keys)))
			WantSame(c, fmt.Sprint("the sort of a block of ", block), keys, sorted)
		}
	}
}
