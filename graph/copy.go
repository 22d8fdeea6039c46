package graph

import (
	"context"
	"unsafe"

	"github.com/vyre-runtime/vyre"
)

// copyPiece is how many elements go to or from a buffer at a time, since the
// runtime holds a copy of them meanwhile.
const copyPiece = 1 << 17

// readAs reads a buffer's bits as those of another type of the same size.
func readAs[E uint32 | uint64, T int32 | float64](ctx context.Context, b *vyre.Buffer[E], dst []T) error {
	return inPieces(ctx, b.Read, 0, unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(dst))), len(dst)))
}

func write[E any](ctx context.Context, b *vyre.Buffer[E], offset int, src []E) error {
	return inPieces(ctx, b.Write, offset, src)
}

func inPieces[E any](ctx context.Context, move func(context.Context, int, []E) error, offset int, s []E) error {
	for at := 0; at < len(s); at += copyPiece {
		if err := move(ctx, offset+at, s[at:min(at+copyPiece, len(s))]); err != nil {
			return err
		}
	}
	return nil
}
