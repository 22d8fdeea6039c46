package node

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// checkedDevice wraps a session's open device. It accepts only the handles that the session
// was given, keeps the client within its limits, and counts the launches. It also refuses
// values that are plainly out of range, since the device may be a user's code.
type checkedDevice struct {
	gpu.Batcher
	account *account
	// checkLoss is called with each error of a batch. It ends the session if the error has spoiled the
	// device.
	checkLoss func(error)

	// memories holds the size of each allocation. Only the executor's goroutine uses it.
	memories map[gpu.Memory]int64

	mu sync.Mutex
	// pipelines holds what each pipeline has reserved in the account.
	pipelines map[gpu.Pipeline]usage
}

func unknownHandle(kind string, handle uint64) error {
	return diag.New(fmt.Sprintf("this session has no %s %d", kind, handle), "use a handle that it was given, and has not released")
}

func (d *checkedDevice) Alloc(ctx context.Context, size int64) (gpu.Memory, error) {
	if size < 0 {
		return 0, diag.New(fmt.Sprintf("cannot allocate %d bytes", size), "ask for 0 or more")
	}
	cost := usage{handles: 1, memoryBytes: size}
	if err := d.account.reserve(cost); err != nil {
		return 0, err
	}
	m, err := d.Batcher.Alloc(ctx, size)
	if err != nil {
		d.account.release(cost)
		return 0, d.account.withMemoryFix(err)
	}
	d.memories[m] = size
	return m, nil
}

func (d *checkedDevice) Free(ctx context.Context, m gpu.Memory) error {
	size, known := d.memories[m]
	if !known {
		return unknownHandle("allocation", uint64(m))
	}
	delete(d.memories, m)
	defer d.account.release(usage{handles: 1, memoryBytes: size})
	return d.Batcher.Free(context.WithoutCancel(ctx), m)
}

func (d *checkedDevice) Write(ctx context.Context, dst gpu.Memory, offset int64, src []byte) error {
	if err := d.checkCopy(dst, offset, src); err != nil {
		return err
	}
	return d.Batcher.Write(ctx, dst, offset, src)
}

func (d *checkedDevice) Read(ctx context.Context, src gpu.Memory, offset int64, dst []byte) error {
	if err := d.checkCopy(src, offset, dst); err != nil {
		return err
	}
	return d.Batcher.Read(ctx, src, offset, dst)
}

// Prepare implements [gpu.Preparer].
func (d *checkedDevice) Prepare(ctx context.Context, l gpu.Launch) {
	if d.checkLaunch(&l) == nil {
		gpu.Prepare(ctx, d.Batcher, l)
	}
}

func (d *checkedDevice) Launch(ctx context.Context, l gpu.Launch) (gpu.Result, error) {
	if err := d.checkLaunch(&l); err != nil {
		return gpu.Result{}, err
	}
	d.account.limitDevice()
	result, err := d.Batcher.Launch(ctx, l)
	d.account.device.countLaunch(result.Elapsed, err != nil)
	return result, d.account.withMemoryFix(err)
}

// Submit runs a batch up to its first invalid command. That command is refused when it is
// submitted again, as the first of a later batch.
func (d *checkedDevice) Submit(ctx context.Context, commands []*gpu.Command) error {
	limit := d.account.limitDevice()
	for i, c := range commands {
		err := d.checkCommand(c, limit)
		if err != nil && i == 0 {
			c.Err = err
			return nil
		}
		if err != nil {
			commands = commands[:i]
			break
		}
	}
	err := catchPanic(func() error { return d.Batcher.Submit(ctx, commands) })
	for _, c := range commands {
		if c.Op == gpu.OpLaunch && (c.Err != nil || c.Stage == gpu.Done) {
			d.account.device.countLaunch(c.KernelTime, c.Err != nil || c.Trapped())
		}
		c.Err = d.account.withMemoryFix(c.Err)
		d.checkLoss(c.Err)
	}
	d.checkLoss(err)
	return err
}

func (d *checkedDevice) checkCommand(c *gpu.Command, memoryLimit int64) error {
	if c.Op != gpu.OpLaunch {
		return d.checkCopy(c.Memory, c.Offset, c.Data)
	}
	for _, t := range c.Temporaries {
		c.Launch.Args[t.Arg].Memory = 0 // An earlier attempt may have left its handle there.
		if t.Size > memoryLimit {
			return d.account.overLimit(t.Size)
		}
		memoryLimit -= t.Size
	}
	return d.checkLaunch(&c.Launch)
}

func (d *checkedDevice) checkCopy(m gpu.Memory, offset int64, data []byte) error {
	size, known := d.memories[m]
	if !known {
		return unknownHandle("allocation", uint64(m))
	}
	return remotedevice.CheckRange(offset, len(data), size)
}

func (d *checkedDevice) checkLaunch(l *gpu.Launch) error {
	if _, known := d.costOf(l.Pipeline); !known {
		return unknownHandle("pipeline", uint64(l.Pipeline))
	}
	for i := range l.Args {
		m := l.Args[i].Memory
		if _, known := d.memories[m]; !known && m != 0 {
			return unknownHandle("allocation", uint64(m))
		}
	}
	if l.Purpose > gpu.Probe {
		return diag.New("the node does not know the purpose of a launch", updateFix)
	}
	return checkGeometry(l.Grid, l.Block, l.SharedBytes)
}

func checkGeometry(grid, block [3]int, sharedBytes int) error {
	outOfRange := func(n int) bool { return n < 1 || n > math.MaxInt32 }
	hasBadAxis := slices.ContainsFunc(grid[:], outOfRange) || slices.ContainsFunc(block[:], outOfRange)
	if hasBadAxis || sharedBytes < 0 || sharedBytes > math.MaxInt32 {
		return diag.New("the grid, block or shared memory of a launch is out of range", "keep each within the device's limits")
	}
	return nil
}
