package matrices

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

func wmmaProducts() (all []product) {
	for _, size := range [][2]int{{16, 16}, {32, 8}, {8, 32}} {
		m, n := size[0], size[1]
		all = append(all,
			product{m, n, 16, "f16", "f16", "f16", "f16", "", 75},
			product{m, n, 16, "f16", "f16", "f16", "f32", "", 75},
			product{m, n, 16, "f32", "f16", "f16", "f16", "", 75},
			product{m, n, 16, "f32", "f16", "f16", "f32", "", 75},
			product{m, n, 16, "f32", "bf16", "bf16", "f32", "", 80},
			product{m, n, 16, "s32", "s8", "s8", "s32", "", 75},
			product{m, n, 16, "s32", "u8", "u8", "s32", ".satfinite", 75})
	}
	return append(all,
		product{16, 16, 8, "f32", "tf32", "tf32", "f32", "", 80},
		product{8, 8, 4, "f64", "f64", "f64", "f64", "", 80},
		product{8, 8, 32, "s32", "s4", "s4", "s32", "", 75},
		product{8, 8, 32, "s32", "u4", "u4", "s32", ".satfinite", 75},
		product{8, 8, 128, "s32", "b1", "b1", "s32", ".xor.popc", 75},
		product{8, 8, 128, "s32", "b1", "b1", "s32", ".and.popc", 80})
}

// stored is a matrix in memory.
type stored struct {
	name string
	format
	rows, cols int
	order      string
	// padded makes the stride longer than a row or column, so the instruction has to state it.
	padded bool
}

// runs returns the number of rows, or of columns in "col" order, and the stride between them in elements.
func (s stored) runs() (count, stride int) {
	count, stride = s.rows, s.cols
	if s.order == "col" {
		count, stride = s.cols, s.rows
	}
	if s.padded {
		stride += 256 / s.bits()
	}
	return count, stride
}

func (s stored) bytes() int {
	count, stride := s.runs()
	return count * stride * s.bits() / 8
}

func (s stored) encode(m matrix) []byte {
	count, stride := s.runs()
	return s.pack(count*stride, func(i int) float64 {
		row, col := i/stride, i%stride
		if s.order == "col" {
			row, col = col, row
		}
		if row >= s.rows || col >= s.cols {
			return 0
		}
		return m[row][col]
	})
}

// parts returns the pieces of PTX from which a wmma.load or wmma.store of the matrix is put together.
func (s stored) parts(shape string) (vector, declaration, suffix, stride string) {
	typ, bits := s.register()
	n := s.rows * s.cols * s.bits() / 32 / bits
	if s.format == "f16" && s.name < "c" {
		n = 8
	}
	_, elements := s.runs()
	if s.padded {
		stride = ", " + strconv.Itoa(elements)
	}
	return registers(s.name, n), fmt.Sprintf(".reg .%s %s<%d>;\n", typ, s.name, n),
		fmt.Sprintf("%s.sync.aligned.%s.%s.global.%s", s.name, s.order, shape, s.format), stride
}

func (p product) wmmaName(layouts string) string {
	switch p.a {
	case "f16":
		return fmt.Sprintf("wmma.mma.sync.aligned.%s.%s.%s.%s", layouts, p.shape(), p.d, p.c)
	case "b1":
		return fmt.Sprintf("wmma.mma%s.sync.aligned.%s.%s.s32.b1.b1.s32", p.option, layouts, p.shape())
	}
	return fmt.Sprintf("wmma.mma.sync.aligned.%s.%s.%s.%s.%s.%s%s", layouts, p.shape(), p.d, p.a, p.b, p.c, p.option)
}

func wmmaCase(r *rand.Rand, p product, ofA, ofB, ofSums string, padded bool) Case {
	inputs := []stored{{"a", p.a, p.m, p.k, ofA, padded}, {"b", p.b, p.k, p.n, ofB, padded}, {"c", p.c, p.m, p.n, ofSums, padded}}
	output := stored{"d", p.d, p.m, p.n, ofSums, padded}
	result, body, storeSuffix, storeStride := output.parts(p.shape())
	vectors, offset := []string{result}, 0
	for _, s := range inputs {
		vector, declaration, suffix, stride := s.parts(p.shape())
		body += fmt.Sprintf("%swmma.load.%s %s, [%%in+%d]%s;\n", declaration, suffix, vector, offset, stride)
		vectors = append(vectors, vector)
		offset += s.bytes()
	}
	name := p.wmmaName(ofA + "." + ofB)
	body += fmt.Sprintf("%s %s;\nwmma.store.%s [%%out], %s%s;", name, strings.Join(vectors, ", "), storeSuffix, result, storeStride)
	return newCase(name, p.target, body, func() (in, want []byte) {
		a, b, c, d := p.random(r)
		return slices.Concat(inputs[0].encode(a), inputs[1].encode(b), inputs[2].encode(c)), output.encode(d)
	})
}

func wmmaCases(r *rand.Rand) (all []Case) {
	for _, p := range wmmaProducts() {
		all = append(all, wmmaCase(r, p, "row", "col", "row", false))
		if p.a.bits() >= 8 {
			all = append(all, wmmaCase(r, p, "col", "row", "col", true))
		} else {
			all = append(all, wmmaCase(r, p, "row", "col", "col", true))
		}
	}
	return all
}
