package frontier

import "slices"

// Scratch is working space for [Planner.PlanWith]. The zero value is ready.
type Scratch struct {
	// blockers counts each wave's unmet dependencies. The waves that depend on
	// wave w are dependents[first[w]:first[w+1]].
	blockers, first, dependents []int
	// order is the waves layer by layer, and layerEnds where each layer stops.
	order, layerEnds []int
	groups           [][]int
}

func zeroed(s []int, n int) []int {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// link checks the dependencies, and fills in blockers, first and dependents.
func (s *Scratch) link(r *Request) error {
	waves := uint64(len(r.Waves))
	s.blockers, s.first = zeroed(s.blockers, len(r.Waves)), zeroed(s.first, len(r.Waves)+1)
	for _, d := range r.Dependencies {
		switch {
		case d.Before >= waves || d.After >= waves:
			return newError(InvalidWave, "number the waves from 0", "wave %d is to precede wave %d, but there are %d waves", d.Before, d.After, waves)
		case d.Before == d.After:
			return newError(SelfDependency, "remove that dependency", "wave %d depends on itself", d.Before)
		}
		s.blockers[d.After]++
		s.first[d.Before]++
	}
	for w := range r.Waves {
		s.first[w+1] += s.first[w]
	}
	s.dependents = zeroed(s.dependents, len(r.Dependencies))
	for _, d := range slices.Backward(r.Dependencies) {
		s.first[d.Before]--
		s.dependents[s.first[d.Before]] = int(d.After)
	}
	return nil
}

// layer sorts the waves topologically. Each wave goes in the layer after its latest dependency.
func (s *Scratch) layer(r *Request) error {
	if err := s.link(r); err != nil {
		return err
	}
	s.order, s.layerEnds = s.order[:0], s.layerEnds[:0]
	for w, blockers := range s.blockers {
		if blockers == 0 {
			s.order = append(s.order, w)
		}
	}
	for start := 0; start < len(s.order); {
		end := len(s.order)
		for _, w := range s.order[start:end] {
			for _, next := range s.dependents[s.first[w]:s.first[w+1]] {
				s.blockers[next]--
				if s.blockers[next] == 0 {
					s.order = append(s.order, next)
				}
			}
		}
		s.layerEnds = append(s.layerEnds, end)
		start = end
	}
	if left := len(r.Waves) - len(s.order); left > 0 {
		return newError(Cycle, "remove a dependency from the cycle", "the dependencies form a cycle, which leaves %d waves unplaced", left)
	}
	return nil
}

// group splits each layer into runs that fit the headroom under any topology.
func (s *Scratch) group(waves []Wave, headroom uint64) error {
	const largestScratchFactor = 4
	s.groups = s.groups[:0]
	if s.groups == nil {
		s.groups = [][]int{}
	}
	start := 0
	for _, end := range s.layerEnds {
		var open checkedSum
		for i := start; i < end; i++ {
			w := waves[s.order[i]]
			cost := checkedSum{}.plus(w.FrontierBytes).plusTimes(w.ScratchBytes, largestScratchFactor).plus(w.OutputBytes)
			switch {
			case cost.overflow:
				return overflowed("the cost of a wave")
			case cost.bytes > headroom:
				return newError(WaveOverBudget, "split the wave, or raise the budget",
					"wave %d costs %d bytes, and the graph leaves %d", s.order[i], cost.bytes, headroom)
			}
			open = open.plus(cost.bytes)
			if !open.within(headroom) {
				s.groups = append(s.groups, s.order[start:i:i])
				start, open = i, cost
			}
		}
		s.groups = append(s.groups, s.order[start:end:end])
		start = end
	}
	return nil
}

// findPeaks fills in the plan's peaks, group width and barrier count. No sum overflows, since each group fits
// the headroom.
func (p *Plan) findPeaks(waves []Wave) {
	for _, group := range p.Groups {
		var sum Wave
		for _, w := range group {
			sum.FrontierBytes += waves[w].FrontierBytes
			sum.ScratchBytes += waves[w].ScratchBytes
			sum.OutputBytes += waves[w].OutputBytes
		}
		p.PeakFrontierBytes = max(p.PeakFrontierBytes, sum.FrontierBytes)
		p.PeakScratchBytes = max(p.PeakScratchBytes, sum.ScratchBytes)
		p.PeakOutputBytes = max(p.PeakOutputBytes, sum.OutputBytes)
		p.MaxGroupWidth = max(p.MaxGroupWidth, len(group))
	}
	p.GlobalBarriers = max(len(p.Groups)-1, 0)
}
