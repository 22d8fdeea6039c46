package engine

import (
	"encoding/binary"
	"sync"

	"github.com/vyre-runtime/vyre/internal/lru"
)

// validationKey identifies one successful validation: a hash of the program, and the kind of device.
type validationKey struct {
	hash   [32]byte
	device deviceTraits
}

// validationCache is a bounded set of successful validations. Each shard has its own lock, and evicts its least
// recently used entry.
type validationCache []shard

type shard struct {
	sync.Mutex
	entries *lru.Cache[validationKey, struct{}]
}

func newValidationCache(entries, shards int) validationCache {
	entries = max(entries, 1)
	set := make(validationCache, max(min(shards, entries, maxCacheShards), 1))
	for i := range set {
		share := entries / len(set)
		if i < entries%len(set) {
			share++
		}
		set[i].entries = lru.New[validationKey, struct{}](int64(share))
	}
	return set
}

// lock locks and returns the shard that holds key.
func (c validationCache) lock(key validationKey) *shard {
	s := &c[binary.LittleEndian.Uint64(key.hash[:])%uint64(len(c))]
	s.Lock()
	return s
}

func (c validationCache) has(key validationKey) bool {
	if len(c) == 0 {
		return false
	}
	s := c.lock(key)
	defer s.Unlock()
	_, found := s.entries.Get(key)
	return found
}

func (c validationCache) add(key validationKey) {
	if len(c) > 0 { // the zero Validator has no cache
		s := c.lock(key)
		defer s.Unlock()
		s.entries.Put(key, struct{}{}, 1)
	}
}

func (c validationCache) size() (total int) {
	for i := range c {
		c[i].Lock()
		total += c[i].entries.Len()
		c[i].Unlock()
	}
	return total
}

func (c validationCache) clear() {
	for i := range c {
		c[i].Lock()
		c[i].entries.Clear()
		c[i].Unlock()
	}
}
