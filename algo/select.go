package algo

import (
	"context"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo/internal/kernels"
	"github.com/vyre-runtime/vyre/engine/kernel"
)

// Flag is a type that marks elements, by being true or not zero.
type Flag interface{ ~bool | kernel.Integer }

// Select copies the elements of src whose flags are set to the start of dst, in order, and returns how many
// there are. The rest of dst is unchanged. flags must be as long as src, and dst at least as long.
func Select[E any, F Flag](ctx context.Context, dst, src *vyre.Buffer[E], flags *vyre.Buffer[F]) (int, error) {
	count := make([]int64, 1)
	err := call(ctx, "Select", nil, func(r *vyre.Recorder) {
		RecordSelect(r, vyre.ParamBuffer[int64](r, 3, 1), param(r, 0, dst), inputParam(r, 1, src, dst), inputParam(r, 2, flags, dst))
	}, dst, src, flags, vyre.Out(count))
	return int(count[0]), err
}

// RecordSelect records a [Select], whose result goes to a buffer of one element.
func RecordSelect[E any, F Flag, I Index](r *vyre.Recorder, count *vyre.Buffer[I], dst, src *vyre.Buffer[E], flags *vyre.Buffer[F]) {
	if !canRecord(r, []operand{count, dst, src, flags},
		checkLength("the count", count, 1),
		checkLength("dst", dst, max(dst.Len(), src.Len())),
		checkLength("the buffer of flags", flags, src.Len()),
		checkSeparate("the count and dst", count, dst),
	) {
		return
	}
	r.RequireSeparate(count, dst)
	countFlags := forWordOf[F](countKept[uint8, F], countKept[uint16, F], countKept[uint32, F], countKept[uint64, F])
	starts, flagWords, flagType := countFlags(r, separateInput(r, flags, dst))
	// One more count, of zero, makes the scan end with the total.
	RecordExclusiveScan(r, starts, starts)
	spans := starts.Len() - 1

	compact := forWordOf[E](compactWords[uint8, E], compactWords[uint16, E], compactWords[uint32, E], compactWords[uint64, E])
	compact(r, dst.Slice(0, src.Len()), separateInput(r, src, dst), flagWords, flagType, starts.Slice(0, spans))
	r.Copy(vyre.As[int64](count), starts.Slice(spans, spans+1))
}

// countKept returns the number of set flags in each span and then a zero, with the flags as words.
func countKept[W kernels.Word, F Flag](r *vyre.Recorder, flags *vyre.Buffer[F]) (counts *vyre.Buffer[int64], words operand, wordType string) {
	spans := spansIn(flags.Len())
	counts, words = vyre.Temp[int64](r, spans+1), vyre.As[W](flags)
	dispatch(r, instance("CountKept", typeName[W]()), warps(r, spans), counts.Slice(0, spans), words)
	return counts, words, typeName[W]()
}

func compactWords[W kernels.Word, E any](r *vyre.Recorder, dst, src *vyre.Buffer[E], flags operand, flagType string, starts *vyre.Buffer[int64]) {
	dispatch(r, instance("Compact", typeName[W](), flagType), warps(r, starts.Len()),
		vyre.As[W](dst), vyre.As[W](src), flags, starts, sizeOf[E]()/sizeOf[W]())
}
