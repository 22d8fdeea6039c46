package monitor

import (
	"math"
	"math/bits"
	"time"
)

const (
	period, periods = 5 * time.Second, 12
	// Each doubling has 1<<stepBits bins, so a quantile is within about 6%.
	stepBits = 3
	bins     = 64 << stepBits
)

// latencies is a histogram of the last minute.
type latencies [periods]struct {
	period int64
	counts [bins]uint32
}

func (l *latencies) add(now, took time.Duration) {
	n := int64(now / period)
	slot := &l[n%periods]
	if slot.period < n {
		slot.period, slot.counts = n, [bins]uint32{}
	}
	value := uint64(max(took, 1<<stepBits))
	shift := bits.Len64(value) - 1 - stepBits
	slot.counts[shift<<stepBits+int(value>>shift)-1<<stepBits]++
}

// quantile returns the middle of a bin, or 0 if there is no sample.
func (l *latencies) quantile(now time.Duration, q float64) time.Duration {
	var counts [bins]uint64
	var total, seen uint64
	for i := range l {
		if l[i].period > int64(now/period)-periods {
			for bin, count := range l[i].counts {
				counts[bin] += uint64(count)
				total += uint64(count)
			}
		}
	}
	for bin, count := range counts {
		if seen += count; count > 0 && float64(seen) >= q*float64(total) {
			return time.Duration(math.Ldexp(float64(1<<stepBits+bin%(1<<stepBits))+0.5, bin>>stepBits))
		}
	}
	return 0
}
