// Package algo has the standard parallel algorithms, for buffers and views of any length:
// reductions, scans, selection, histograms, sorting, top-k, random numbers and matrix products.
//
//	total, err := algo.Sum(ctx, x)
//	err = algo.SortPairs(ctx, keys, values)
//	err = algo.MatMul(ctx, c, a, b, m, n, k)
//
// A call takes effect wholly or not at all, and gives the same bits when it is repeated or replayed.
// An output may overlap an input: the result is as if the input had been copied first. Kernels are
// compiled at their first use and kept by the runtime. All functions are safe for concurrent use.
//
// Each algorithm also has a recorded form, such as [RecordSum], that adds its steps to a caller's
// [vyre.Sequence]. That form puts its results in buffers, and [vyre.Runtime.Record] returns its errors. It
// cannot see the arguments of a later run. So an argument of a run must not overlap another operand of the same
// algorithm, if either is written.
package algo
