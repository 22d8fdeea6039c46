package graph

import (
	"context"
	"unsafe"

	"github.com/vyre-runtime/vyre"
)

// copyChunk is how many elements are copied to or from a buffer at a time. It bounds the memory that the
// runtime needs for its own copy of them.
const copyChunk = 1 << 17

// readAs reads a buffer's bits as those of another type of the same size.
func readAs[E uint32 | uint64, T int32 | float64](ctx context.Context, b *vyre.Buffer[E], dst []T) error {
	return inChunks(ctx, b.Read, 0, unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(dst))), len(dst)))
}

func write[E any](ctx context.Context, b *vyre.Buffer[E], offset int, src []E) error {
	return inChunks(ctx, b.Write, offset, src)
}

func inChunks[E any](ctx context.Context, move func(context.Context, int, []E) error, offset int, s []E) error {
	for at := 0; at < len(s); at += copyChunk {
		if err := move(ctx, offset+at, s[at:min(at+copyChunk, len(s))]); err != nil {
			return err
		}
	}
	return nil
}
