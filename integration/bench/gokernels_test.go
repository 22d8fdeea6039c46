package main

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

// forHopper assembles one entry, and returns the number of its instructions and
// what ptxas said of it.
func forHopper(t *testing.T, text []byte, entry string) (instructions int, report []byte) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "kernel.ptx")
	check(os.WriteFile(file, text, 0o600))
	report, err := exec.Command(testenv.Ptxas(t), "-v", "-arch=sm_90", "-e", entry, "-o", file+".cubin", file).CombinedOutput()
	if err != nil {
		t.Fatalf("ptxas: %v\n%s", err, report)
	}
	cubin, err := elf.Open(file + ".cubin")
	check(err)
	defer cubin.Close()
	code, err := cubin.Section(".text." + entry).Data()
	check(err)
	// Each instruction is 16 bytes, and NOPs pad the end.
	const size = 16
	for nop := []byte{0x18, 0x79, 0, 0}; bytes.HasPrefix(code[len(code)-size:], nop); {
		code = code[:len(code)-size]
	}
	return len(code) / size, report
}

var staysInRegisters = regexp.MustCompile(`\b0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads`)

func TestGoKernelsAreCloseToNvccOnHopper(t *testing.T) {
	// These keep a bounds check at each access, and Go has no approximate rsqrt for nbody.
	further := map[string]float64{"transpose": 5.8, "stencil": 3.5, "scan": 4.2, "softmax": 1.9, "nbody": 4.6}
	target, err := engine.ParseTarget("sm_90")
	check(err)
	for _, w := range suite {
		p := goProgram(w.name)
		text, err := engine.Lower(p, target)
		check(err)
		ours, report := forHopper(t, []byte(text), p.Entry())
		theirs, _ := forHopper(t, []byte(nvccPTX), w.name)
		ratio := float64(ours) / float64(theirs)
		t.Logf("%-16s %3d instructions, nvcc %3d: %.2f", w.name, ours, theirs, ratio)
		if ratio > max(1.5, further[w.name]) || !staysInRegisters.Match(report) {
			t.Errorf("%s has %.2f times nvcc's instructions:\n%s", w.name, ratio, report)
		}
	}
}

func TestCompilingTenTimesTheKernelAllocatesTenTimesAsMuch(t *testing.T) {
	measure := func(times int) map[string]float64 {
		var before, after runtime.MemStats
		source := grownKernel(times)
		runtime.ReadMemStats(&before)
		p, err := engine.FromGo("kernel.go", source, "K")
		check(err)
		text, err := engine.Lower(p, engine.Target{})
		check(err)
		runtime.ReadMemStats(&after)
		return map[string]float64{
			"objects": float64(after.Mallocs - before.Mallocs), "bytes": float64(after.TotalAlloc - before.TotalAlloc), "PTX": float64(len(text)),
		}
	}
	measure(1) // which reads the library once for all
	usual, large := measure(1), measure(10)
	for what := range usual {
		if growth := large[what] / usual[what]; growth > 13 { // slices and maps grow in steps
			t.Errorf("%s grew %.1f times", what, growth)
		}
	}
}
