package engine

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/devices"
)

const (
	defaultCacheEntries    = 8192
	defaultCacheVSAEntries = 2048
	defaultCacheShards     = 64
	maxCacheShards         = 4096
	// maxStamps bounds the kinds of device that a program remembers.
	maxStamps = 16
)

// ValidatorOptions size a [Validator]'s cache. A zero takes the default, and a
// negative figure counts as 1.
type ValidatorOptions struct {
	// Entries bounds the successful validations that are cached by fingerprint. The default is 8,192.
	Entries int
	// VSAEntries bounds the successful validations that are cached by VSA hash, which is a second hash of the
	// fingerprint. The default is 2,048.
	VSAEntries int
	// Shards is the number of separately locked parts in each cache. The default is 64.
	Shards int
}

// ValidatorStats counts a [Validator]'s work.
type ValidatorStats struct {
	// Stamped counts the calls answered from the program's own record of earlier validations. Hits counts those
	// answered from a cache, and Misses those that ran the checks.
	Stamped, Hits, Misses uint64
	// Entries and VSAEntries are the current sizes of the two caches.
	Entries, VSAEntries int
}

// Validator checks programs against devices. It caches each success under the program's hashes and the device's
// abilities, so success on one device never admits a program on a weaker one. It is safe for concurrent use.
type Validator struct {
	byFingerprint, byVSA validationCache
	// epoch changes with each Clear, which makes the stamps on programs invalid.
	epoch                 atomic.Uint64
	stamped, hits, misses atomic.Uint64
}

// epochs gives a unique number to each new Validator, and to each that is cleared.
var epochs atomic.Uint64

// NewValidator returns a validator that remembers nothing yet.
func NewValidator(o ValidatorOptions) *Validator {
	shards := cmp.Or(o.Shards, defaultCacheShards)
	v := &Validator{
		byFingerprint: newValidationCache(cmp.Or(o.Entries, defaultCacheEntries), shards),
		byVSA:         newValidationCache(cmp.Or(o.VSAEntries, defaultCacheVSAEntries), shards),
	}
	v.epoch.Store(epochs.Add(1))
	return v
}

// Validate returns the first reason why the device cannot run p, or nil. It
// checks, in order:
//
//  1. that each collective suits a single rank, unless the device has distributed ones;
//  2. that p is well formed;
//  3. that the device has p's operations: its PTX version, target and warp size;
//  4. that the device has the capabilities, the block and the shared memory that p needs.
//
// Validate does not check the instructions of external PTX. The device does that when it loads them.
func (v *Validator) Validate(p *Program, device devices.Profile) error {
	if err := p.check(); err != nil {
		return err
	}
	mark := stamp{v.epoch.Load(), traitsOf(device)}
	if p.stamps.has(mark) {
		v.stamped.Add(1)
		return nil
	}
	key := validationKey{p.fingerprint, mark.device}
	if v.byFingerprint.has(key) {
		v.hits.Add(1)
		p.stamps.add(mark)
		return nil
	}
	words := p.fingerprint.vsa()
	vsaKey := validationKey{vsaHash(words[:]), mark.device}
	if v.byVSA.has(vsaKey) {
		v.hits.Add(1)
	} else {
		v.misses.Add(1)
		if err := checkDeviceSupport(p, mark.device); err != nil {
			return err
		}
		v.byVSA.add(vsaKey)
		v.byFingerprint.add(key)
	}
	p.stamps.add(mark)
	return nil
}

// Stats returns the counts so far.
func (v *Validator) Stats() ValidatorStats {
	return ValidatorStats{v.stamped.Load(), v.hits.Load(), v.misses.Load(), v.byFingerprint.size(), v.byVSA.size()}
}

// Clear forgets every successful validation, including those recorded in the programs themselves.
func (v *Validator) Clear() {
	v.epoch.Store(epochs.Add(1))
	v.byFingerprint.clear()
	v.byVSA.clear()
}

// stamp records that a program was validated for a kind of device.
type stamp struct {
	epoch  uint64
	device deviceTraits
}

// stamps is a ring of a program's latest stamps. It is part of the Program, so that adding one allocates nothing.
type stamps struct {
	sync.RWMutex
	held  [maxStamps]stamp
	added int
}

func (s *stamps) has(mark stamp) bool {
	s.RLock()
	defer s.RUnlock()
	return slices.Contains(s.held[:min(s.added, maxStamps)], mark)
}

func (s *stamps) add(mark stamp) {
	s.Lock()
	defer s.Unlock()
	s.held[s.added%maxStamps] = mark
	s.added++
}
