package cudriver

import (
	"cmp"
	"context"
	"fmt"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// buffer is a range of device memory.
type buffer struct {
	address cuapi.Address
	size    int64
}

func (d *device) Alloc(ctx context.Context, size int64) (m gpu.Memory, err error) {
	if size < 0 {
		return 0, diag.New(fmt.Sprintf("an allocation cannot have %d bytes", size), "ask for 0 bytes or more")
	}
	err = d.exclusively(ctx, func() error {
		room := max(size, 1) // the driver refuses 0
		address, err := d.allocate(room)
		if err != nil {
			return err
		}
		err = driverError("cuMemsetD8Async", driver.Zero(address, room, d.compute))
		if err == nil {
			err = d.synchronize(d.compute)
		}
		if err != nil {
			_ = d.free(buffer{address, room}) // if the context is dead, err says so
			return err
		}
		d.lastHandle++
		m = gpu.Memory(d.lastHandle)
		d.copying.Lock()
		defer d.copying.Unlock()
		d.buffers[m] = buffer{address, size}
		return nil
	})
	return m, err
}

func (d *device) allocate(size int64) (address cuapi.Address, err error) {
	err = d.retryAfterFreeing(func() error {
		if err := d.checkLimit(size); err != nil {
			return err
		}
		if address, err = driver.Alloc(size); err != nil {
			return driverError(fmt.Sprintf("cuMemAlloc of %d bytes", size), err)
		}
		d.allocated.Add(size)
		return nil
	})
	return address, err
}

// retryAfterFreeing makes a call. If that runs out of memory, it frees the pool's idle blocks
// and the local memory that is reserved for earlier kernels, and makes the call once more.
func (d *device) retryAfterFreeing(call func() error) error {
	err := call()
	canFree := len(d.pool.idle) > 0 || d.stack.canShrink()
	if !isOutOfMemory(err) || !canFree {
		return err
	}
	if err := d.freeBlocks(d.pool.evict(0)); err != nil {
		return err
	}
	if err := d.stack.shrink(); err != nil {
		return err
	}
	d.local.Store(d.localBytes(d.stack.current))
	return call()
}

func isOutOfMemory(err error) bool { return err != nil && gpu.Classify(err) == gpu.OutOfMemory }

// localBytes returns the device memory that the driver reserves for a stack size, beyond its default.
func (d *device) localBytes(stackBytes int64) int64 {
	return max(stackBytes-d.stack.initial, 0) * int64(d.profile.ComputeUnits*d.profile.Limits.ThreadsPerUnit)
}

// growStack raises the stack limit for a kernel of the next batch, within the device's memory limit.
func (d *device) growStack(bytes int64) error {
	return d.retryAfterFreeing(func() error {
		if err := d.checkLimit(d.localBytes(bytes) - d.local.Load()); err != nil {
			return err
		}
		err := d.stack.grow(bytes)
		d.local.Store(d.localBytes(d.stack.current))
		return err
	})
}

func (d *device) free(b buffer) error {
	d.allocated.Add(-max(b.size, 1))
	return driverError("cuMemFree", driver.Free(b.address))
}

// freeBlocks frees blocks. It returns the last error, since one that spoils the context is
// repeated by every later call.
func (d *device) freeBlocks(blocks []block) (last error) {
	for _, b := range blocks {
		last = cmp.Or(d.free(buffer(b)), last)
	}
	return last
}

func (d *device) Free(ctx context.Context, m gpu.Memory) error {
	return d.exclusively(ctx, func() error {
		b, err := d.bufferOf(m)
		if err != nil {
			return err
		}
		d.copying.Lock()
		delete(d.buffers, m)
		d.copying.Unlock()
		return d.free(b)
	})
}

func (d *device) bufferOf(m gpu.Memory) (buffer, error) {
	b, found := d.buffers[m]
	if !found {
		return b, unknownHandle("memory", uint64(m))
	}
	return b, nil
}

// locate returns the address of a range, which must lie within its buffer.
func (d *device) locate(m gpu.Memory, offset int64, length int) (cuapi.Address, error) {
	b, err := d.bufferOf(m)
	if err == nil {
		err = remotedevice.CheckRange(offset, length, b.size)
	}
	return b.address + cuapi.Address(offset), err
}

func (d *device) Write(ctx context.Context, dst gpu.Memory, offset int64, src []byte) error {
	return d.copy(ctx, dst, offset, len(src), func(at cuapi.Address, s cuapi.Stream) error {
		if err := d.staging.upload(at, src, s); err != nil {
			return err
		}
		return d.synchronize(s)
	})
}

func (d *device) Read(ctx context.Context, src gpu.Memory, offset int64, dst []byte) error {
	return d.copy(ctx, src, offset, len(dst), func(at cuapi.Address, s cuapi.Stream) (err error) {
		err = d.staging.download(dst, at, s)
		if err == nil {
			err = d.synchronize(s)
		}
		if err == nil {
			d.staging.collect(dst)
		}
		return err
	})
}

// copy runs a Write or a Read on a stream of its own, so that it waits neither for a kernel nor
// for the other chunks of its transfer.
func (d *device) copy(ctx context.Context, m gpu.Memory, offset int64, length int, move func(cuapi.Address, cuapi.Stream) error) error {
	err := d.copiers.borrow(ctx, func(s cuapi.Stream) error {
		d.copying.RLock()
		defer d.copying.RUnlock()
		return d.enter(func() error {
			at, err := d.locate(m, offset, length)
			if err != nil || length == 0 {
				return err
			}
			return move(at, s)
		})
	})
	if isKernelFault(err) {
		return collateralLoss() // The launch that was running at the same time reports the fault.
	}
	return err
}

func isKernelFault(err error) bool { return err != nil && gpu.Classify(err) == gpu.KernelFault }
