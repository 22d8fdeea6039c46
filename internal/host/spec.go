package host

import (
	"math"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/internal/requests"
)

// LaunchSpec is the state behind a vyre.Shape.
type LaunchSpec struct {
	requests.LaunchConfig
	// NoWait refuses the launch if the queue is full.
	NoWait bool
	// Repeatable is set for a launch of a megakernel if all its items are repeatable.
	Repeatable bool
	// Err is set if the shape was built wrongly. Any use of the shape returns it.
	Err error
}

// IsEmpty reports whether the launch asks for no threads.
func (s *LaunchSpec) IsEmpty() bool { return s.InThreads && slices.Contains(s.Size[:], 0) }

// threads returns a launch of at least count threads along one axis.
func threads(count int) LaunchSpec {
	return LaunchSpec{LaunchConfig: requests.LaunchConfig{Size: [3]int{count, 1, 1}, InThreads: true}}
}

// TotalTimeLimit returns the time limit for several launches that run as one. It is the sum of their limits.
// If any of them has none, the default limit is added once.
func (r *Runtime) TotalTimeLimit(limits []time.Duration) (sum time.Duration) {
	for _, limit := range limits {
		sum += min(limit, math.MaxInt64-sum)
	}
	if slices.Contains(limits, 0) {
		sum += min(r.options.Tree.Policy.TimeLimit, math.MaxInt64-sum)
	}
	return sum
}
