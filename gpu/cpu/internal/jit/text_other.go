//go:build !amd64 || !(linux || darwin)

package jit

import (
	"errors"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/abi"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Supported reports whether generated code can run in this process.
func Supported() bool { return false }

// Unsupported says why generated code cannot run in this process.
func Unsupported() *diag.Error {
	return diag.New("the JIT is only for x86-64 under Linux or macOS", "use such a machine, or a GPU, where speed matters")
}

// HasAVX512 reports whether AVX-512 code can run.
func HasAVX512() bool { return false }

type text struct{}

func mapCode([]byte) (*text, error) { return nil, errors.ErrUnsupported }

func (*text) enter(int, *abi.Header, bool) {}
