package gofront

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

const header = `package k
import ("math"; "sync/atomic"; "` + kernelPath + `")
var _, _ = math.Pi, atomic.AddInt32
`

func file(body, declarations string) string {
	return header + "func K(t *kernel.Thread, n int, s []int32) {\n" + body + "\n}\n" + declarations + "\n"
}

func compile(source []byte, entry string) (*tree.Kernel, error) {
	k, _, err := Compile(Request{Files: []File{{Name: "k.go", Source: source}}, Entry: entry})
	return k, err
}

func refused(t *testing.T, source, entry, want string) diag.Error {
	t.Helper()
	_, err := compile([]byte(source), entry)
	var e *diag.Error
	if !errors.As(err, &e) {
		t.Errorf("got %v, want a refusal of %q in\n%.300s", err, want, source)
		return diag.Error{}
	}
	if text := e.Error(); e.File != "k.go" || !strings.Contains(text, want) || e.Fix == "" || strings.Contains(text, "\n") || len(text) > 1000 {
		t.Errorf("got %.1000q, want a refusal of %q", text, want)
	}
	return *e
}

func accepted(t *testing.T, source, entry string) *tree.Kernel {
	t.Helper()
	k, err := compile([]byte(source), entry)
	if err == nil {
		err = tree.Verify(k)
	}
	if err != nil {
		t.Fatalf("%v in\n%.300s", err, source)
	}
	return k
}

