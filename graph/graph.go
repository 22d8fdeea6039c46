package graph

import (
	"context"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"strconv"
	"sync"

	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/graph/internal/csr"
	"github.com/vyre-runtime/vyre/graph/internal/read"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Graph is a graph in the host's memory, as compressed rows. It never changes.
type Graph struct {
	file read.Result
}

// Options say how to make a graph. The zero value works.
type Options struct {
	// Undirected makes every edge lead both ways, as in a symmetric matrix.
	Undirected bool
	// Unweighted makes every edge weigh 1, which saves two thirds of the memory.
	Unweighted bool
	// MaxBytes refuses a graph whose [Graph.Bytes] would be larger. The default is
	// a fifth of the machine's memory.
	MaxBytes int64
	// Progress, if set, is called often while a file is read, on the caller's goroutine.
	Progress func(Progress)
}

// Progress is how far a read has come.
type Progress struct {
	// Bytes counts the input as it is, before it is decompressed. TotalBytes is 0
	// when it is not known.
	Bytes, TotalBytes int64
	Edges             int64
}

var defaultMaxBytes = sync.OnceValue(func() int64 {
	host, err := cpu.New(cpu.Options{Engine: cpu.Interpreter}).Open(context.Background())
	if err != nil {
		return math.MaxInt64
	}
	defer host.Close()
	return 2 * host.Profile().MemoryBytes / 5 // The device has half of the machine's.
})

func (o Options) maxBytes() int64 {
	if o.MaxBytes <= 0 {
		return defaultMaxBytes()
	}
	return o.MaxBytes
}

// Load reads a file: an edge list, Matrix Market or DIMACS, plain or gzipped.
// Anything wrong with it is a [*vyre.InputError] that has the line.
func Load(ctx context.Context, path string, o Options) (*Graph, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, read.Unreadable(path, err)
	}
	defer file.Close()
	var size int64
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	return readSized(ctx, file, path, size, o)
}

// Read is [Load] for a stream. Errors call it name.
func Read(ctx context.Context, input io.Reader, name string, o Options) (*Graph, error) {
	if input == nil {
		return nil, diag.New("the reader is nil", "pass the graph's text")
	}
	return readSized(ctx, input, name, 0, o)
}

func readSized(ctx context.Context, input io.Reader, name string, size int64, o Options) (*Graph, error) {
	options := read.Options{Undirected: o.Undirected, Unweighted: o.Unweighted, MaxBytes: o.maxBytes()}
	if o.Progress != nil {
		options.Progress = func(bytes, edges int64) { o.Progress(Progress{Bytes: bytes, TotalBytes: size, Edges: edges}) }
	}
	file, err := read.Graph(ctx, input, name, options)
	if err != nil {
		return nil, err
	}
	return &Graph{file}, nil
}

// Edge leads from one vertex to another, by their ids.
type Edge struct {
	From, To int64
	// Weight is the edge's length, unless the graph is [Options.Unweighted].
	Weight float64
}

// New makes a graph of some edges. Its vertices are the ids that appear in them.
func New(ctx context.Context, edges iter.Seq[Edge], o Options) (*Graph, error) {
	if edges == nil {
		return nil, diag.New("the edges are nil", "pass a sequence, such as slices.Values of a slice")
	}
	const edgesBetweenChecks = 1 << 16
	var g Graph
	b := csr.Builder{Undirected: o.Undirected, Weighted: !o.Unweighted, MaxBytes: o.maxBytes()}
	for e := range edges {
		if b.Edges()%edgesBetweenChecks == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err := b.Add(e.From, e.To, e.Weight); err != nil {
			return nil, err
		}
		if b.Weighted && g.file.BadWeight == nil && !read.IsLength(e.Weight) {
			g.file.BadWeight = read.NoLength(e.Weight, fmt.Sprintf("%v of the edge from %d to %d", e.Weight, e.From, e.To))
		}
	}
	var err error
	if g.file.Graph, err = b.Finish(ctx); err != nil {
		return nil, err
	}
	return &g, nil
}

// Vertices returns the graph's vertices. They do not keep its edges in memory.
func (g *Graph) Vertices() *Vertices { return &Vertices{g.file.IDs} }

// EdgeCount counts the edges as they were given, loops and parallel ones included.
func (g *Graph) EdgeCount() int64 { return g.file.Edges }

// Bytes is the size of the compressed rows: 4 for each vertex, and for each
// direction of each edge 4, or 12 with a weight.
func (g *Graph) Bytes() int64 { return g.file.Bytes() }

// Notes tell a person what the reader left out or doubted, such as a title row.
func (g *Graph) Notes() []string { return append([]string(nil), g.file.Notes...) }

// Vertices numbers a graph's vertices from 0, in the order of their ids. That index
// is a vertex's place in every result.
//
// If a file has ids of 2⁶³ or more, each id is the bits of a uint64. ParseID and
// AppendID take care of that.
type Vertices struct {
	ids csr.IDs
}

// Len returns the number of vertices.
func (v *Vertices) Len() int { return v.ids.Len() }

// ID returns the id of the vertex at an index, which must be below Len.
func (v *Vertices) ID(index int) int64 { return v.ids.ID(index) }

// Index finds a vertex by its id.
func (v *Vertices) Index(id int64) (index int, found bool) {
	if index, found = v.ids.Vertex(id); !found {
		return -1, false
	}
	return index, true
}

// AppendID appends an id in decimal.
func (v *Vertices) AppendID(text []byte, id int64) []byte {
	if v.ids.Unsigned {
		return strconv.AppendUint(text, uint64(id), 10)
	}
	return strconv.AppendInt(text, id, 10)
}

// ParseID is the inverse of AppendID. Text that names none of the vertices is a
// [*vyre.InputError].
func (v *Vertices) ParseID(text string) (id int64, err error) {
	parsed, ok := read.ParseID([]byte(text))
	if !ok {
		return 0, v.missing(fmt.Sprintf("%.60q", text))
	}
	if _, found := v.Index(parsed.Bits); !found || parsed.Bits < 0 && parsed.IsHuge() != v.ids.Unsigned {
		return 0, v.missing(text)
	}
	return parsed.Bits, nil
}

func (v *Vertices) missing(id string) error {
	return diag.New("the graph has no vertex "+id,
		fmt.Sprintf("name one of its %d vertices, whose lowest id is %s and highest %s", v.Len(), v.AppendID(nil, v.ID(0)), v.AppendID(nil, v.ID(v.Len()-1))))
}
