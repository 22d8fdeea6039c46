//go:build cudatest && cgo && linux

package main

// #include <cuda.h>
import "C"

import (
	"bytes"
	"context"
	"os"
	"strconv"

	"github.com/vyre-runtime/vyre/gpu"
)

// Addresses are far apart, and unlike any number that a test passes as a value.
const (
	addressBase   = 0x7e57 << 48
	addressStride = 2 * memoryBytes
	garbage       = 0xcd
)

type allocation struct {
	memory gpu.Memory
	size   uint64
}

// The driver reserves the stack for every thread that can be resident.
const (
	defaultStack    = 1 << 10
	maxStack        = 512 << 10
	residentThreads = units * threadsPerUnit
)

func (x *cudaContext) freeBytes() uint64 {
	used, _ := strconv.ParseUint(os.Getenv("VYRE_TEST_DRIVER_TAKEN"), 10, 64)
	used += x.stackBytes * residentThreads
	for _, a := range x.allocations {
		used += a.size
	}
	return memoryBytes - min(used, memoryBytes)
}

func memGetInfo(c *call) result {
	put(c, 0, C.size_t(c.context.freeBytes()))
	put(c, 1, C.size_t(memoryBytes))
	return success
}

func getLimit(c *call) result {
	if arg[C.CUlimit](c, 1) != C.CU_LIMIT_STACK_SIZE {
		return C.CUDA_ERROR_UNSUPPORTED_LIMIT
	}
	put(c, 0, C.size_t(c.context.stackBytes))
	return success
}

func setLimit(c *call) result {
	if arg[C.CUlimit](c, 0) != C.CU_LIMIT_STACK_SIZE {
		return C.CUDA_ERROR_UNSUPPORTED_LIMIT
	}
	return c.context.resizeStack(arg[uint64](c, 1))
}

func (x *cudaContext) resizeStack(bytes uint64) result {
	switch {
	case bytes > maxStack:
		return invalidValue
	case bytes > x.stackBytes && (bytes-x.stackBytes)*residentThreads > x.freeBytes():
		return C.CUDA_ERROR_OUT_OF_MEMORY
	}
	x.stackBytes = bytes
	return success
}

func memAlloc(c *call) result {
	size := arg[uint64](c, 1)
	if size == 0 {
		return invalidValue
	}
	if size > c.context.freeBytes() {
		return C.CUDA_ERROR_OUT_OF_MEMORY
	}
	memory, err := c.context.cpu.Alloc(context.Background(), int64(size))
	if gpu.Classify(err) == gpu.OutOfMemory {
		return C.CUDA_ERROR_OUT_OF_MEMORY
	}
	must(err)
	c.context.fill(memory, 0, size, garbage)

	c.newHandle()
	address := addressBase + uint64(c.lastHandle)*addressStride
	c.context.allocations[address] = allocation{memory, size}
	put[uint64](c, 0, address)
	return success
}

func (x *cudaContext) fill(memory gpu.Memory, offset int64, size uint64, value byte) {
	must(x.cpu.Write(context.Background(), memory, offset, bytes.Repeat([]byte{value}, int(size))))
}

func memFree(c *call) result {
	address := arg[uint64](c, 0)
	a, found := c.context.allocations[address]
	if !found {
		return invalidValue
	}
	c.checkIdle(address, a.size)
	delete(c.context.allocations, address)
	must(c.context.cpu.Free(context.Background(), a.memory))
	return success
}

// locate finds the one allocation that holds a whole range.
func (x *cudaContext) locate(address, size uint64) (memory gpu.Memory, offset int64, found bool) {
	within := address % addressStride
	a, found := x.allocations[address-within]
	return a.memory, int64(within), found && within <= a.size && size <= a.size-within
}

func memset(c *call) result {
	x := c.context
	address := arg[uint64](c, 0)
	value := arg[byte](c, 1)
	size := arg[uint64](c, 2)
	memory, offset, found := x.locate(address, size)
	if !found {
		return invalidValue
	}
	return c.enqueue(3, &operation{uses: []use{{start: address, size: size, writes: true}}, run: func() result {
		x.fill(memory, offset, size, value)
		return success
	}})
}