// Each case marks with » where the refusal has to point.
func TestRefusalsNameTheConstructAndItsPlace(t *testing.T) {
	for _, c := range []struct{ body, declarations, want string }{
		{"m := »map[int]int{}; _ = m", "", "a map"},
		{"var »m map[int]int; _ = m", "", "a map"},
		{"_, _ = »table[1]", "var table map[int]int", "map lookup"},
		{"_ = »make([]int, n)", "", "allocation, by make"},
		{"_ = »new(int)", "", "allocation, by new"},
		{"s = »append(s, 1)", "", "allocation, by append"},
		{`x := »"text"; _ = x`, "", "a string"},
		{`_ = »"text"[n]`, "", "a string"},
		{`for range »"text" {}`, "", "a string"},
		{`_ = len(»string(rune(n)))`, "", "a string"},
		{"var »x any = n; _ = x", "", "an interface"},
		{"f(n)", "func f(»x any) {}", "an interface"},
		{"_ = f()", "func f() »error { return nil }", "an interface"},
		{"println(»s)", "", "printing a slice"},
		{"var f func(); f = func() { »f() }; f()", "", "recursion"},
		{"f := g; for range n { »f = func() { n++ } }; f()", "func g() {}", "keeping a function value"},
		{"_ = »kernel.Shared[func()](t)", "", "sharing a function"},
		{"_ = »math.J0", "", "math.J0"},
		{"var f func() bool; for range func(yield func() bool) { f = yield } {}; »f()", "", "after the loop"},
		{"»go f()", "func f() {}", "goroutine"},
		{"»defer f()", "func f() {}", "defer"},
		{"»select {}", "", "select"},
		{"»c <- 1", "var c chan int", "channel"},
		{"»<-c", "var c chan int", "channel"},
		{"»switch x.(type) {}", "var x any", "type switch"},
		{"_ = »x.(int)", "var x any", "type assertion"},
		{"»goto end; end:", "", "goto"},
		{"f(n)", "func f(n int) { g(n) }; func g(n int) { »f(n) }", "recursion"},
		{"»K(t, n, s)", "", "recursion"},
		{"»hits.Add(1)", "var hits atomic.Int32", "hits, which has no initial value"},
		{"_ = »math.J0(1)", "", "math.J0"},
		{"»kernel.Run(t.Global, t.Global, nil)", "", "kernel.Run"},
		{"»total++", "var total int", "package-level variable total"},
		{"»t.Global.X = 1", "", "writing to the kernel.Thread"},
		{"»panic(n)", "", "constant string"},
		{"_ = »kernel.Shared[[]int](t)", "", "sharing a slice"},
		{"p := &n; for i := range 2 { »p = &i }; _ = p", "", "address of a loop's variable"},
		{"p := &n; for i := 0; i < 2; i++ { »p = &i }; _ = p", "", "address of a loop's variable"},
		{"var keep [2][]int; for i := range 2 { a := [1]int{i}; »keep[i] = a[:] }", "", "address of a loop's variable"},
		{"for range 2 { f(&s) }", "func f(p *[]int32) { »*p = []int32{1} }", "address of a loop's variable"},
		{"var »p person; _ = p", "type person struct{ age int; name string }", "a string, within a struct of type k.person"},
		{"f(n)", "func f[T any](x T) { _ = »any(x) }", "an interface"},
		{"tree{}.size()", "type tree struct{ left *tree }; func (t tree) size() { »t.left.size() }", "recursion"},
		{"f(n)", "func f[T any](x T) { »f(x) }", "recursion"},
		{"n = »table[n]", "var table = [2]int{}; func init() { table[0] = 1 }", "changed at k.go:7"},
		{"n = »table[n]", "var table = [2]int{}; func init() { fill(table[:]) }; func fill([]int) {}", "changed at k.go:7"},
		{"f(table[:])", "var table = [20]int{1}; func f(s []int) { »s[0]++ }", "writing to the package-level variable table"},
		{"f(table)", "var table = []int32{1}; func f(s []int32) { »atomic.AddInt32(&s[0], 1) }", "writing to the package-level variable table"},
		{"n = table[n]", "var table = »make([]int, 3)", "allocation, by make"},
		{"n = table[n]", "var table = f([]int{20: 1}); func f(s []int) []int { »s[0]++; return s }", "writing to a package-level table"},
		{"f(&t.Local)", "func f(d *kernel.Dim) { »d.X = 1 }", "writing to the kernel.Thread"},
		{"»kernel.Shuffle(t, s, 1)", "", "shuffling a pointer"},
		{"»kernel.Broadcast(t, kernel.World, n, s)", "", "root is not a constant"},
		{"var a [2]int; »kernel.AllReduce(t, kernel.World, kernel.Sum, a[:])", "", "slice parameter"},
		{"_ = »math.Gamma(1)", "", "math.Gamma"},
		{"_, _ = »math.Lgamma(1)", "", "math.Lgamma"},
		{"_ = »math.Erfinv(1)", "", "math.Erfinv"},
		{"var »v atomic.Value; v.Load()", "", "an interface"},
		{"var »a [5000][]int; _ = a", "", "more than 4096"},
		{"f()", "func f() {}; func »f() {}", "redeclared"},
		{"_ = »kernel.Shared[[12289]int32](t)", "", "49152 bytes"},
		{"_ = »kernel.Shared[[1 << 40][1 << 40]int32](t)", "", "49152 bytes"},
		{"var »a [1 << 30]int; a[n]++", "", "65536 bytes"},
		{"n = »missing", "", "undefined: missing"},
		{"n /= »0", "", "division by zero"},
		{"f(1»)", "func f(a, b int) {}", "not enough arguments"},
		{"n = n +»; n++", "", "syntax error"},
		{"\n//line other.go:900\nn = n +»; n++", "", "syntax error"},
		{"\n//line other.go:900\n»goto end; end:", "", "goto"},
	} {
		before, after, _ := strings.Cut(file(c.body, c.declarations), "»")
		line, column := strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n")
		if e := refused(t, before+after, "K", c.want); e.Line != line || e.Column != column {
			t.Errorf("%s: got %v, want it at %d:%d", c.body, e, line, column)
		}
	}
}

func TestParametersArePlainDataAndSlicesOfIt(t *testing.T) {
	for _, typ := range []string{"string", "*int", "[2]*int", "[][]int", "struct{ s []*int }", "*kernel.Thread"} {
		refused(t, header+"func K(t *kernel.Thread, bad "+typ+") {}", "", "parameter bad")
	}
	k := accepted(t, header+"type (id uint16; ids []id)\nfunc K(*kernel.Thread, ids, id) {}", "")
	if got := fmt.Sprint(k.Params); got != "[{arg1 uint16 <nil> true} {arg2 uint16 <nil> false}]" {
		t.Error(got)
	}
}

