package cpu

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/hostmem"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/jit"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/native"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// device implements [gpu.Device] on the host's cores.
type device struct {
	native.Views
	engine   Engine
	usesJIT  bool // whether kernels go to the JIT
	target   jit.Target
	cores    int
	budget   hostmem.Budget
	closed   atomic.Bool
	calls    sync.WaitGroup
	output   io.Writer
	printing sync.Mutex

	mu         sync.Mutex
	lastHandle uint64
	addresses  addressSpace
	pipelines  map[gpu.Pipeline]*pipeline
	buffers    map[gpu.Memory]*buffer
}

// Kernels may read into the bytes that follow a block of memory.
const _ = uint(hostmem.Padding - machine.Padding)

// buffer is a block of device memory. It has a reference count, so freeing it under a running kernel is
// harmless.
type buffer struct {
	hostmem.Block
	address uint64 // the address that kernels see; it is set only by Alloc, and never changes
	refs    atomic.Int32
}

func (b *buffer) release() {
	if b.refs.Add(-1) == 0 {
		b.Free()
	}
}

// pipeline is a loaded kernel: its decoded program, its compiled code and its module's variables.
type pipeline struct {
	entry     *ptx.Func // without its body
	program   *isa.Program
	compiled  *jit.Cache
	constants *buffer
	globals   *buffer
	idleGrids sync.Pool
	// prepared lets Prepare skip a launch that equals the last one. It holds a result of hashOf.
	prepared atomic.Uint64
}

func (p *pipeline) release() {
	p.constants.release()
	p.globals.release()
}

func errClosed() error {
	return &gpu.Error{Class: gpu.Lost, Message: "the CPU device is closed", Fix: "open it again"}
}

func stopped(ctx context.Context) error {
	cause := context.Cause(ctx)
	return &gpu.Error{Message: "the call was stopped", Detail: cause.Error(), Fix: "allow it more time", Err: cause}
}

func outOfMemory(cause error) error {
	return &gpu.Error{Class: gpu.OutOfMemory, Message: "the CPU device is out of memory", Detail: cause.Error(),
		Fix: "use less data or smaller blocks, or raise cpu.Options.MemoryBytes", Err: cause}
}

func unknownHandle(kind string, handle uint64) error {
	return &gpu.Error{Message: fmt.Sprintf("the CPU device has no %s %d", kind, handle),
		Fix: "use a handle from this device that has not been released"}
}

// enter starts a call on the device. If it succeeds, the caller must later call d.calls.Done.
func (d *device) enter(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.closed.Load():
		return errClosed()
	case ctx.Err() != nil:
		return stopped(ctx)
	}
	d.calls.Add(1)
	return nil
}

// LimitMemory implements [native.Meter].
func (d *device) LimitMemory(bytes int64) { d.budget.Restrict(bytes) }

func (d *device) MemoryLimit() int64 { return d.budget.Allowed() }

func (d *device) MemoryInUse() int64 { return d.budget.Used() }

func (d *device) allocate(size int64) (*buffer, error) {
	block, err := d.budget.Alloc(size)
	if err != nil {
		return nil, outOfMemory(err)
	}
	b := &buffer{Block: block}
	b.refs.Store(1)
	return b, nil
}

func (d *device) allocateImage(image isa.Image) (*buffer, error) {
	b, err := d.allocate(int64(image.Size))
	if err != nil {
		return nil, err
	}
	for _, v := range image.Values {
		for i := range v.Size {
			b.Bytes[v.Offset+i] = byte(v.Bits >> (8 * i))
		}
	}
	return b, nil
}

func register[H ~uint64, T *pipeline | *buffer](d *device, table map[H]T, item T) H {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastHandle++
	table[H(d.lastHandle)] = item
	return H(d.lastHandle)
}

type releaser interface {
	*pipeline | *buffer
	release()
	takenAddress() uint64
}

func (b *buffer) takenAddress() uint64   { return b.address }
func (p *pipeline) takenAddress() uint64 { return p.program.GlobalsAddress }

