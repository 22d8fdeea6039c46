// Package kernels holds the kernel of the blur example.
package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// Pixel has the layout of one in an image.RGBA.
type Pixel [4]uint8

// Blur averages each pixel with those beside it in its row, the nearer weighing more.
// It writes the picture transposed, so a second pass blurs the columns and turns it back.
func Blur(t *kernel.Thread, width, height, radius int, from, to []Pixel) {
	i := t.Global.X
	if i >= width*height {
		return
	}
	x, y := i%width, i/width
	var r, g, b, a uint32
	for step := -radius; step <= radius; step++ {
		weight := uint32(radius + 1 - max(step, -step))
		p := from[y*width+min(max(x+step, 0), width-1)]
		r, g, b, a = r+weight*uint32(p[0]), g+weight*uint32(p[1]), b+weight*uint32(p[2]), a+weight*uint32(p[3])
	}
	total := uint32((radius + 1) * (radius + 1))
	to[x*height+y] = Pixel{mean(r, total), mean(g, total), mean(b, total), mean(a, total)}
}

func mean(sum, total uint32) uint8 { return uint8((sum + total/2) / total) }
