package nvrtc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/zeebo/blake3"

	"github.com/vyre-runtime/vyre/engine/ptxstore"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/ptx"
	"github.com/vyre-runtime/vyre/internal/requests"
)

const (
	defaultTimeout = 2 * time.Minute
	// loadTimeout bounds a worker that only loads NVRTC.
	loadTimeout = 30 * time.Second
	// maxMissedHeaders bounds the headers that are found only when NVRTC reports them missing.
	// Each one costs another compile.
	maxMissedHeaders = 64
	// symbolsMark starts the last line of an entry in the PTX store. That line lists the Reply's Symbols.
	symbolsMark = "\n// vyre-symbols "
)

// Input is a kernel in CUDA C++, and how to compile it.
type Input struct {
	// File names the source in errors.
	File string
	// Source is the text as it was saved.
	Source []byte
	// Entry is the kernel's name in C++. It may be empty if the source has only one kernel.
	Entry string
	// Instances are further kernels to instantiate.
	Instances []string
	// Headers are the file systems to search for headers, in order. Folder is the source's
	// folder within the first.
	Headers []fs.FS
	Folder  string
	Defines map[string]string
	// Arch is a name such as "sm_90". If it is empty, the architecture is chosen to suit Generation.
	Arch       string
	Generation int
	FastMath   bool
	Flags      []string
	Timeout    time.Duration
}

// Output is a compiled kernel.
type Output struct {
	PTX string
	// Symbol is the kernel's name in the PTX, and Name its name in C++.
	Symbol, Name string
}

// Options configure a [Compiler].
type Options struct {
	// Worker is the worker program, or empty for the default.
	Worker string
	Store  *ptxstore.Store
	// Strict fails a compile on any error of the store.
	Strict bool
	Log    zerolog.Logger
}

// Compiler finds PTX in the store, or has a worker compile it. It is safe for concurrent use.
type Compiler struct {
	Options
	// Compiled counts the results that were not in the store.
	Compiled, StoreErrors atomic.Int64

	// installed describes the NVRTC that the latest worker loaded.
	installed atomic.Pointer[Installation]
	// workers is a semaphore that holds a token for each running worker.
	workers chan struct{}
	closed  chan struct{}

	mu sync.Mutex
	// inProgress has a channel for each key that is being compiled. It is closed when that compile ends.
	inProgress map[ptxstore.Key]chan struct{}
	close      sync.Once
}

// New returns a compiler. It starts no process until the first compile.
func New(o Options) *Compiler {
	return &Compiler{
		Options:    o,
		workers:    make(chan struct{}, runtime.GOMAXPROCS(0)),
		closed:     make(chan struct{}),
		inProgress: map[ptxstore.Key]chan struct{}{},
	}
}

// Close kills the running workers, and waits for them to end. Their compiles fail with [requests.ErrClosed].
func (c *Compiler) Close() {
	c.close.Do(func() {
		close(c.closed)
		for range cap(c.workers) {
			c.workers <- struct{}{}
		}
	})
}

// Inspect starts a worker that loads NVRTC, and describes what it loaded.
func Inspect(ctx context.Context, worker string) (*Installation, error) {
	reply, err := runWorker(ctx, worker, new(Request), loadTimeout)
	if err != nil {
		return nil, err
	}
	return &reply.Installation, nil
}

// Compile returns the PTX of a kernel.
func (c *Compiler) Compile(ctx context.Context, in *Input) (Output, error) {
	if err := in.check(); err != nil {
		return Output{}, err
	}
	b, err := newBundle(in)
	if err != nil {
		return Output{}, err
	}
	// Pass the entry's name to NVRTC only if it is a template instance, or cannot be found in the PTX
	// otherwise. The names are part of the store's key, so leaving them out lets all the kernels of a
	// source share one compile, one PTX text and its variables.
	names := slices.Clone(in.Instances)
	if strings.Contains(in.Entry, "<") {
		names = append(names, in.Entry)
	}
	for {
		slices.Sort(names)
		names = slices.Compact(names)
		text, symbols, err := c.compileModule(ctx, in, b, names)
		if err != nil {
			return Output{}, err
		}
		if i := slices.Index(names, in.Entry); i >= 0 {
			return Output{PTX: text, Symbol: symbols[i], Name: in.Entry}, nil
		}
		symbol, err := findKernel(in, text)
		if symbol != "" || err != nil {
			return Output{PTX: text, Symbol: symbol, Name: ptx.CppName(symbol)}, err
		}
		names = append(names, in.Entry)
	}
}

