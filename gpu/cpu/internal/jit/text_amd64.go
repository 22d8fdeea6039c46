//go:build linux || darwin

package jit

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/unix"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/codegen"
)

// Supported reports whether generated code can run in this process.
var Supported = sync.OnceValue(func() bool {
	if !cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.BMI1, cpuid.BMI2, cpuid.LZCNT) {
		return false
	}
	// A sandbox may forbid executable memory.
	_, err := mapCode([]byte{0})
	return err == nil
})

// HasAVX512 reports that the processor and the system offer what wide code needs.
func HasAVX512() bool {
	return Supported() && cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL)
}

// text is executable code.
type text struct{ mapping []byte }

// mapCode never lets a page be writable and executable at once.
func mapCode(code []byte) (*text, error) {
	mapping, err := unix.Mmap(-1, 0, len(code), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	t := &text{mapping}
	runtime.AddCleanup(t, func(mapping []byte) { _ = unix.Munmap(mapping) }, mapping)
	copy(mapping, code)
	return t, unix.Mprotect(mapping, unix.PROT_READ|unix.PROT_EXEC)
}

// enter runs the code from an offset until it returns.
func (t *text) enter(offset int, frame *codegen.Header) {
	call(unsafe.Pointer(&t.mapping[offset]), frame)
	runtime.KeepAlive(t)
}

//go:noescape
func call(code unsafe.Pointer, frame *codegen.Header)
