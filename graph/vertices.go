package graph

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/vyre-runtime/vyre/graph/internal/read"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Vertices returns the graph's vertices. Holding on to them does not keep the graph's edges in memory.
func (g *Graph) Vertices() *Vertices { return &Vertices{g.file.IDs, g.file.Names} }

// Len returns the number of vertices.
func (v *Vertices) Len() int { return v.ids.Len() }

// ID returns the id of the vertex at an index, which must be below Len.
func (v *Vertices) ID(index int) int64 { return v.ids.ID(index) }

// Index finds a vertex by its id.
func (v *Vertices) Index(id int64) (index int, found bool) {
	index, found = v.ids.Vertex(id)
	if !found {
		return -1, false
	}
	return index, true
}

// HasNames reports whether the file gave the vertices names instead of numbers.
func (v *Vertices) HasNames() bool { return v.names != nil }

// Name returns the name of the vertex at an index, which must be below Len. If vertices have no names, it
// returns the id in decimal.
func (v *Vertices) Name(index int) string { return string(v.AppendID(nil, v.ID(index))) }

// AppendID appends the name of the vertex with an id, or else the id in decimal.
func (v *Vertices) AppendID(text []byte, id int64) []byte {
	if id >= 0 && id < int64(len(v.names)) {
		return append(text, v.names[id]...)
	}
	if v.ids.Unsigned {
		return strconv.AppendUint(text, uint64(id), 10)
	}
	return strconv.AppendInt(text, id, 10)
}

// ParseID is the inverse of AppendID. Text that names none of the vertices is a
// [*vyre.InputError].
func (v *Vertices) ParseID(text string) (id int64, err error) {
	if v.HasNames() {
		index, found := slices.BinarySearch(v.names, text)
		if !found {
			return 0, v.missing(fmt.Sprintf("%.60q", text))
		}
		return int64(index), nil
	}
	parsed, ok := read.ParseID([]byte(text))
	if !ok {
		return 0, v.missing(fmt.Sprintf("%.60q", text))
	}
	_, found := v.Index(parsed.Bits)
	// A negative id and one of 2⁶³ or more can have the same bits.
	hasWrongSign := parsed.Bits < 0 && parsed.IsHuge() != v.ids.Unsigned
	if !found || hasWrongSign {
		return 0, v.missing(text)
	}
	return parsed.Bits, nil
}

func (v *Vertices) missing(id string) error {
	if v.HasNames() {
		return diag.New("the graph has no vertex "+id,
			fmt.Sprintf("name one of its %d vertices exactly as the file does, such as %.60q", v.Len(), v.names[0]))
	}
	return diag.New("the graph has no vertex "+id,
		fmt.Sprintf("name one of its %d vertices, whose lowest id is %s and highest %s", v.Len(), v.AppendID(nil, v.ID(0)), v.AppendID(nil, v.ID(v.Len()-1))))
}
