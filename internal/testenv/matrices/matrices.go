// Package matrices has a test kernel for each dense form of the tensor-core instructions from
// sm_75 to sm_90, with its input and its expected output. It shares no code with any device.
package matrices

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Case is a kernel k(in, out) for one block of Threads threads.
type Case struct {
	Name, PTX string
	// Target is the oldest GPU generation that has the instruction.
	Target   int
	In, Want []byte
}

// Threads is the size of a case's block: two warps, each with its own data.
const Threads = 64

// All returns the same cases every time.
func All() []Case {
	r := rand.New(rand.NewPCG(5, 6))
	return slices.Concat(mmaCases(r), wmmaCases(r), moveCases(r))
}

// newCase wraps a body of PTX in a kernel. The body finds its warp's parts of the buffers at %in and %out.
// warp is called once for each warp, and returns that warp's input and expected output.
func newCase(name string, target int, body string, warp func() (in, want []byte)) Case {
	c := Case{Name: name, Target: target}
	for range Threads / 32 {
		in, want := warp()
		c.In, c.Want = append(c.In, in...), append(c.Want, want...)
	}
	version := map[int]string{75: "7.0", 80: "7.1", 89: "8.7", 90: "7.8"}[target]
	c.PTX = fmt.Sprintf(`.version %s
.target sm_%d
.address_size 64
.entry k(.param .u64 in, .param .u64 out) {
.reg .b64 %%in, %%out, %%at; .reg .b32 %%lane, %%warp;
ld.param.u64 %%in, [in]; ld.param.u64 %%out, [out]; mov.u32 %%lane, %%laneid; mov.u32 %%warp, %%tid.x; shr.u32 %%warp, %%warp, 5;
mad.wide.u32 %%in, %%warp, %d, %%in; mad.wide.u32 %%out, %%warp, %d, %%out;
%s
}
`, version, target, len(c.In)/2, len(c.Want)/2, body)
	return c
}

// registers returns the vector "{name0, name1, ...}" of the n registers that "name<n>" declares.
func registers(name string, n int) string {
	names := make([]string, n)
	for i := range names {
		names[i] = name + strconv.Itoa(i)
	}
	return "{" + strings.Join(names, ", ") + "}"
}

// format is the PTX type of a matrix's elements, such as "f16" or "s8".
type format string

func (f format) bits() int {
	if f == "e4m3" || f == "e5m2" {
		return 8
	}
	n, _ := strconv.Atoi(strings.TrimLeft(string(f), "bfstu"))
	return n
}

func (f format) isInteger() bool { return f[0] == 's' || f[0] == 'u' || f == "b1" }

// register returns the type and the width of the registers that hold elements of this format.
func (f format) register() (typ string, bits int) {
	if f == "f32" || f == "f64" {
		return string(f), f.bits()
	}
	return "b32", 32
}

// random returns a value that keeps every sum exact. Integers reach to or near their type's limits.
func (f format) random(r *rand.Rand) float64 {
	switch {
	case f == "s32":
		return float64([]int32{math.MinInt32 + 20, 5, math.MaxInt32 - 20}[r.IntN(3)])
	case f[0] == 's':
		return float64(r.IntN(1<<f.bits()) - 1<<(f.bits()-1))
	case f.isInteger():
		return float64(r.IntN(1 << f.bits()))
	}
	return float64(r.IntN(13)-6) / 2
}

func (f format) encode(x float64) uint64 {
	switch {
	case f.isInteger():
		return uint64(int64(x))
	case f == "f64":
		return math.Float64bits(x)
	case x == 0:
		return 0
	}
	exponentBits := map[format]int{"e4m3": 4, "e5m2": 5, "f16": 5, "bf16": 8, "tf32": 8, "f32": 8}[f]
	fractionBits := f.bits() - 1 - exponentBits
	fraction, exponent := math.Frexp(math.Abs(x))
	bits := uint64(exponent+1<<(exponentBits-1)-2)<<fractionBits | uint64(math.Ldexp(2*fraction-1, fractionBits))
	if x < 0 {
		bits |= 1 << (f.bits() - 1)
	}
	return bits
}

// pack encodes count elements, with no padding between them.
func (f format) pack(count int, element func(i int) float64) []byte {
	data := make([]byte, count*f.bits()/8)
	for i := range count {
		bits := f.encode(element(i))
		for bit := range f.bits() {
			at := i*f.bits() + bit
			data[at/8] |= byte(bits>>bit&1) << (at % 8)
		}
	}
	return data
}

type matrix [][]float64

func (f format) matrix(r *rand.Rand, rows, cols int) matrix {
	m := make(matrix, rows)
	for i := range m {
		for range cols {
			m[i] = append(m[i], f.random(r))
		}
	}
	return m
}

// product describes D = A×B + C.
type product struct {
	m, n, k    int
	d, a, b, c format
	// option is "", ".satfinite", ".xor.popc" or ".and.popc".
	option string
	target int
}

func (p product) shape() string { return fmt.Sprintf("m%dn%dk%d", p.m, p.n, p.k) }

func (p product) random(r *rand.Rand) (a, b, c, d matrix) {
	a = p.a.matrix(r, p.m, p.k)
	b = p.b.matrix(r, p.k, p.n)
	c = p.c.matrix(r, p.m, p.n)
	d = p.c.matrix(r, p.m, p.n) // overwritten below
	for i := range p.m {
		for j := range p.n {
			sum := c[i][j]
			for k := range p.k {
				if p.option == ".xor.popc" {
					sum += math.Abs(a[i][k] - b[k][j])
				} else {
					sum += a[i][k] * b[k][j]
				}
			}
			if p.option == ".satfinite" {
				sum = max(math.MinInt32, min(sum, math.MaxInt32))
			}
			d[i][j] = sum
		}
	}
	return a, b, c, d
}
