package ledger

import (
	"bytes"

	"github.com/vyre-runtime/vyre/actors/internal/core/set"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

const (
	pageBytes = 64 << 10
	// evacuationPages is the most pages that one write copies out of a sparse slab.
	evacuationPages = 64
)

// image is a buffer's content on the host. It is split into pages, so that a change costs
// time in proportion to its own size, even while a caller or a device reads the old bytes.
type image struct {
	size int64
	// pages has the slab that holds each page, or nil for zeros. It is empty while all are zeros.
	pages []*slab
	// spare is the memory of a slab that no page uses any more. The next checkpoint can read into it.
	spare []byte
	// sparse has the slabs that are partly unused. Their pages are copied out a few at a time, so that
	// the slabs can be freed.
	sparse set.Set[*slab]
}

// slab is one allocation, which holds consecutive pages.
type slab struct {
	// bytes begin at offset in the buffer.
	bytes  []byte
	offset int64
	// live counts the pages that still use it.
	live int
	// lent means that a caller or a device may be reading the slab, so it must never change.
	lent bool
}

func (s *slab) part(within span.Span) []byte {
	return s.bytes[within.Start-s.offset : within.End-s.offset]
}

func (m *image) pageSpan(page int64) span.Span {
	return span.Span{Start: page * pageBytes, End: min((page+1)*pageBytes, m.size)}
}

func (m *image) slabAt(page int64) *slab {
	if len(m.pages) == 0 {
		return nil
	}
	return m.pages[page]
}

// eachPage yields the index of each page that a span touches, with the span's part of it.
func (m *image) eachPage(within span.Span, visit func(page int64, part span.Span)) {
	for page := within.Start / pageBytes; !within.IsEmpty() && page*pageBytes < within.End; page++ {
		visit(page, m.pageSpan(page).Intersect(within))
	}
}

// write replaces some bytes. The image keeps data instead of copying it. If isLent is set, someone else
// may be reading data, so the image never changes it.
func (m *image) write(offset int64, data []byte, isLent bool) {
	source := &slab{bytes: data, offset: offset, lent: isLent}
	m.change(span.Of(offset, int64(len(data))), source)
}

// zero clears some bytes.
func (m *image) zero(within span.Span) {
	if within.Len() == m.size {
		*m = image{size: m.size}
	} else if len(m.pages) > 0 {
		m.change(within, nil)
	}
}

// change gives a span the bytes of a slab, or zeros if that is nil.
func (m *image) change(within span.Span, source *slab) {
	if len(m.pages) == 0 {
		m.pages = make([]*slab, (m.size+pageBytes-1)/pageBytes)
	}
	m.eachPage(within, func(page int64, part span.Span) {
		switch {
		case part == m.pageSpan(page):
			m.setPage(page, source)
		case source == nil:
			clear(m.ownPage(page).part(part))
		default:
			copy(m.ownPage(page).part(part), source.part(part))
		}
	})
	m.evacuate()
}

func (m *image) setPage(page int64, to *slab) {
	if old := m.pages[page]; old != nil {
		m.releasePage(old)
	}
	if to != nil {
		to.live++
	}
	m.pages[page] = to
}

// ownPage returns the slab of a page, which may be changed in place.
func (m *image) ownPage(page int64) *slab {
	if old := m.pages[page]; old == nil || old.lent {
		m.copyPage(page)
	}
	return m.pages[page]
}

func (m *image) copyPage(page int64) {
	whole := m.pageSpan(page)
	own := &slab{offset: whole.Start}
	if old := m.pages[page]; old != nil {
		own.bytes = bytes.Clone(old.part(whole))
	} else {
		own.bytes = make([]byte, whole.Len())
	}
	m.setPage(page, own)
}

// releasePage is called when a page stops using a slab. One live page keeps all of a slab's memory,
// so a slab is marked sparse once a quarter of it is unused.
func (m *image) releasePage(s *slab) {
	s.live--
	const edgePages = 2 // A slab may hold only part of its first and last pages.
	switch {
	case s.live == 0:
		m.sparse.Remove(s)
		if !s.lent {
			m.spare = s.bytes
		}
	case int64(s.live+edgePages)*pageBytes < int64(len(s.bytes))/4*3:
		m.sparse.Add(s)
	}
}

// evacuate moves a few pages out of a sparse slab, so that no one write takes long.
func (m *image) evacuate() {
	if m.sparse.Len() == 0 {
		return
	}
	s := m.sparse.Members()[0]
	goal := max(s.live-evacuationPages, 0)
	for page := s.offset / pageBytes; s.live > goal; page++ {
		if m.pages[page] == s {
			m.copyPage(page)
		}
	}
}

// takeSpare returns the spare memory if it has the given size, and otherwise nil.
func (m *image) takeSpare(size int64) (spare []byte) {
	if int64(len(m.spare)) == size {
		spare = m.spare
		m.spare = nil
	}
	return spare
}

// read copies the bytes from an offset on.
func (m *image) read(offset int64, to []byte) {
	m.eachPage(span.Of(offset, int64(len(to))), func(page int64, part span.Span) {
		target := to[part.Start-offset : part.End-offset]
		if from := m.slabAt(page); from != nil {
			copy(target, from.part(part))
		} else {
			clear(target)
		}
	})
}

// lend appends the bytes of a span to pieces, in as few pieces as it can. Those bytes will never change.
func (m *image) lend(pieces []requests.Piece, within span.Span) []requests.Piece {
	var last *slab
	m.eachPage(within, func(page int64, part span.Span) {
		from := m.slabAt(page)
		if part.Start == within.Start || from != last {
			pieces = append(pieces, requests.Piece{Offset: part.Start})
		}
		piece := &pieces[len(pieces)-1]
		piece.Size += part.Len()
		if from != nil {
			from.lent = true
			piece.Bytes = from.part(span.Of(piece.Offset, piece.Size))
		}
		last = from
	})
	return pieces
}

// heldBytes is about the memory that the image keeps.
func (m *image) heldBytes() (held int64) {
	for page, s := range m.pages {
		if s != nil {
			held += m.pageSpan(int64(page)).Len()
		}
	}
	return held
}
