package matrices

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

func mmaProducts() (all []product) {
	add := func(m, k, target int, sum format, option string, factors ...format) {
		for _, a := range factors {
			for _, b := range factors {
				all = append(all, product{m, 8, k, sum, a, b, sum, option, target})
			}
		}
	}
	for _, sum := range []format{"f16", "f32"} {
		add(16, 8, 75, sum, "", "f16")
		add(16, 16, 80, sum, "", "f16")
		add(16, 16, 89, sum, "", "e4m3", "e5m2")
		add(16, 32, 89, sum, "", "e4m3", "e5m2")
	}
	add(8, 4, 80, "f64", "", "f64")
	for _, k := range []int{4, 8} {
		add(16, k, 80, "f32", "", "tf32")
		add(16, 2*k, 80, "f32", "", "bf16")
	}
	for _, k := range []int{4, 8, 16} {
		add(16, k, 90, "f64", "", "f64")
	}
	for _, option := range []string{"", ".satfinite"} {
		add(8, 16, 75, "s32", option, "s8", "u8")
		add(8, 32, 75, "s32", option, "s4", "u4")
		for _, k := range []int{16, 32} {
			add(16, k, 80, "s32", option, "s8", "u8")
			add(16, 2*k, 80, "s32", option, "s4", "u4")
		}
	}
	for _, option := range []string{".xor.popc", ".and.popc"} {
		add(8, 128, 80, "s32", option, "b1")
		add(16, 128, 80, "s32", option, "b1")
		add(16, 256, 80, "s32", option, "b1")
	}
	return all
}

// layout gives the row and the column of a lane's i-th element.
type layout func(lane, i int) (row, col int)

// layouts follows the formulas of the PTX ISA, under "Matrix Fragments for mma".
func (p product) layouts() (a, b, c layout) {
	run := max(32/p.a.bits(), 1) // how many neighbouring elements one register holds
	a = func(lane, i int) (row, col int) {
		group, thread := lane>>2, lane%4
		if p.m == 8 {
			return group, thread*run + i
		}
		return group + i/run%2*8, thread*run + i%run + i/(2*run)*4*run
	}
	b = func(lane, i int) (row, col int) { return lane%4*run + i%run + i/run*4*run, lane >> 2 }
	c = func(lane, i int) (row, col int) { return lane>>2 + i/2*8, lane%4*2 + i&1 }
	return a, b, c
}

// operand is a matrix fragment. In memory, each lane's elements follow those of the lane before.
type operand struct {
	name string
	format
	count int // the number of elements in each lane
	layout
}

func (o operand) bytes() int { return o.count * o.bits() / 8 }

// distribute encodes every lane's fragment, in order of lane. matrixOf returns the matrix that a lane holds
// a part of.
func (o operand) distribute(matrixOf func(lane int) matrix) []byte {
	return o.pack(32*o.count, func(i int) float64 {
		row, col := o.layout(i/o.count, i%o.count)
		return matrixOf(i / o.count)[row][col]
	})
}

// access returns the operand's vector of registers, their declaration, and code that loads or stores each.
// form is the format of one such instruction.
func (o operand) access(form, base string, offset int) (vector, declaration, code string) {
	typ, bits := o.register()
	n := 8 * o.bytes() / bits
	code = fmt.Sprintf("mad.wide.u32 %%at, %%lane, %d, %s;\n", o.bytes(), base)
	for i := range n {
		code += fmt.Sprintf(form+"\n", typ, o.name+strconv.Itoa(i), offset+i*bits/8)
	}
	return registers(o.name, n), fmt.Sprintf(".reg .%s %s<%d>;\n", typ, o.name, n), code
}

// mmaCase returns a case that runs an instruction on the operands D, A, B and C. One instruction can compute
// up to four independent products, and which returns the one that a lane takes part in.
func mmaCase(r *rand.Rand, name string, p product, operands [4]operand, which func(lane int) int) Case {
	result, body, store := operands[0].access("st.global.%[1]s [%%at+%[3]d], %[2]s;", "%out", 0)
	vectors, offset := []string{result}, 0
	for _, o := range operands[1:] {
		vector, declaration, load := o.access("ld.global.%s %s, [%%at+%d];", "%in", offset)
		vectors = append(vectors, vector)
		body += declaration + load
		offset += 32 * o.bytes()
	}
	body += name + " " + strings.Join(vectors, ", ") + ";\n" + store
	return newCase(name, p.target, body, func() (in, want []byte) {
		var all [4][4]matrix
		for i := range all {
			all[i][1], all[i][2], all[i][3], all[i][0] = p.random(r)
		}
		var data [4][]byte
		for i, o := range operands {
			data[i] = o.distribute(func(lane int) matrix { return all[which(lane)][i] })
		}
		return slices.Concat(data[1:]...), data[0]
	})
}

func (p product) mmaName(layouts string) string {
	before, after := p.option, ""
	if p.a == "b1" {
		before, after = after, before
	}
	return fmt.Sprintf("mma.sync.aligned.%s.%s%s.%s.%s.%s.%s%s", p.shape(), layouts, before, p.d, p.a, p.b, p.c, after)
}

func mmaCases(r *rand.Rand) (all []Case) {
	for _, p := range mmaProducts() {
		a, b, c := p.layouts()
		operands := [4]operand{{"d", p.d, p.m * p.n / 32, c}, {"a", p.a, p.m * p.k / 32, a}, {"b", p.b, p.k * p.n / 32, b}, {"c", p.c, p.m * p.n / 32, c}}
		all = append(all, mmaCase(r, p.mmaName("row.col"), p, operands, func(int) int { return 0 }))
	}
	return append(all, fourProductCases(r)...)
}

// fourProductCases returns the cases of mma.m8n8k4 on float16, in which a warp computes four products.
func fourProductCases(r *rand.Rand) (all []Case) {
	high := func(lane int) int { return lane / 16 * 4 }
	ofA := map[string]layout{
		"row": func(lane, i int) (int, int) { return lane%4 + high(lane), i },
		"col": func(lane, i int) (int, int) { return i + high(lane), lane % 4 },
	}
	ofB := map[string]layout{
		"row": func(lane, i int) (int, int) { return lane % 4, i + high(lane) },
		"col": func(lane, i int) (int, int) { return i, lane%4 + high(lane) },
	}
	ofSums := map[format]layout{
		"f16": ofA["row"],
		"f32": func(lane, i int) (int, int) { return lane&1 + i&2 + high(lane), i&4 + lane&2 + i&1 },
	}
	for _, layouts := range []string{"row.row", "row.col", "col.row", "col.col"} {
		for _, sums := range [][2]format{{"f16", "f16"}, {"f32", "f16"}, {"f32", "f32"}} {
			p := product{8, 8, 4, sums[0], "f16", "f16", sums[1], "", 75}
			operands := [4]operand{{"d", p.d, 8, ofSums[p.d]}, {"a", p.a, 4, ofA[layouts[:3]]}, {"b", p.b, 4, ofB[layouts[4:]]}, {"c", p.c, 8, ofSums[p.c]}}
			all = append(all, mmaCase(r, p.mmaName(layouts), p, operands, func(lane int) int { return lane / 4 % 4 }))
		}
	}
	return all
}
