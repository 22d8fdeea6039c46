package main

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"time"
)

const maxDuration = time.Duration(math.MaxInt64)

func ms(d time.Duration) float64 { return float64(d) / 1e6 }
func us(d time.Duration) float64 { return float64(d) / 1e3 }

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func geometricMean(values []float64) float64 {
	var logs float64
	for _, v := range values {
		logs += math.Log(v)
	}
	return math.Exp(logs / float64(len(values)))
}

// A contender is one side of a comparison. Each call is one turn: it runs its work, usually several
// times, and returns one time for it, such as the shortest or the median.
type contender func() time.Duration

// turnLength is about how long a contender runs before the next one does.
const turnLength = 150 * time.Millisecond

// repeating returns a contender that repeats work for a turn, at least three times, and gives the
// shortest time. Under -quick it runs work once.
func (s *session) repeating(work func()) contender {
	return func() time.Duration {
		began, best := time.Now(), timed(work)
		for runs := 1; !s.quick && (runs < 3 || time.Since(began) < turnLength); runs++ {
			best = min(best, timed(work))
		}
		return best
	}
}

// bestTimes returns each contender's best time, or zero for a nil contender. The contenders take
// turns, so that a noisy period on the machine affects all of them.
func (s *session) bestTimes(contenders ...contender) []time.Duration {
	best := make([]time.Duration, len(contenders))
	for round := range s.scaled(4) {
		runtime.GC()
		for i, c := range contenders {
			if c == nil {
				continue
			}
			if took := c(); round == 0 || took < best[i] {
				best[i] = took
			}
		}
	}
	return best
}

// medianPair runs two short contenders alternately, many times, and returns the pair of times whose
// ratio is the median. Unlike two best times, the two were measured under the same conditions.
func (s *session) medianPair(a, b contender) (time.Duration, time.Duration) {
	turns := make([][2]time.Duration, s.scaled(101))
	for i := range turns {
		turns[i] = [2]time.Duration{a(), b()}
	}
	ratio := func(t [2]time.Duration) float64 { return float64(t[0]) / float64(t[1]) }
	slices.SortFunc(turns, func(x, y [2]time.Duration) int { return cmp.Compare(ratio(x), ratio(y)) })
	return turns[len(turns)/2][0], turns[len(turns)/2][1]
}
