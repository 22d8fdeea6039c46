package ledger

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

func flatten(pieces []requests.Piece) (flat []byte) {
	for _, piece := range pieces {
		flat = append(flat, piece.Bytes...)
		flat = append(flat, make([]byte, piece.Size-int64(len(piece.Bytes)))...)
	}
	return flat
}

func TestAnImageAgreesWithAFlatArrayAndNeverChangesWhatItLent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const size = 9*pageBytes + 100
	m := image{size: size}
	model := make([]byte, size)
	var lent []requests.Piece
	var wasLent []byte
	edge := func() int64 { return min(max(random.Int64N(11)*pageBytes+random.Int64N(3)-1, 0), size) }
	for step := range 300 {
		a, b := edge(), edge()
		part := span.Span{Start: min(a, b), End: max(a, b)}
		switch random.IntN(5) {
		case 0:
			m.zero(part)
			clear(model[part.Start:part.End])
		case 1:
			lent, wasLent = m.lend(nil, part), bytes.Clone(model[part.Start:part.End])
		default:
			data := append(m.takeSpare(part.Len())[:0], bytes.Repeat([]byte{byte(step)}, int(part.Len()))...)
			copy(model[part.Start:], data)
			m.write(part.Start, data, false)
		}
		got := make([]byte, size)
		m.read(0, got)
		if !bytes.Equal(got, model) || !bytes.Equal(flatten(lent), wasLent) {
			t.Fatalf("step %d, on %v: the image or what it lent is wrong", step, part)
		}
	}
}

func TestSmallWritesDoNotKeepADeadSlab(t *testing.T) {
	const pages = 400
	m := image{size: pages * pageBytes}
	m.write(0, make([]byte, m.size), true)
	first := m.pages[0]
	for page := range int64(pages / 3) {
		m.write(page*pageBytes, []byte{1}, true)
		if page == 0 && first.live != pages-1 {
			t.Fatalf("one byte replaced %d pages", pages-first.live)
		}
	}
	if first.live != 0 {
		t.Errorf("%d pages keep the first allocation, beside the copies of the others", first.live)
	}
}
