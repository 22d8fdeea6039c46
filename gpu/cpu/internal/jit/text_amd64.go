//go:build linux || darwin

package jit

import (
	"os"
	"runtime"
	"sync"
	"unsafe"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/unix"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Supported reports whether generated code can run in this process.
func Supported() bool { return Unsupported() == nil }

// Unsupported says why generated code cannot run in this process, or returns nil if it can.
var Unsupported = sync.OnceValue(func() *diag.Error {
	if !cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.BMI1, cpuid.BMI2, cpuid.LZCNT) {
		return diag.New("this processor has no AVX2", "use one that has, or let the virtual machine show it")
	}
	if _, err := mapCode([]byte{0}); err != nil {
		return diag.New("the system forbids executable memory: "+err.Error(),
			"allow mprotect with PROT_EXEC in the seccomp or SELinux policy, or turn off systemd's MemoryDenyWriteExecute")
	}
	return nil
})

// HasAVX512 reports whether the processor and the system support the parts of AVX-512 that the JIT uses.
func HasAVX512() bool {
	return Supported() && cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL)
}

// text is executable code.
type text struct{ mapping []byte }

// mapCode copies code into executable memory. No page is ever writable and executable at once.
func mapCode(code []byte) (*text, error) {
	mapping, err := unix.Mmap(-1, 0, len(code), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	t := &text{mapping}
	runtime.AddCleanup(t, func(mapping []byte) { _ = unix.Munmap(mapping) }, mapping)
	copy(mapping, code)
	return t, os.NewSyscallError("mprotect", unix.Mprotect(mapping, unix.PROT_READ|unix.PROT_EXEC))
}

// enter runs the code from an offset until it returns.
func (t *text) enter(offset int, frame *abi.Header, zeroesSubnormals bool) {
	if zeroesSubnormals {
		callZeroingSubnormals(unsafe.Pointer(&t.mapping[offset]), frame)
	} else {
		call(unsafe.Pointer(&t.mapping[offset]), frame)
	}
	runtime.KeepAlive(t)
}

//go:noescape
func call(code unsafe.Pointer, frame *abi.Header)

//go:noescape
func callZeroingSubnormals(code unsafe.Pointer, frame *abi.Header)
