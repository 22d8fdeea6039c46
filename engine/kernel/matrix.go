package kernel

import (
	"math"
	"unsafe"
)

// MatrixSize is the number of rows of a [MatrixA], of columns of a [MatrixB], and of both
// in an [Accumulator].
const MatrixSize = 16

// MatrixElement is what tensor cores multiply. They round a float32 to TF32, which has 10
// bits of fraction.
type MatrixElement interface {
	Float16 | BFloat16 | float32 | int8 | uint8
}

// MatrixSum is what products are added in: int32 for integers, and float32 for the others.
type MatrixSum interface{ float32 | int32 }

// depthBytes is the size of a row of a MatrixA.
const depthBytes = 32

// MatrixDepth returns the number of columns of a [MatrixA], and of rows of a [MatrixB].
// It is 8 for float32, 16 for the 16-bit floats, and 32 for integers.
func MatrixDepth[T MatrixElement]() int { return depthBytes / int(unsafe.Sizeof(*new(T))) }

// MatrixA is the left factor of [MultiplyAdd]: a tile of [MatrixSize] by [MatrixDepth]
// elements, spread over the lanes of a warp. Its zero value holds zeros.
//
// All 32 lanes have to call each method that takes a [Thread], with the same arguments.
// A stride counts the elements from the start of one row in memory to the next.
type MatrixA[T MatrixElement] struct{ rows tile[T] }

// MatrixB is the right factor of [MultiplyAdd]: a tile of [MatrixDepth] by [MatrixSize]
// elements. It is otherwise like a [MatrixA].
type MatrixB[T MatrixElement] struct{ columns tile[T] }

// tile is indexed by a row of A or a column of B, and then by depth.
type tile[T MatrixElement] [MatrixSize][depthBytes]T

// Load reads a tile that starts at from[0], and lies row by row.
func (a *MatrixA[T]) Load(t *Thread, from []T, stride int) { a.rows.load(t, from, stride, 1) }

// LoadTransposed reads a tile that lies column by column.
func (a *MatrixA[T]) LoadTransposed(t *Thread, from []T, stride int) { a.rows.load(t, from, 1, stride) }

// Fill sets every element.
func (a *MatrixA[T]) Fill(v T) { a.rows.fill(v) }

// Load reads a tile that starts at from[0], and lies row by row.
func (b *MatrixB[T]) Load(t *Thread, from []T, stride int) { b.columns.load(t, from, 1, stride) }

// LoadTransposed reads a tile that lies column by column.
func (b *MatrixB[T]) LoadTransposed(t *Thread, from []T, stride int) {
	b.columns.load(t, from, stride, 1)
}

// Fill sets every element.
func (b *MatrixB[T]) Fill(v T) { b.columns.fill(v) }

func (m *tile[T]) load(t *Thread, from []T, outerStride, depthStride int) {
	t.needWholeWarp()
	for outer := range m {
		for k := range MatrixDepth[T]() {
			m[outer][k] = from[outer*outerStride+k*depthStride]
		}
	}
}

func (m *tile[T]) fill(v T) {
	for outer := range m {
		for k := range MatrixDepth[T]() {
			m[outer][k] = v
		}
	}
}

func (t *Thread) needWholeWarp() {
	if t.Ballot(true) != 1<<WarpSize-1 {
		panic("a matrix operation needs all 32 lanes of the warp")
	}
}

// Accumulator is a square tile of sums, spread over the lanes of a warp.
type Accumulator[S MatrixSum] struct {
	// Values are this lane's elements. [Accumulator.Position] says where each one is.
	Values [8]S
}

// Position returns the place in the tile of the thread's Values[i].
func (c *Accumulator[S]) Position(t *Thread, i int) (row, column int) {
	return t.Lane()>>2 + (i&2)*4, (t.Lane()&3)*2 + i&1 + (i&4)*2
}

// Fill sets every element.
func (c *Accumulator[S]) Fill(v S) { c.Values = [...]S{v, v, v, v, v, v, v, v} }

// Load reads a tile that starts at from[0], and lies row by row.
func (c *Accumulator[S]) Load(t *Thread, from []S, stride int) {
	for i := range c.Values {
		row, column := c.Position(t, i)
		c.Values[i] = from[row*stride+column]
	}
}

// Store is the inverse of [Accumulator.Load]. Each lane writes its own elements.
func (c *Accumulator[S]) Store(t *Thread, to []S, stride int) {
	for i, v := range c.Values {
		row, column := c.Position(t, i)
		to[row*stride+column] = v
	}
}

// MultiplyAdd adds the product of a and b to c, on the tensor cores. All 32 lanes have to
// call it. Integers wrap. The last bits of a sum of floats differ between devices.
func MultiplyAdd[S MatrixSum, T MatrixElement](t *Thread, c *Accumulator[S], a MatrixA[T], b MatrixB[T]) {
	t.needWholeWarp()
	_, isInteger := factor(a.rows[0][0])
	if _, sumsIntegers := any(c.Values[0]).(int32); sumsIntegers != isInteger {
		panic("products of integers are added in int32, and those of floats in float32")
	}
	for i := range c.Values {
		row, column := c.Position(t, i)
		sum := 0.0
		for k := range MatrixDepth[T]() {
			x, _ := factor(a.rows[row][k])
			y, _ := factor(b.columns[column][k])
			sum += x * y
		}
		c.Values[i] += S(sum)
	}
}

// factor returns the value that tensor cores use for an element. A float32 is rounded to TF32.
func factor[T MatrixElement](element T) (value float64, isInteger bool) {
	switch v := any(element).(type) {
	case Float16:
		return v.wide(), false
	case BFloat16:
		return v.wide(), false
	case int8:
		return float64(v), true
	case uint8:
		return float64(v), true
	}
	// TF32 drops 13 bits, with ties away from zero.
	const dropped = 1<<13 - 1
	v := any(element).(float32)
	if v == v {
		v = math.Float32frombits((math.Float32bits(v) + (dropped+1)/2) &^ dropped)
	}
	return float64(v), false
}

// DP4A returns sum plus the dot product of the four bytes of x with those of y. The bytes
// are signed if T is.
func DP4A[T ~int32 | ~uint32](x, y, sum T) T {
	for shift := 0; shift < 32; shift += 8 {
		sum += (x << shift >> 24) * (y << shift >> 24)
	}
	return sum
}
