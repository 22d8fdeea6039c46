//go:build cuda && cudatest && cgo && linux

package testdriver

// #include <cuda.h>
import "C"

import (
	"bytes"
	"context"
	"syscall"
	"unsafe"
)

func addressOf(host []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(host)))) }

func hostAlloc(c *call) result {
	size := arg[uint64](c, 1)
	if size == 0 || arg[C.uint](c, 2) != 0 {
		return invalidValue
	}
	area, err := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return C.CUDA_ERROR_OUT_OF_MEMORY
	}
	c.context.pinned = append(c.context.pinned, use{addressOf(area), size, true})
	*arg[*uint64](c, 0) = addressOf(area)
	return success
}

func hostRegister(c *call) result {
	area := use{arg[uint64](c, 0), arg[uint64](c, 1), true}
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

// hostSide returns the host's half of a copy, from the argument at an index.
func (c *call) hostSide(index int) []byte {
	start, size := arg[uint64](c, index), arg[uint64](c, 2)
	for _, area := range c.context.pinned {
		if start >= area.start && start+size <= area.start+area.size {
			return unsafe.Slice(arg[*byte](c, index), size)
		}
	}
	c.violation("%s was given pageable memory", c.name)
	return nil
}

// copyToDevice demands that its source stay as it is until the host knows the copy to be over.
func copyToDevice(c *call) result {
	x, address, size := c.context, arg[uint64](c, 0), arg[uint64](c, 2)
	memory, offset, found := x.locate(address, size)
	if !found {
		return invalidValue
	}
	host := c.hostSide(1)
	sent := bytes.Clone(host)
	return c.enqueue(3, &operation{
		uses: []use{{address, size, true}, {addressOf(host), size, false}},
		run: func() result {
			must(x.cpu.Write(context.Background(), memory, offset, sent))
			return success
		},
		seen: func() { c.checkUntouched(host, sent) },
	})
}

// copyToHost leaves garbage in its destination until the host knows the copy to be over.
func copyToHost(c *call) result {
	x, address, size := c.context, arg[uint64](c, 1), arg[uint64](c, 2)
	memory, offset, found := x.locate(address, size)
	if !found {
		return invalidValue
	}
	host, received := c.hostSide(0), make([]byte, size)
	spoiled := bytes.Repeat([]byte{garbage}, len(host))
	// An earlier copy from the same bytes is checked now, before they are spoiled.
	for _, op := range x.unseen {
		if op.seen != nil && op.conflictsWith(use{addressOf(host), size, true}) {
			op.seen()
			op.seen = nil
		}
	}
	copy(host, spoiled)
	return c.enqueue(3, &operation{
		uses: []use{{address, size, false}, {addressOf(host), size, true}},
		run: func() result {
			must(x.cpu.Read(context.Background(), memory, offset, received))
			return success
		},
		seen: func() {
			c.checkUntouched(host, spoiled)
			copy(host, received)
		},
	})
}

func (c *call) checkUntouched(host, was []byte) {
	if !bytes.Equal(host, was) {
		c.violation("pinned memory was reused before its copy was known to be over")
	}
}
