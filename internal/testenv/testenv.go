// Package testenv finds the outside tools that some tests need. A test skips
// when one is missing, except under CI=true, where it fails. The package also has
// helpers that choose a test's size and that wait for a condition.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Missing skips the test, or fails it under CI=true.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s, and CI=true forbids skipping", reason)
	}
	t.Skip(reason)
}

// Tool returns the path of a program on PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not on PATH")
	}
	return path
}

// Ptxas returns the path of NVIDIA's PTX assembler.
func Ptxas(t testing.TB) string {
	t.Helper()
	return Tool(t, "ptxas")
}

// CUDARoots returns the toolkits listed in VYRE_TEST_CUDA_ROOTS, each a folder
// that holds include/cuda.h.
func CUDARoots(t testing.TB) []string {
	t.Helper()
	roots := filepath.SplitList(os.Getenv("VYRE_TEST_CUDA_ROOTS"))
	if len(roots) == 0 {
		Missing(t, "VYRE_TEST_CUDA_ROOTS names no CUDA headers")
	}
	for _, root := range roots {
		if _, err := os.Stat(filepath.Join(root, "include", "cuda.h")); err != nil {
			t.Fatalf("VYRE_TEST_CUDA_ROOTS: %v", err)
		}
	}
	return roots
}

// GPUWorker returns the worker that integration/gpucheck has named, or "" if the test is not run by it.
func GPUWorker() string { return os.Getenv("VYRE_TEST_GPU_WORKER") }

// IsRehearsal reports whether integration/gpucheck is running on the test driver instead of a GPU. Tests
// should then be brief.
func IsRehearsal() bool { return os.Getenv("VYRE_TEST_GPU_REHEARSAL") != "" }

// Root returns the module's top folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			t.Fatal("no go.mod above the working folder")
		}
		dir = parent
	}
}

// CheckC type-checks C source against the headers of a CUDA toolkit.
func CheckC(t testing.TB, cudaRoot, source string) error {
	t.Helper()
	cc := exec.Command(Tool(t, "cc"), "-fsyntax-only", "-w", "-I", filepath.Join(cudaRoot, "include"), "-x", "c", "-")
	cc.Stdin = strings.NewReader(source)
	if output, err := cc.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// NVRTCHome returns the toolkit among [CUDARoots] that has NVRTC, for CUDA_HOME.
func NVRTCHome(t testing.TB) string {
	t.Helper()
	for _, root := range CUDARoots(t) {
		if found, _ := filepath.Glob(filepath.Join(root, "lib*", "libnvrtc.so.*")); len(found) > 0 {
			return root
		}
	}
	Missing(t, "no toolkit in VYRE_TEST_CUDA_ROOTS has NVRTC")
	return ""
}
