package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// DotRows splits each row of a into parts of the given length. For each part it writes one row of y: the dot
// products of that part of every row of a with the same part of x. A warp takes one part of one row.
func DotRows[C kernel.Number, A any, M Arithmetic[C, A]](t *kernel.Thread, y []C, a, x []A, rows, length int) {
	if i := warpInGrid(t); i < len(y) {
		row := a[i%rows*len(x):][:len(x)]
		start := i / rows * length
		end := min(start+length, len(x))
		storeOnce(t, &y[i], kernel.WarpSum(t, dotLane[C, A, M](t, row[start:end], x[start:end])))
	}
}

// DotRowsCPU is [DotRows] for whole rows. A block is one warp, and takes 32 rows. The lanes work on each row
// together, and then each lane adds up the partial sums of one row. That needs no shuffles.
func DotRowsCPU[C kernel.Number, A any, M Arithmetic[C, A]](t *kernel.Thread, y []C, a, x []A) {
	parts := kernel.Shared[[lanes][lanes]C](t)
	first := t.Block.X * lanes
	for i := range min(len(y)-first, lanes) {
		parts[i][t.Local.X] = dotLane[C, A, M](t, a[(first+i)*len(x):][:len(x)], x)
	}
	t.Sync()
	if i := first + t.Local.X; i < len(y) {
		var sum C
		for lane := range lanes {
			sum += parts[t.Local.X][lane]
		}
		y[i] = sum
	}
}

// dotLane returns this lane's share of a dot product: every 32nd element, starting at the lane's index.
func dotLane[C kernel.Number, A any, M Arithmetic[C, A]](t *kernel.Thread, row, x []A) C {
	var ops M
	const dotBatch = 4
	var sum C
	done := 0
	for ; done+dotBatch*lanes <= len(x); done += dotBatch * lanes {
		left, right := (*[dotBatch * lanes]A)(row[done:]), (*[dotBatch * lanes]A)(x[done:])
		for j := range dotBatch {
			sum = ops.mulAdd(ops.widen(left[j*lanes+t.Lane()]), ops.widen(right[j*lanes+t.Lane()]), sum)
		}
	}
	for j := done + t.Lane(); j < len(x); j += lanes {
		sum = ops.mulAdd(ops.widen(row[j]), ops.widen(x[j]), sum)
	}
	return sum
}

// DotColumns splits the rows of a into parts of the given height. For each part it writes one row of y: the sum
// of the part's rows, each times its element of x. A thread takes one column of one part.
func DotColumns[C kernel.Number, A any, M Arithmetic[C, A]](t *kernel.Thread, y []C, a, x []A, width, height int) {
	var ops M
	column, part := t.Global.X, t.Block.Y
	if column >= width {
		return
	}
	const dotBatch = 4
	var sum C
	row, end := part*height, min((part+1)*height, len(x))
	for ; row+dotBatch <= end; row += dotBatch {
		for j := range dotBatch {
			sum = ops.mulAdd(ops.widen(a[(row+j)*width+column]), ops.widen(x[row+j]), sum)
		}
	}
	for ; row < end; row++ {
		sum = ops.mulAdd(ops.widen(a[row*width+column]), ops.widen(x[row]), sum)
	}
	y[part*width+column] = sum
}

// SumColumns sets each element of y to the sum of a column of a.
func SumColumns[C kernel.Number](t *kernel.Thread, y, a []C) {
	if column := t.Global.X; column < len(y) {
		var sum C
		for i := column; i < len(a); i += len(y) {
			sum += a[i]
		}
		y[column] = sum
	}
}
