package frontier

// identity groups the requests that share a history of choices.
type identity struct {
	layout uint64
	kind   Kind
	device Device
}

type key struct {
	identity
	buckets
}

// entry is a cached choice. The entries form a ring, in order of use.
type entry struct {
	key
	topology     Topology
	newer, older *entry
}

func (e *entry) unlink() { e.newer.older, e.older.newer = e.older, e.newer }

// CacheStats counts a planner's lookups.
type CacheStats struct {
	Hits      uint64 `json:"hits"`
	Misses    uint64 `json:"misses"`
	Evictions uint64 `json:"evictions"`
	Entries   int    `json:"entries"`
}

// increment adds one to a counter, which stops at its maximum.
func increment(counter *uint64) { *counter = max(*counter, *counter+1) }

// cache is an LRU cache of topology choices.
type cache struct {
	capacity int
	entries  map[key]*entry
	latest   map[identity]*entry // the last choice for each identity, for hysteresis
	// ring is the sentinel of the ring. Its older is the newest entry, and its newer is the oldest.
	ring  entry
	stats CacheStats
}

func (c *cache) clear() {
	c.entries, c.latest = map[key]*entry{}, map[identity]*entry{}
	c.ring.newer, c.ring.older = &c.ring, &c.ring
}

func (c *cache) choose(k key, s signals) Topology {
	e := c.entries[k]
	if e != nil {
		increment(&c.stats.Hits)
		e.unlink()
		// A bucket can straddle a threshold, so a cached choice can be slightly wrong. That is too costly for
		// FusedWave, which is therefore checked again.
		if e.topology == FusedWave {
			e.topology = s.choose(FusedWave)
		}
	} else {
		increment(&c.stats.Misses)
		var previous Topology
		if last := c.latest[k.identity]; last != nil {
			previous = last.topology
		}
		if c.capacity == 0 {
			return s.choose(previous)
		}
		e = c.freeEntry()
		e.key = k
		e.topology = s.choose(previous)
		c.entries[k] = e
	}
	e.newer, e.older = &c.ring, c.ring.older
	e.newer.older, e.older.newer = e, e
	c.latest[k.identity] = e
	return e.topology
}

func (c *cache) freeEntry() *entry {
	if len(c.entries) < c.capacity {
		return new(entry)
	}
	increment(&c.stats.Evictions)
	oldest := c.ring.newer
	oldest.unlink()
	delete(c.entries, oldest.key)
	if c.latest[oldest.identity] == oldest {
		delete(c.latest, oldest.identity)
	}
	return oldest
}
