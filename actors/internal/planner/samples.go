package planner

import (
	"slices"
	"time"
)

const (
	// windowSize is how many of the latest waves, or launches, count as recent.
	windowSize = 16
	// A wave is worth fusing if it takes less than shortWave times the launch overhead.
	shortWave = 4
)

// window holds the latest of a series of durations.
type window struct {
	values [windowSize]time.Duration
	added  uint64
}

func (w *window) add(d time.Duration) {
	w.values[w.added%windowSize] = d
	w.added++
}

func (w *window) recent() []time.Duration { return w.values[:min(w.added, windowSize)] }

// minimum returns the shortest recent duration. It is the best estimate of a launch overhead, since
// queues and copies can only add to that.
func (w *window) minimum() time.Duration {
	if w.added == 0 {
		return 0
	}
	return slices.Min(w.recent())
}

func (w *window) mean() (nanoseconds float64) {
	for _, d := range w.recent() {
		nanoseconds += float64(d) / float64(len(w.recent()))
	}
	return nanoseconds
}

func (w *window) shareBelow(limit time.Duration) float64 {
	below := 0
	for _, d := range w.recent() {
		if d < limit {
			below++
		}
	}
	return float64(below) / float64(max(len(w.recent()), 1))
}
