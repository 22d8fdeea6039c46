package host

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/vyre-runtime/vyre/messages"
)

// A copy between views that overlap is a move. The threads of one launch have no order, so a move
// goes through a temporary, a piece at a time. The pieces are the steps of a sequence.
const (
	maxMovePieces     = 16
	minMovePieceBytes = 1 << 20
)

// moveKey is all that the sequence of a move depends on.
type moveKey struct {
	element reflect.Type
	length  int
	// isUpward means that the destination starts after the source, so the last piece has to be copied first.
	isUpward bool
}

func (r *Runtime) move(ctx context.Context, dst, src *View) error {
	key := moveKey{dst.element, dst.length, dst.offset > src.offset}
	entry, err := r.moves.Get(ctx, key, func() (*Recording, error) { return r.Record(ctx, key.record) })
	if err == nil {
		_, err = entry.Value.Run(ctx, []any{dst, src}, false)
		entry.Done()
	}
	if step, ok := errors.AsType[*messages.StepError](err); ok {
		return step.Err // The caller recorded no steps.
	}
	return err
}

func (key moveKey) record(r *Recorder) {
	r.SetName("Copy")
	pieceLength := min(key.length, max(key.length/maxMovePieces+1, minMovePieceBytes/int(key.element.Size())))
	var starts []int
	for start := 0; start < key.length; start += pieceLength {
		starts = append(starts, start)
	}
	if key.isUpward {
		slices.Reverse(starts)
	}

	dst := r.ParamBuffer(0, key.element, key.length)
	src := r.ParamBuffer(1, key.element, key.length)
	temp := r.Temp(key.element, pieceLength)
	for _, start := range starts {
		end := min(start+pieceLength, key.length)
		from := src.Slice(start, end)
		through := temp.Slice(0, end-start)
		to := dst.Slice(start, end)
		r.Call(func() error { return r.AddCopy(&through, &from) })
		r.Call(func() error { return r.AddCopy(&to, &through) })
	}
}
