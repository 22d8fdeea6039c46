package vyre

import (
	"fmt"
	"time"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/host"
)

// Shape says how many threads a dispatch runs, and how. Begin with [Threads] or
// [Grid]. Each method returns a changed copy:
//
//	vyre.Threads(width, height).Block(32, 8).Timeout(time.Second)
type Shape struct{ spec host.LaunchSpec }

// Threads runs at least that many threads, along one to three axes. Each axis
// is rounded up to whole blocks, so a kernel has to ignore the extra threads.
// With a 0 on any axis no kernel runs, and the dispatch succeeds.
func Threads(size ...int) Shape {
	var s Shape
	s.spec.InThreads = true
	s.spec.Size = s.axes("Threads", size)
	return s
}

// Grid runs that many blocks, along one to three axes.
func Grid(size ...int) Shape {
	var s Shape
	s.spec.Size = s.axes("Grid", size)
	return s
}

// Indirect is the shape of a kernel that names a parameter to hold its grid. The
// first three elements of that argument, as they are when the dispatch's turn
// comes, count the blocks along x, y and z. A zero launches nothing.
func Indirect() Shape {
	var s Shape
	s.spec.Indirect = true
	return s
}

// Block sets the threads of each block, along one to three axes. Without it, a
// kernel's own block is used, and the runtime chooses one for a Go or IR kernel
// that has none.
func (s Shape) Block(size ...int) Shape {
	s.spec.Block = s.axes("Block", size)
	s.spec.HasBlock = true
	return s
}

// SharedBytes gives each block dynamic shared memory, for PTX that declares it or a Go
// kernel that calls DynamicShared.
func (s Shape) SharedBytes(n int) Shape {
	s.spec.SharedBytes = n
	return s
}

// Cooperative keeps every block resident, for PTX with a grid-wide barrier.
func (s Shape) Cooperative() Shape {
	s.spec.Cooperative = true
	return s
}

// Timeout replaces [Config.KernelTimeout] for one dispatch, unless it is zero.
// It bounds the kernel alone; a context bounds the queue and the copies too.
func (s Shape) Timeout(limit time.Duration) Shape {
	s.spec.TimeLimit = limit
	if limit < 0 {
		s.setError(fmt.Sprintf("the timeout is %v", limit), "give a positive duration, or 0 for the default")
	}
	return s
}

// Timed makes the KernelTime in a [Stream]'s report exact. Without it, that time may be too high.
// On a GPU, timing slows each launch a little.
func (s Shape) Timed() Shape {
	s.spec.Timed = true
	return s
}

// NoWait makes the dispatch fail with [ErrQueueFull] when the queue is full, instead of waiting.
func (s Shape) NoWait() Shape {
	s.spec.NoWait = true
	return s
}

func (s *Shape) axes(function string, size []int) [3]int {
	if len(size) < 1 || len(size) > 3 {
		s.setError(fmt.Sprintf("%s was given %d axes", function, len(size)), "give one, two or three")
	}
	axes := [3]int{1, 1, 1}
	copy(axes[:], size)
	return axes
}

func (s *Shape) setError(message, fix string) {
	if s.spec.Err == nil {
		s.spec.Err = &diag.Error{Message: message, Fix: fix, Err: ErrShape}
	}
}
