package remote

import (
	"context"
	"sync"

	"github.com/zeebo/blake3"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
	"github.com/vyre-runtime/vyre/internal/lru"
)

// Compiler is a device in a worker that can return the machine code which it compiles.
type Compiler interface {
	// LoadCompiled is like Load, but reuses and returns machine code. cached is empty, or has one element
	// for each of the module's [Kernels]. A non-empty element is machine code that an earlier call returned
	// for the same PTX, so that kernel is not compiled again. images holds the machine code that this call
	// compiled.
	LoadCompiled(ctx context.Context, m gpu.Module, cached [][]byte) (p gpu.Pipeline, images [][]byte, err error)
}

// imageBudget bounds the machine code that is kept for one device. A typical kernel has some tens of KiB.
const imageBudget = 128 << 20

// ImageCache keeps one device's compiled machine code in the service's process. The code outlives the
// worker, so a recovery compiles nothing. The zero value is an empty cache, and a nil cache keeps nothing.
type ImageCache struct {
	mu    sync.Mutex
	byPTX *lru.Cache[[32]byte, []byte]
}

// Kernels returns a sequence's kernels, or else the module itself.
func Kernels(m gpu.Module) []gpu.Module {
	if m.Sequence != nil {
		return m.Sequence.Kernels
	}
	return []gpu.Module{m}
}

func (im *ImageCache) get(m gpu.Module) (images [][]byte) {
	if im == nil {
		return nil
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.byPTX == nil {
		return nil
	}
	for _, kernel := range Kernels(m) {
		image, _ := im.byPTX.Get(blake3.Sum256([]byte(kernel.PTX)))
		images = append(images, image)
	}
	return withinLimit(images)
}

func (im *ImageCache) put(m gpu.Module, images [][]byte) {
	if im == nil || len(images) != len(Kernels(m)) {
		return
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.byPTX == nil {
		im.byPTX = lru.New[[32]byte, []byte](imageBudget)
	}
	for i, kernel := range Kernels(m) {
		if len(images[i]) > 0 {
			im.byPTX.Put(blake3.Sum256([]byte(kernel.PTX)), images[i], int64(len(images[i])))
		}
	}
}

// withinLimit leaves out the images that do not fit one message.
func withinLimit(images [][]byte) [][]byte {
	room := wire.MaxImageBytes
	for i, image := range images {
		if len(image) > room {
			images[i] = nil
		}
		room -= len(images[i])
	}
	return images
}
