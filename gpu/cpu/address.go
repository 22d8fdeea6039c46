package cpu

import (
	"fmt"
	"math/rand/v2"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// addressSpace gives out the addresses that kernels see. An address is reused only after
// eight million others, so a pointer to memory that has been freed faults.
type addressSpace struct {
	last  uint64
	taken map[uint64]bool
}

const regionNumbers = 1<<(63-isa.SlotShift) - isa.FirstNumber

// newAddressSpace starts at a random address, so that a pointer which was saved before a device
// was lost does not point to another buffer once the device is reopened.
func newAddressSpace() addressSpace {
	return addressSpace{last: rand.Uint64N(regionNumbers), taken: map[uint64]bool{}}
}

// next returns an address that is not taken.
func (s *addressSpace) next() uint64 {
	for {
		s.last = (s.last + 1) % regionNumbers
		address := (isa.FirstNumber + s.last) << isa.SlotShift
		if !s.taken[address] {
			return address
		}
	}
}

func (d *device) takeAddress() (uint64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.addresses.taken) >= regionNumbers/2 {
		return 0, outOfMemory(fmt.Errorf("it has %d allocations and pipelines", len(d.addresses.taken)))
	}
	address := d.addresses.next()
	d.addresses.taken[address] = true
	return address, nil
}

func (d *device) releaseAddress(address uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.addresses.taken, address)
}

// temporaryAddress returns an address that is valid for one launch, and needs no release.
func (d *device) temporaryAddress() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.addresses.next()
}
