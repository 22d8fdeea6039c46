package cudriver

import (
	"fmt"

	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
)

// stack is the context's limit on each thread's stack, which holds its local memory.
//
// The driver reserves that much for every thread that can be resident, which can come to gigabytes. By
// default the driver raises the limit at a launch and never lowers it. So the device raises the limit
// itself before a batch, and lowers it again when memory is short.
type stack struct {
	// initial is the driver's default, and current the limit as it was last set.
	initial, current int64
	// needed is the largest stack of any kernel in the running batch.
	needed int64
}

func (s *stack) readLimit() (err error) {
	s.initial, err = driver.Limit(cuapi.StackBytes)
	s.current = s.initial
	if isUnknownToDriver(err) {
		return nil
	}
	return driverError("cuCtxGetLimit", err)
}

// grow raises the limit to at least bytes, for a kernel of the next batch.
func (s *stack) grow(bytes int64) error {
	if bytes > s.current {
		if err := s.setLimit(bytes); err != nil {
			return err
		}
	}
	s.needed = max(s.needed, bytes)
	return nil
}

func (s *stack) canShrink() bool { return s.current > max(s.initial, s.needed) }

func (s *stack) shrink() error {
	if !s.canShrink() {
		return nil
	}
	return s.setLimit(max(s.initial, s.needed))
}

func (s *stack) setLimit(bytes int64) error {
	if err := driver.SetLimit(cuapi.StackBytes, bytes); err != nil {
		return driverError(fmt.Sprintf("reserving %d bytes of local memory for each thread that the GPU holds", bytes), err)
	}
	s.current = bytes
	return nil
}
