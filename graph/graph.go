package graph

import (
	"context"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"sync"

	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/graph/internal/csr"
	"github.com/vyre-runtime/vyre/graph/internal/read"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Graph is a graph in the host's memory, in compressed sparse row (CSR) form. It never changes.
type Graph struct {
	file read.Result
}

// Options say how to make a graph. The zero value works.
type Options struct {
	// Undirected makes every edge lead both ways, as in a symmetric matrix.
	Undirected bool
	// Unweighted makes every edge weigh 1, which saves two thirds of the memory.
	Unweighted bool
	// Format is needed only for a file whose content fits two formats.
	Format Format
	// Names reads every vertex of an edge list as a name, even one that looks like a
	// number. It is needed only if the first rows do not show that there are names.
	Names bool
	// Header says whether an edge list's first row is a header. It is needed only if the file is ambiguous.
	Header *bool
	// MaxBytes is the limit on [Graph.Bytes], above which a graph is refused. The default is a fifth of the
	// machine's memory.
	MaxBytes int64
	// Progress, if set, is called often while a file is read, on the caller's goroutine.
	Progress func(Progress)
}

// Format is a kind of graph file.
type Format string

// The formats. docs/graph.md describes them.
const (
	EdgeList        Format = "edges"
	METIS           Format = "metis"
	MatrixMarket    Format = "mtx"
	DIMACS          Format = "dimacs"
	AdjacencyMatrix Format = "matrix"
)

// Progress is how far a read has come.
type Progress struct {
	// Bytes counts the input before it is decompressed. TotalBytes is 0 if the input's size is not known.
	Bytes, TotalBytes int64
	Edges             int64
}

var defaultMaxBytes = sync.OnceValue(func() int64 {
	host, err := cpu.New(cpu.Options{Engine: cpu.Interpreter}).Open(context.Background())
	if err != nil {
		return math.MaxInt64
	}
	defer host.Close()
	return 2 * host.Profile().MemoryBytes / 5 // The CPU device reports half of the machine's memory.
})

func (o Options) maxBytes() int64 {
	if o.MaxBytes <= 0 {
		return defaultMaxBytes()
	}
	return o.MaxBytes
}

// Load reads a file of any [Format], plain or gzipped. A mistake in the file is a [*vyre.InputError] that
// gives the line.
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

// Read is like [Load], for a stream. name identifies the input in errors.
func Read(ctx context.Context, input io.Reader, name string, o Options) (*Graph, error) {
	if input == nil {
		return nil, diag.New("the reader is nil", "pass the graph's text")
	}
	return readSized(ctx, input, name, 0, o)
}

func readSized(ctx context.Context, input io.Reader, name string, size int64, o Options) (*Graph, error) {
	options := read.Options{
		Undirected: o.Undirected, Unweighted: o.Unweighted, MaxBytes: o.maxBytes(),
		Format: read.Format(o.Format), Names: o.Names, Header: o.Header,
	}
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

// New makes a graph from a sequence of edges. Its vertices are the ids that appear in the edges.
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
			g.file.BadWeight = read.InvalidLength(e.Weight, fmt.Sprintf("%v of the edge from %d to %d", e.Weight, e.From, e.To))
		}
	}
	var err error
	if g.file.Graph, err = b.Finish(ctx); err != nil {
		return nil, err
	}
	return &g, nil
}

// EdgeCount counts the edges as they were given, loops and parallel ones included.
func (g *Graph) EdgeCount() int64 { return g.file.Edges }

// Bytes is the size of the compressed rows. That is 4 bytes for each vertex, and 4 for each arc, or 12 if
// arcs have weights.
func (g *Graph) Bytes() int64 { return g.file.Bytes() }

// Notes returns messages for the user about anything that the reader skipped or was unsure of, such as a
// title row.
func (g *Graph) Notes() []string { return append([]string(nil), g.file.Notes...) }

// Vertices numbers a graph's vertices from 0, in the order of their ids. That index
// is a vertex's place in every result.
//
// ParseID and AppendID convert between an id and the vertex's text in the file. They matter in two cases.
// If vertices have names, a vertex's id is the index of its name in sorted order. An id of 2⁶³ or more is
// kept as the bits of a uint64.
type Vertices struct {
	ids   csr.IDs
	names []string
}
