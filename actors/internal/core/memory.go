package core

import (
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/core/ledger"
	"github.com/vyre-runtime/vyre/actors/internal/core/placement"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/messages"
)

// evictionLevel says how much to evict from a device that has run out of memory, once it is idle.
type evictionLevel uint8

const (
	noEviction evictionLevel = iota
	// evictAllButNextJob keeps what the device's next job uses, and the content of scratch buffers.
	evictAllButNextJob
	// evictAll moves even scratch content to the host. It is used for a replay, since the buffers of
	// an unloaded journal cannot be used at all until the replay succeeds.
	evictAll
)

// checkSize refuses work that would not fit the device even if it were empty.
func (d *device) checkSize(bytes int64) error {
	limit := d.Profile.MemoryBytes
	if limit == 0 || bytes <= limit {
		return nil
	}
	return &gpu.Error{
		Class:   gpu.OutOfMemory,
		Message: fmt.Sprintf("out of memory: the work needs %d bytes, and the device has %d", bytes, limit),
		Detail:  d.Name,
		Fix:     "split the data over several dispatches, or use a larger device",
	}
}

// hasRoomFor reports whether some bytes fit in the memory that was free when the device opened.
// Other processes can free or take memory later, so this guides eviction but never refuses a job.
func (d *device) hasRoomFor(bytes int64) bool { return d.usableBytes == 0 || bytes <= d.usableBytes }

// makeRoom evicts buffers from an idle device until e.Keep fits there, with extra bytes to spare.
// It reports false if it had to begin a checkpoint, in which case the caller tries again afterwards.
func (c *Core) makeRoom(d *device, e ledger.Eviction, extra int64) bool {
	extra += c.ledger.MarkUsed(d.index, e.Keep)
	_, used := c.ledger.Usage(d.index)
	return d.hasRoomFor(used+extra) || c.evictBuffers(d, e, d.usableBytes-extra)
}

// evictBuffers evicts until the device's buffers take at most goal bytes, or nothing more can be evicted.
// It reports false if it had to begin a checkpoint first.
func (c *Core) evictBuffers(d *device, e ledger.Eviction, goal int64) bool {
	before := c.ledger.Evictions
	dirty := c.ledger.Evict(d.index, e, goal)
	if c.ledger.Evictions > before {
		c.event(messages.Evicted, d, "", nil)
	}
	if dirty != nil {
		c.checkpoint(dirty, d)
	}
	return dirty == nil
}

// evictable returns what an eviction at some level would take from a device.
func (c *Core) evictable(d *device, level evictionLevel) (ledger.Eviction, []*placement.Code) {
	codes := c.codes.Loaded(d.index)
	j := d.firstJob()
	if level == evictAll || j == nil {
		return ledger.Eviction{SpillScratch: level == evictAll}, codes
	}
	return ledger.Eviction{Keep: j.work.Buffers}, slices.DeleteFunc(codes, func(code *placement.Code) bool { return code == j.code })
}

// planEviction is called when a device has run out of memory, and schedules an eviction for when it is
// idle. It reports false if there is nothing to evict, so that another attempt would fail too.
func (c *Core) planEviction(d *device, level evictionLevel) bool {
	buffers, codes := c.evictable(d, level)
	if len(codes) == 0 && !c.ledger.CanEvict(d.index, buffers) {
		return false
	}
	d.plannedEviction = max(d.plannedEviction, level)
	return true
}

// evictAsPlanned carries out the planned eviction on an idle device.
func (c *Core) evictAsPlanned(d *device) {
	buffers, codes := c.evictable(d, d.plannedEviction)
	if !c.evictBuffers(d, buffers, -1) {
		return
	}
	c.codes.Evict(d.index, codes)
	for _, code := range codes {
		c.stats.Evictions++
		c.event(messages.Evicted, d, code.Name(), nil)
	}
	d.plannedEviction = noEviction
}