func unregister[H ~uint64, T releaser](ctx context.Context, d *device, table map[H]T, kind string, handle H) error {
	// A release ignores cancellation: it is quick, and refusing it would leak the memory.
	if err := d.enter(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	defer d.calls.Done()
	d.mu.Lock()
	item, ok := table[handle]
	delete(table, handle)
	d.mu.Unlock()
	if !ok {
		return unknownHandle(kind, uint64(handle))
	}
	d.releaseAddress(item.takenAddress())
	item.release()
	return nil
}

func (d *device) Load(ctx context.Context, m gpu.Module) (_ gpu.Pipeline, err error) {
	if err := d.enter(ctx); err != nil {
		return 0, err
	}
	defer d.calls.Done()
	defer recoverPanic(&err)
	module, err := ptx.Parse(m.File, m.PTX)
	if err != nil {
		return 0, err
	}
	p := &pipeline{}
	p.entry, err = module.Entry(m.Entry)
	if err != nil {
		return 0, err
	}
	address, err := d.takeAddress()
	if err != nil {
		return 0, err
	}
	defer func() {
		if err != nil {
			d.releaseAddress(address)
		}
	}()
	p.program, err = isa.Decode(module, p.entry, address)
	if err != nil {
		return 0, err
	}
	p.entry.Body = nil
	p.constants, err = d.allocateImage(p.program.Const)
	if err != nil {
		return 0, err
	}
	p.globals, err = d.allocateImage(p.program.Globals)
	if err != nil {
		p.constants.release()
		return 0, err
	}
	if d.usesJIT {
		p.compiled = jit.NewCache(p.program, d.target)
	}
	return register(d, d.pipelines, p), nil
}

func (d *device) Unload(ctx context.Context, p gpu.Pipeline) error {
	return unregister(ctx, d, d.pipelines, "pipeline", p)
}

func (d *device) Alloc(ctx context.Context, size int64) (gpu.Memory, error) {
	if err := d.enter(ctx); err != nil {
		return 0, err
	}
	defer d.calls.Done()
	if size < 0 {
		return 0, diag.New(fmt.Sprintf("cannot allocate %d bytes", size), "ask for 0 or more")
	}
	b, err := d.allocate(size)
	if err != nil {
		return 0, err
	}
	b.address, err = d.takeAddress()
	if err != nil {
		b.release()
		return 0, err
	}
	return register(d, d.buffers, b), nil
}

func (d *device) Free(ctx context.Context, m gpu.Memory) error {
	return unregister(ctx, d, d.buffers, "allocation", m)
}

// hold adds a reference to an allocation. The caller must call release on the result.
func (d *device) hold(m gpu.Memory) (*buffer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	b := d.buffers[m]
	if b == nil {
		return nil, unknownHandle("allocation", uint64(m))
	}
	b.refs.Add(1)
	return b, nil
}

func (d *device) Write(ctx context.Context, dst gpu.Memory, offset int64, src []byte) error {
	return d.transfer(ctx, dst, offset, src, func(device, host []byte) { copy(device, host) })
}

func (d *device) Read(ctx context.Context, src gpu.Memory, offset int64, dst []byte) error {
	return d.transfer(ctx, src, offset, dst, func(device, host []byte) { copy(host, device) })
}

// copyChunk keeps a large copy, which Go cannot preempt, from holding up the
// garbage collector or a cancellation.
const copyChunk = 4 << 20

func (d *device) transfer(ctx context.Context, m gpu.Memory, offset int64, host []byte, move func(device, host []byte)) error {
	if err := d.enter(ctx); err != nil {
		return err
	}
	defer d.calls.Done()
	b, err := d.hold(m)
	if err != nil {
		return err
	}
	defer b.release()
	if offset < 0 || offset > int64(len(b.Bytes)-len(host)) {
		return diag.New(fmt.Sprintf("%d bytes at offset %d do not fit an allocation of %d", len(host), offset, len(b.Bytes)),
			"copy within the allocation")
	}
	for done := 0; done < len(host); done += copyChunk {
		if ctx.Err() != nil {
			return stopped(ctx)
		}
		move(b.Bytes[offset:][done:], host[done:min(done+copyChunk, len(host))])
	}
	return nil
}

func (d *device) Close() error {
	d.mu.Lock()
	d.closed.Store(true)
	d.mu.Unlock()
	d.calls.Wait()

	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.pipelines {
		p.release()
	}
	for _, b := range d.buffers {
		b.release()
	}
	clear(d.pipelines)
	clear(d.buffers)
	return nil
}
