package frontier

import (
	"math"
	"math/bits"
)

// signals are the figures by which a topology is chosen. density and fusion are from 0 to 1. memory, degree and
// launch are in basis points.
type signals struct {
	density, fusion float64
	memory, degree  uint64
	launch          uint32
	readback        uint64
}

// buckets are the signals, rounded coarsely. Requests with the same buckets share a cached choice.
type buckets struct{ density, memory, readback, launch, fusion uint32 }

// observe computes a request's signals and buckets. baseNeed is the bytes that the plan needs before a topology
// scales its scratch.
func observe(r *Request, baseNeed, readback uint64) (signals, buckets) {
	const bucketWidth, page = 1000, 4096
	fusion := r.FusionPressure
	cost := r.Sample.DispatchCostNS
	overhead := r.LaunchOverheadNS
	if !r.Device.SupportsGridSync || !isFinite(fusion) {
		fusion = 0
	}
	var launch float64
	if isFinite(cost) && cost > 0 && overhead > 0 {
		launch = overhead / cost * basisPoints
	}
	memory := ratio(baseNeed, r.BudgetBytes)
	s := signals{
		density:  clampToUnit(r.Sample.FrontierDensity),
		fusion:   clampToUnit(fusion),
		memory:   memory,
		degree:   ratio(r.Graph.EdgeCount, r.Graph.NodeCount),
		launch:   saturateUint32(math.Round(launch)),
		readback: readback,
	}
	if !isFinite(overhead) {
		launch = math.MaxUint32
	}
	return s, buckets{
		density:  uint32(math.Round(s.density * 15)),
		memory:   uint32(memory / bucketWidth),
		readback: uint32(bits.Len64(readback / page)),
		launch:   saturateUint32(launch) / bucketWidth,
		fusion:   saturateUint32(max(fusion, 0)*basisPoints) / bucketWidth,
	}
}

// withoutHistory chooses a topology from the signals alone, with no hysteresis.
func (s signals) withoutHistory() Topology {
	switch {
	case s.memory >= 9000:
		return Sparse
	case s.fusion >= 0.7 && s.launch >= 1500 && s.readback >= 4096 && s.memory <= 8500:
		return FusedWave
	case s.density <= 0.03125 && s.degree <= 80000:
		return WarpSparse
	case s.density <= 0.125:
		return Sparse
	case s.density >= 0.85 && s.degree >= 20000:
		return BlockDense
	case s.density >= 0.7 && s.degree >= 20000:
		return Dense
	}
	return Hybrid
}

// choose keeps the previous topology, if there is one, while the signals are
// just outside its own range.
func (s signals) choose(previous Topology) Topology {
	base := s.withoutHistory()
	switch {
	case s.memory >= 9000 || base == FusedWave:
		return base
	case s.memory >= 8750 && (previous == Sparse || previous == WarpSparse):
		return Sparse
	case s.keepsPrevious(previous, base):
		return previous
	}
	return base
}

// keepsPrevious reports whether the signals are near enough to the previous topology's range to keep it.
func (s signals) keepsPrevious(previous, base Topology) bool {
	d := s.density
	switch previous {
	case WarpSparse:
		return d <= 0.05625 && s.degree <= 80000
	case Sparse:
		return d <= 0.15 && d >= 0.00625
	case Hybrid:
		return base == Sparse && d >= 0.1 || (base == Dense || base == BlockDense) && d <= 0.725
	case Dense:
		return d >= 0.6749999999999999 && d <= 0.875 && s.degree >= 20000
	case BlockDense:
		return d >= 0.825 && s.degree >= 20000
	case FusedWave:
		return s.fusion >= 0.6 && s.launch >= 1250 && s.readback >= 4096 && s.memory <= 8750
	}
	return false
}

// scratch returns the scratch bytes that a topology needs, given the peak of the waves' own scratch.
func (t Topology) scratch(peak uint64) checkedSum {
	factor := uint64(1)
	switch t {
	case WarpSparse:
		peak = max(peak, 32)
	case Hybrid:
		factor = 3
	case Dense:
		factor = 2
	case BlockDense:
		peak, factor = max(peak, 1024), 2
	case FusedWave:
		factor = 4
	}
	return checkedSum{}.plusTimes(peak, factor)
}
