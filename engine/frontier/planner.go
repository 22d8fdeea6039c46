package frontier

// DefaultEntries is a capacity that suits most planners.
const DefaultEntries = 256

// Planner makes plans, and remembers its recent choices of topology. It is not
// safe for concurrent use.
type Planner struct{ cache cache }

// NewPlanner returns a planner that remembers up to maxEntries choices. If maxEntries is 0, the planner also
// has no hysteresis.
func NewPlanner(maxEntries int) *Planner {
	p := &Planner{cache{capacity: max(maxEntries, 0)}}
	p.Clear()
	return p
}

// Clear forgets every choice, and keeps the counters.
func (p *Planner) Clear() { p.cache.clear() }

// Stats describes the cache of choices.
func (p *Planner) Stats() CacheStats {
	stats := p.cache.stats
	stats.Entries = len(p.cache.entries)
	return stats
}

// Plan plans a request. Its errors are of type [*Error].
func (p *Planner) Plan(r *Request) (Plan, error) { return p.PlanWith(new(Scratch), r) }

// PlanWith is like Plan, but uses the caller's working space. It allocates nothing once s and the cache have
// grown. The plan's groups are valid until s is used again.
func (p *Planner) PlanWith(s *Scratch, r *Request) (Plan, error) {
	graph := checkedSum{}.plusTimes(r.Graph.NodeCount, r.BytesPerNode).plusTimes(r.Graph.EdgeCount, r.BytesPerEdge)
	if graph.overflow {
		return Plan{}, overflowed("the size of the graph")
	}
	if err := s.layer(r); err != nil {
		return Plan{}, err
	}
	if graph.bytes > r.BudgetBytes {
		return Plan{}, newError(GraphOverBudget, "raise the budget, or partition the graph",
			"the graph takes %d bytes of a budget of %d", graph.bytes, r.BudgetBytes)
	}
	if err := s.group(r.Waves, r.BudgetBytes-graph.bytes); err != nil {
		return Plan{}, err
	}
	plan := Plan{Groups: s.groups}
	plan.findPeaks(r.Waves)
	plan.AmortizedReadbackBytes = max(r.Sample.ReadbackBytes, plan.PeakOutputBytes)

	least := graph.plus(plan.PeakFrontierBytes).plus(plan.PeakOutputBytes).plus(plan.PeakScratchBytes)
	switch {
	case least.overflow:
		return Plan{}, overflowed("the memory of the plan")
	case least.bytes > r.BudgetBytes:
		return Plan{}, newError(OverBudget, "raise the budget, or make the largest waves smaller",
			"the plan needs %d bytes of a budget of %d, for a graph of %d nodes and %d edges",
			least.bytes, r.BudgetBytes, r.Graph.NodeCount, r.Graph.EdgeCount)
	}

	signals, buckets := observe(r, least.bytes, plan.AmortizedReadbackBytes)
	plan.Memory = Memory{GraphBytes: graph.bytes, FrontierBytes: plan.PeakFrontierBytes, OutputBytes: plan.PeakOutputBytes, BudgetBytes: r.BudgetBytes}
	chosen := p.cache.choose(key{identity{r.GraphLayoutHash, r.AnalysisKind, r.Device}, buckets}, signals)
	if !plan.setTopology(chosen) {
		plan.DowngradedToSparse = plan.setTopology(Sparse)
	}
	return plan, nil
}