func TestOtherPackagesAreRefusedOnlyWhereAKernelReachesThem(t *testing.T) {
	const source = `package k
import (_ "embed"; "fmt"; "math/rand/v2"; "time"; . "` + kernelPath + `")
const slow = time.Second
func Host() { fmt.Println(rand.Int()) }
func Good(t *Thread) { Shared[[2]int](t)[t.Local.X]++ }
func Calls(t *Thread) { Host() }
func Uses(t *Thread, s []int) { s[0] = int(slow) }`
	accepted(t, source, "Good")
	refused(t, source, "Calls", `k.go:4:15: fmt.Println, of the package "fmt" imported on line 2`)
	refused(t, source, "Uses", "k.go:3:14: time.Second")
}

func TestHostCodeBesideAKernelNeedNotBuild(t *testing.T) {
	accepted(t, `package k
import ("`+kernelPath+`"; "sync"; toml "example.com/go-toml/v2"; "gopkg.in/yaml.v3"; "example.com/go-odd")
type Service[T any] struct { sync.Mutex; cache map[string]T; other Elsewhere }
func (s *Service[T]) Run() error { s.Lock(); defer s.Unlock(); go odd.Do(); return yaml.Unmarshal(elsewhere(), toml.X) }
type vec struct{ x int32 }
func (v vec) String() string { return format(v.x) }
func (v vec) twice() int32 { return 2 * v.x }
var lookup = [...]int32{1, 2}
func Check() { show(lookup[:]) }
func K(t *kernel.Thread, s []int32) { s[0] = vec{lookup[s[1]]}.twice() }`, "")
}

func TestAKernelSpansFiles(t *testing.T) {
	main := File{Name: "k.go", Source: []byte(file("s[0] = at(s, n) + own()", "func own() int32 { return 1 }"))}
	other := func(name, text string, sibling bool) File { return File{name, []byte(text), sibling} }
	const helper = "package k\n\nfunc at(s []int32, i int) int32 { return s[i] }"
	for _, c := range []struct {
		files []File
		want  string // the refusal, if any
	}{
		{[]File{other("a.go", helper, false), main}, ""},
		{[]File{other("gen.go", "//go:build ignore\n\npackage main", false), other("a.go", helper, false), main, other("b.go", "package k_test", false)}, ""},
		{[]File{other("a.go", helper, true), other("b.go", file("", "func own() {}"), true), other("c.go", "package main", true), other("d.go", "(", true), main}, ""},
		{[]File{main}, "k.go:5:8: undefined: at"},
		{[]File{main, other("a.go", helper+"}", true)}, "left out (a.go:3:48: syntax error"},
		{[]File{main, other("a.go", helper+"}", false)}, "a.go:3:48: syntax error"},
		{[]File{main, other("a.go", helper+"\nfunc own() {}", false)}, "a.go:4:6: own redeclared"},
		{[]File{main, other("a.go", "package other", false)}, "a.go:1:9: the file is in package other"},
		{[]File{main, other("a.go", "package k\nfunc at([]int32, int) int32 { return make([]int32, 1)[0] }", false)}, "a.go:2:38: allocation"},
		{[]File{other("a.go", helper, true)}, "no Go file"},
		{nil, "no Go file"},
	} {
		k, name, err := Compile(Request{Files: c.files})
		if c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want) || strings.Count(err.Error(), "Fix: ") != 1) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		if c.want == "" && (err != nil || name != "k.go" || k.Traps[0].At.File != "a.go" || k.Traps[0].At.Line != 3) {
			t.Errorf("got %v in %s, %v", k, name, err)
		}
	}
}

