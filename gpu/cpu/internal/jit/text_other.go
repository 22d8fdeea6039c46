//go:build !amd64 || !(linux || darwin)

package jit

import (
	"errors"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/codegen"
)

// Supported reports whether generated code can run in this process.
func Supported() bool { return false }

// HasAVX512 reports whether wide code can run.
func HasAVX512() bool { return false }

type text struct{}

func mapCode([]byte) (*text, error) { return nil, errors.ErrUnsupported }

func (*text) enter(int, *codegen.Header) {}
