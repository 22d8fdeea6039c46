//go:build !(cuda && cgo && linux)

package cudriver

import (
	"context"
	"os"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/remote"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
)

// List fails, since this build has no CUDA.
func (Backend) List(context.Context) ([]string, error) { return nil, notBuilt() }

// Opener fails, since this build has no CUDA.
func (Backend) Opener(string) (gpu.Opener, error) { return nil, notBuilt() }

func notBuilt() error {
	return &gpu.Error{
		Message: "the worker was built without CUDA, which takes cgo and -tags cuda",
		Detail:  os.Args[0],
		Fix:     remote.WorkerFix,
		Err:     wire.ErrNotBuilt,
	}
}