func TestChoosingTheKernel(t *testing.T) {
	const others = "func lower(t *kernel.Thread) {}\nfunc Sum(t *kernel.Thread) int { return 0 }\nfunc Plain(n int) {}\n"
	one, two := file("", others), file("", "func L(t *kernel.Thread) {}")
	if a, b := accepted(t, one, "").Name, accepted(t, two, "L").Name; a != "K" || b != "L" {
		t.Errorf("chose %s and %s", a, b)
	}
	refused(t, two, "", "one of K, L")
	refused(t, two, "k", `no kernel called "k"`)
	refused(t, one, "lower", "not exported")
	refused(t, one, "Sum", "returns a value")
	refused(t, one, "Plain", "first parameter")
	refused(t, header+others+"var _ kernel.Dim", "", "Sum is not a kernel")
	refused(t, "package k", "", "has no kernel")
	refused(t, "", "", "syntax error")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := file("s[n] = 1", "")
	want := accepted(t, clean, "").Fingerprint()
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		testenv.UTF16(binary.LittleEndian, "\ufeff"+clean), testenv.UTF16(binary.BigEndian, "\ufeff"+clean),
	} {
		if accepted(t, saved, "").Fingerprint() != want {
			t.Errorf("saving it as %.20q changes the kernel", saved)
		}
	}
	refused(t, testenv.UTF16(binary.LittleEndian, clean), "", "UTF-16")
	refused(t, clean+"// caf\xe9", "", "UTF-8")
}

// chain repeats a format that defines item %[2]d in terms of item %[1]d.
func chain(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i, i+1)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	repeat := strings.Repeat
	nested := func(n int) string { return file(repeat("if n > 0 {", n)+repeat("}", n), "") }
	sum := func(n int) string { return file("n = n"+repeat("+n", n-1), "") }
	calls := func(n int) string {
		return file(fmt.Sprintf("f%d()", n-1), "func f0() {}\n"+chain(n-1, "func f%[2]d() { f%[1]d() }"))
	}
	for _, source := range []string{
		nested(tree.MaxNesting), sum(tree.MaxExpressionDepth), calls(tree.MaxCallDepth),
		file("_ = kernel.Shared[[12288]int32](t)", ""),
		file(repeat("if n == 1 { s[0]++ } else ", 300)+"{}", ""),
		file("switch n {\n"+chain(1000, "case %d: n = %d")+"}", ""),
		file("", chain(2*maxFunctions, "func host%d() { host%d() }")),
		file("var a [1 << 62][0]int; _ = a[n]", ""),
	} {
		accepted(t, source, "")
	}
	const tooLarge = "too large when written out"
	for _, c := range []struct{ source, want string }{
		{nested(tree.MaxNesting + 1), "nest more than 64"},
		{sum(tree.MaxExpressionDepth + 1), "more than 128 deep"},
		{calls(tree.MaxCallDepth + 1), "calls nest more than 32"},
		{file("f(n)", "func f(n int) { func() { f(n) }() }"), "calls nest more than 32"},
		{nested(5000), "nests more than 2000"},
		{file(repeat("s[n]++\n", 12_000), ""), "100000 nodes"},
		{file("f30()", "func f0() {}\n"+chain(30, "func f%[2]d() { f%[1]d(); f%[1]d() }")), "statements and expressions"},
		{file("_ = f30()", "func f0() int {"+repeat(";", 1000)+"return 0 }\n"+chain(30, "func f%[2]d() int { f%[1]d(); return f%[1]d() }")), "statements and expressions"},
		{file("n = len(c60)", "const c0 = `ab`\n"+chain(60, "const c%[2]d = c%[1]d + c%[1]d")), tooLarge},
		{file("const c = `ab`\n"+repeat("{ const c = c + c\n", 60)+"n = len(c)"+repeat("}", 60), ""), tooLarge},
		{file("", "type t0 = int\n"+chain(60, "type t%[2]d = struct{ a, b t%[1]d }")), tooLarge},
		{file("", "var v "+repeat("struct{ a, b ", 60)+"int"+repeat("}", 60)), tooLarge},
		{file("", chain(5000, "const c%d = c%d")+"const c5000 = 1"), tooLarge},
		{file("x0 := n\n"+chain(60, "x%[2]d := two(x%[1]d)")+"_ = x60", "func two[T any](T) (r struct{ a, b T }) { return }"), tooLarge},
		{file("_ = "+repeat("two(", 60)+"n"+repeat(")", 60), "type pair[A, B any] struct{}; func two[T any](T) (r pair[T, T]) { return }"), tooLarge},
		{file("var x p[int]; _ = x"+repeat(".next", 60), "type p[T any] struct{ next *p[struct{ a, b T }] }"), tooLarge},
		{file("", "type t0[T any] struct{ a, b T }\n"+chain(30, "type t%[2]d[T any] struct{ a t%[1]d[t%[1]d[T]] }")), tooLarge},
		{file("f30[int]()", "func f0[T any]() { var x T; _ = x }\n"+chain(30, "func f%[2]d[T any]() { f%[1]d[struct{ a, b T }]() }")), "more than 4096"},
		{file("var "+strings.ReplaceAll(chain(40, "p%[1]d,"), "\n", "")+"p40 *int\nfor range n {\n"+chain(40, "p%d = p%d")+"p40 = &n }; _ = p0", ""), "chain of variables: the limit is 16"},
		{file("x0 := n\n"+chain(40, "x%[2]d := two(x%[1]d)")+"_ = x40", "func two[T any, U struct{ a, b T }](T) (r U) { return }"), tooLarge},
		{file("var x p[int]; _ = x"+repeat("[0]", 60), "type p[T any] []q[struct{ a, b T }]; type q[T any] []p[T]"), tooLarge},
		{file("", "type i0 interface{ m() }\n"+chain(20, "type i%[2]d interface{ i%[1]d; i%[1]d }")), tooLarge},
		{file("f0()", chain(maxFunctions, "func f%d() { f%d() }")), "1000 functions"},
		{file("", "type a int\n"+chain(maxMethods+1, "func (a) m%d_%d() {}")), "2000 methods"},
		{file("", chain(maxVariables+1, "var v%d = v%d")), "5000 package-level variables"},
		{file("n = 1 << 1000000", ""), "shift"},
		{file("n = "+repeat("9", 20_000), ""), "long constant"},
		{header + "func K(t *kernel.Thread, " + repeat("_, ", tree.MaxParams) + "_ int) {}", "250 parameters"},
		{file("", "//"+repeat("x", maxSourceBytes)), "over the limit"},
	} {
		refused(t, c.source, "", c.want)
	}
}

