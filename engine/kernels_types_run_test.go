package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/kernel"
)

// withoutTest renames a file so that it counts among a kernel's neighbours.
func withoutTest(name string) string { return strings.Replace(name, "_test.go", ".go", 1) }

func compileTypes(t *testing.T, entry string) *engine.Program {
	t.Helper()
	const file = "kernels_types_test.go"
	return must(engine.FromGoFS(file, fstest.MapFS{
		file:                      {Data: must(os.ReadFile(file))(t)},
		withoutTest(languageFile): {Data: must(os.ReadFile(languageFile))(t)},
	}, file, entry))(t)
}

func TestTypesAgreeWithGo(t *testing.T) {
	r := newRig(t)
	in := rand.New(rand.NewPCG(1, 2)).Perm(96)
	for name, function := range map[string]any{"Generics": Generics, "Pointers": Pointers, "Values": Values} {
		r.agree(compileTypes(t, name), function, line(len(in), 32), in, make([]int, 16*len(in)))
	}
	particles := make([]particle, 50)
	for i := range particles {
		particles[i] = particle{vec3: vec3{1, float32(i), 2}, Speed: vec3{X: 0.1}, Age: uint16(i), ID: int64(in[i])}
	}
	r.agree(compileTypes(t, "Particles"), Particles, line(50, 32), world{7, vec3{0, -1.1, 0.3}, [20]float32{3: 5, 19: -2}}, particles)
	r.assemble()
}

func TestLibraryAgreesWithGo(t *testing.T) {
	r := newRig(t)
	in := rand.New(rand.NewPCG(1, 2)).Perm(96)
	square := func(n int) shape { return shape{[3]int{1, n, 1}, [3]int{n, 1, 1}} }
	words, floats := append(edges[uint64](), 0x0123456789abcdef, 0xfedcba9876543210), append(edges[float32](), 65504, 65520, 6e-8, 0.333)
	r.agree(compileTypes(t, "Bits"), Bits, square(len(words)), words, make([]uint64, 48*len(words)*len(words)))
	n := len(floats) * len(floats)
	r.agree(compileTypes(t, "Halves"), Halves, square(len(floats)),
		kernel.NewFloat16(1.7), floats, make([]kernel.Float16, n), make([]kernel.BFloat16, n), make([]float32, 12*n))
	for _, width := range []int{48, 32, 6} {
		r.agree(compileTypes(t, "Warps"), Warps, line(len(in), width), in, make([]int, 16*len(in)))
	}
	r.agree(compileTypes(t, "Statistics"), Statistics, line(len(in), 48), in, make([]statistics, 1), make([]int64, 8*len(in)))
	r.agree(compileTypes(t, "Collectives"), Collectives, line(8, 4), edges[int32](), make([]int32, 40), make([]int32, 5))
	r.assemble()
}

func TestTrapsInHelpersAgreeWithGo(t *testing.T) {
	r := newRig(t)
	p := compileTypes(t, "PointerTraps")
	for way := range 8 {
		args := []any{way, make([]int, 8)}
		var want *kernel.PanicError
		if _, err := runAsGo(PointerTraps, line(1, 1), args); !errors.As(err, &want) {
			t.Fatalf("way %d: Go returned %v", way, err)
		}
		for _, device := range r.devices {
			var got *engine.TrapError
			if err := r.launch(t, device, p, line(1, 1), copies(args)); !errors.As(err, &got) ||
				withoutTest(got.File) != withoutTest(filepath.Base(want.File)) || got.Line != want.Line || !strings.Contains(fmt.Sprint(want.Value), got.Reason) {
				t.Errorf("way %d:\n got %v\nwant %v", way, err, want)
			}
		}
	}
	r.assemble()
}
