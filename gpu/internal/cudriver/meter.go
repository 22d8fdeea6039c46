package cudriver

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/gpu"
)

// meter is the device's native.Meter. It counts allocations, and the local memory that the driver
// reserves beyond its default.
type meter struct {
	// withheld is math.MaxInt64 minus the limit, so that the zero value means no limit.
	withheld         atomic.Int64
	allocated, local atomic.Int64
}

func (m *meter) LimitMemory(bytes int64) { m.withheld.Store(math.MaxInt64 - bytes) }

func (m *meter) MemoryLimit() int64 { return math.MaxInt64 - m.withheld.Load() }

func (m *meter) MemoryInUse() int64 { return m.allocated.Load() + m.local.Load() }

func (m *meter) checkLimit(bytes int64) error {
	if free := m.MemoryLimit() - m.MemoryInUse(); bytes > 0 && bytes > free {
		return &gpu.Error{
			Class:   gpu.OutOfMemory,
			Message: fmt.Sprintf("%d bytes are needed, and the device's limit leaves %d", bytes, max(free, 0)),
			Fix:     "release buffers, or raise the limit",
		}
	}
	return nil
}