func FuzzCompile(f *testing.F) {
	kernels, err := os.ReadFile("../../kernels_language_test.go")
	if err != nil {
		f.Fatal(err)
	}
	for _, entry := range []string{"Loops", "Switches", "Functions", "Arrays", "SharedMemory", "Traps"} {
		f.Add(kernels, entry)
	}
	for _, seed := range [][2]string{
		{"v := box[int32]{s}; p := &v; if n > 0 { p = nil }; *p.at(n) += 1", "type box[T any] struct{ s []T }; func (b *box[T]) at(i int) *T { return &b.s[i] }"},
		{"a := [2]pt{{1, [20]int8{2}}, {x: n}}; if a[0] == a[n] { copy(s, tab) }", "type pt struct{ x int; y [20]int8 }; var tab = []int32{1, 2}"},
		{"b := [][]int32{s, kernel.Shared[[4]int32](t)[:]}; for _, v := range b[n] { s[0] += kernel.WarpSum(t, v) }", ""},
		{"f := g; if n > 0 { f = func(y func(int) bool) { y(n) } }; for i := range f { println(complex(float32(i), 1) / 2i); break }", "func g(func(int) bool) {}"},
		{"s[0] = int32(math.Sin(sum(1.5, float64(n)))); e{}.inc()", "func sum[T ~int | ~float64](v ...T) (r T) { for _, x := range v { r += x }; return }; type c int; type e struct{ *c }; func (p *c) inc() { *p++ }"},
	} {
		f.Add([]byte(file(seed[0], seed[1])), "")
	}
	f.Add([]byte(file("a := [2]int{n}; for i, v := range a { s[i] <<= v }; n, _ = g(&n, s[1:])", "func g(p *int, s []int32) (int, bool) { return *p % 3, true }")), "")
	for _, idiom := range idioms {
		f.Add([]byte(file(idiom[0], idiom[1])), "")
	}
	f.Fuzz(checkOutcome)
}

// checkOutcome demands a kernel that is well formed, or a refusal that is no crash.
func checkOutcome(t *testing.T, source []byte, entry string) {
	k, err := compile(source, entry)
	if err == nil {
		if err := tree.Verify(k); err != nil {
			t.Fatalf("%v in\n%s", err, source)
		}
	} else if e := (*diag.Error)(nil); !errors.As(err, &e) || strings.HasPrefix(e.Message, "the kernel compiler failed") {
		t.Fatalf("%v in\n%s", err, source)
	}
}