// findKernel returns the entry's symbol in the PTX. It returns "" if no kernel or several have
// that name, in which case NVRTC has to resolve it.
func findKernel(in *Input, text string) (string, error) {
	module, err := ptx.Parse(in.File+".ptx", text)
	if err != nil {
		return "", err
	}
	var matches, all []string
	for _, f := range module.Funcs {
		if !f.IsEntry || !f.Defined {
			continue
		}
		name := ptx.CppName(f.Name)
		all = append(all, name)
		if in.Entry == "" || in.Entry == f.Name || in.Entry == name {
			matches = append(matches, f.Name)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case in.Entry != "":
		return "", nil
	case len(all) == 0:
		return "", diag.At(in.File, 0, "the source has no kernel that is not a template", `write a __global__ function, or name an instance as the entry, as in "reduce<float>"`)
	}
	return "", diag.At(in.File, 0, fmt.Sprintf("the source has %d kernels", len(all)), fmt.Sprintf("name the entry to run: %.400s", strings.Join(all, ", ")))
}

// compileModule returns the PTX of the source with the named kernels instantiated, and their symbols. If
// NVRTC reports a missing header that the caller's file systems have, compileModule adds the header and
// tries again.
func (c *Compiler) compileModule(ctx context.Context, in *Input, b *bundle, names []string) (text string, symbols []string, err error) {
	if c.installed.Load() == nil {
		if _, err := c.runWorker(ctx, new(Request), loadTimeout); err != nil {
			return "", nil, err
		}
	}
	for missedHeaders := 0; ; missedHeaders++ {
		installed := c.installed.Load()
		request := &Request{Source: &b.source, Headers: b.headers, Names: names}
		if request.Flags, err = in.flags(installed); err != nil {
			return "", nil, err
		}
		reply, err := c.fetch(ctx, request, installed, cmp.Or(in.Timeout, defaultTimeout))
		if err != nil {
			return "", nil, err
		}
		if reply.Failure == "" {
			return string(reply.PTX), reply.Symbols, nil
		}
		isAdded := false
		if header, includer := findMissingHeader(reply.Log); header != "" && missedHeaders < maxMissedHeaders {
			isAdded, err = b.addMissed(header, includer)
		}
		if !isAdded {
			return "", nil, cmp.Or(err, compileError(in, b, reply))
		}
	}
}

// storeKey returns the key of a compile in the PTX store. It covers all that NVRTC reads.
func storeKey(request *Request, installed *Installation) (k ptxstore.Key) {
	hash := blake3.New()
	_ = json.NewEncoder(hash).Encode([]any{"vyre-nvrtc 1", installed, request}) // These types always encode.
	hash.Sum(k[:0])
	return k
}

// fetch returns the reply to a request from the store, or else compiles it and stores the result.
func (c *Compiler) fetch(ctx context.Context, request *Request, installed *Installation, limit time.Duration) (*Reply, error) {
	wanted := storeKey(request, installed)
	unlock, err := c.lockKey(ctx, wanted)
	if err != nil {
		return nil, err
	}
	defer unlock()
	entry, found, err := c.Store.Get(wanted)
	if err := c.handleStoreError(err); err != nil {
		return nil, err
	}
	if at := strings.LastIndex(entry, symbolsMark); found && at >= 0 {
		if symbols := strings.Fields(entry[at+len(symbolsMark):]); len(symbols) == len(request.Names) {
			return &Reply{PTX: []byte(entry[:at]), Symbols: symbols}, nil
		}
	}

	reply, err := c.runWorker(ctx, request, limit)
	if err != nil || reply.Failure != "" {
		return reply, err
	}
	if len(reply.Symbols) != len(request.Names) {
		return nil, unavailable("the worker's answer is malformed", fixWorker)
	}
	c.Compiled.Add(1)
	if warnings := strings.TrimSpace(reply.Log); warnings != "" {
		c.Log.Debug().Str("log", bundlePrefix.ReplaceAllString(warnings, "")).Msg("NVRTC has warnings")
	}
	// The store takes only UTF-8, and NVRTC copies names of files into the PTX as they are.
	text := strings.ToValidUTF8(string(reply.PTX), "?")
	reply.PTX = []byte(text)
	// NVRTC may have been replaced since it was last loaded, so the key is made again.
	err = c.Store.Put(storeKey(request, &reply.Installation), text+symbolsMark+strings.Join(reply.Symbols, " ")+"\n")
	return reply, c.handleStoreError(err)
}

// handleStoreError logs and counts an error of the store, which may be nil. It returns the error only in
// strict mode.
func (c *Compiler) handleStoreError(err error) error {
	if err == nil {
		return nil
	}
	c.StoreErrors.Add(1)
	c.Log.Error().Err(err).Msg("the PTX store failed")
	if c.Strict {
		return err
	}
	return nil
}

// lockKey waits until no other caller is compiling a key, so that only the first runs NVRTC.
// The caller must call end when it has finished.
func (c *Compiler) lockKey(ctx context.Context, key ptxstore.Key) (end func(), err error) {
	done := make(chan struct{})
	for {
		c.mu.Lock()
		earlier, isTaken := c.inProgress[key]
		if !isTaken {
			c.inProgress[key] = done
		}
		c.mu.Unlock()
		if !isTaken {
			break
		}
		select {
		case <-earlier:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() {
		c.mu.Lock()
		delete(c.inProgress, key)
		c.mu.Unlock()
		close(done)
	}, nil
}

// runWorker waits for a free worker slot, and sends a request to a new worker. Closing the compiler stops
// the worker.
func (c *Compiler) runWorker(ctx context.Context, request *Request, limit time.Duration) (*Reply, error) {
	select {
	case c.workers <- struct{}{}:
		defer func() { <-c.workers }()
	case <-c.closed:
		return nil, requests.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	stoppable, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-c.closed:
			stop()
		case <-stoppable.Done():
		}
	}()
	reply, err := runWorker(stoppable, c.Worker, request, limit)
	switch {
	case err == nil:
		c.installed.Store(&reply.Installation)
	case ctx.Err() == nil && stoppable.Err() != nil:
		err = requests.ErrClosed
	}
	return reply, err
}
