//go:build cudatest && cgo && linux

package main

// #include <cuda.h>
import "C"

import (
	"bytes"
	"context"
)

// hostAlloc registers memory that libcuda/ has already mapped in the worker. Its first argument is
// that memory's address, and not a place to store one.
func hostAlloc(c *call) result { return hostRegister(c) }

func hostRegister(c *call) result {
	area := use{start: arg[uint64](c, 0), size: arg[uint64](c, 1), writes: true}
	if area.start == 0 || area.size == 0 || arg[C.uint](c, 2) != 0 {
		return invalidValue
	}
	for _, other := range c.context.pinned {
		if area.conflictsWith(other) {
			return C.CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
		}
	}
	c.context.pinned = append(c.context.pinned, area)
	return success
}

// hostSide returns the address of the host's half of a copy, from the argument at an index.
func (c *call) hostSide(index int) uint64 {
	start := arg[uint64](c, index)
	size := arg[uint64](c, 2)
	for _, area := range c.context.pinned {
		if start >= area.start && start+size <= area.start+area.size {
			return start
		}
	}
	c.violation("%s was given pageable memory", c.name)
	return 0
}

// copyToDevice checks that its source stays unchanged until the host knows that the copy is over.
func copyToDevice(c *call) result {
	x := c.context
	address := arg[uint64](c, 0)
	size := arg[uint64](c, 2)
	memory, offset, found := x.locate(address, size)
	if !found {
		return invalidValue
	}
	host := c.hostSide(1)
	sent := c.read(host, int(size))
	return c.enqueue(3, &operation{
		uses: []use{{start: address, size: size, writes: true}, {start: host, size: size}},
		run: func() result {
			must(x.cpu.Write(context.Background(), memory, offset, sent))
			return success
		},
		onConfirmed: func() { c.checkUntouched(host, sent) },
	})
}

// copyToHost leaves garbage in its destination until the host knows that the copy is over.
func copyToHost(c *call) result {
	x := c.context
	address := arg[uint64](c, 1)
	size := arg[uint64](c, 2)
	memory, offset, found := x.locate(address, size)
	if !found {
		return invalidValue
	}
	host := c.hostSide(0)
	received := make([]byte, size)
	garbageBytes := bytes.Repeat([]byte{garbage}, int(size))
	// Check any earlier copy from the same bytes now, before they are overwritten with garbage.
	for _, op := range x.unconfirmed {
		if op.onConfirmed != nil && op.conflictsWith(use{start: host, size: size, writes: true}) {
			op.onConfirmed()
			op.onConfirmed = nil
		}
	}
	c.write(host, garbageBytes)
	return c.enqueue(3, &operation{
		uses: []use{{start: address, size: size}, {start: host, size: size, writes: true}},
		run: func() result {
			must(x.cpu.Read(context.Background(), memory, offset, received))
			return success
		},
		onConfirmed: func() {
			c.checkUntouched(host, garbageBytes)
			c.write(host, received)
		},
	})
}

func (c *call) checkUntouched(host uint64, was []byte) {
	if !bytes.Equal(c.read(host, len(was)), was) {
		c.violation("pinned memory was reused before its copy was known to be over")
	}
}
