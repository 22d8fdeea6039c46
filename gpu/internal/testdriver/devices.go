//go:build cudatest && cgo && linux

package main

// #include <cuda.h>
import "C"

import (
	"cmp"
	"context"
	"os"
	"strconv"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

// The GPU is a small one of the Hopper generation.
const (
	model           = "vyre test driver (not a GPU)"
	driverVersion   = 13020
	memoryBytes     = 1 << 30
	units           = 2
	threadsPerBlock = 1024
	threadsPerUnit  = 2048
	blocksPerUnit   = 32
	sharedPerUnit   = 100 << 10
	defaultShared   = 48 << 10
	optInShared     = 96 << 10
)

// generation is 90 unless a test asks for another.
var generation = func() int {
	asked, _ := strconv.Atoi(os.Getenv("VYRE_TEST_DRIVER_GENERATION"))
	return cmp.Or(asked, 90)
}()

var (
	maxBlock = [3]int{1024, 1024, 64}
	maxGrid  = [3]int{1<<31 - 1, 65535, 65535}
)

var attributes = map[C.CUdevice_attribute]int{
	C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:          generation / 10,
	C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:          generation % 10,
	C.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:              units,
	C.CU_DEVICE_ATTRIBUTE_WARP_SIZE:                         32,
	C.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:             threadsPerBlock,
	C.CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:                   maxBlock[0],
	C.CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:                   maxBlock[1],
	C.CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:                   maxBlock[2],
	C.CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:                    maxGrid[0],
	C.CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:                    maxGrid[1],
	C.CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:                    maxGrid[2],
	C.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:    threadsPerUnit,
	C.CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:     blocksPerUnit,
	C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:       defaultShared,
	C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: optInShared,
	C.CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:                1,
}

func initialize(c *call) result {
	switch {
	case arg[C.uint](c, 0) != 0:
		return invalidValue
	case c.gpus == "":
		return C.CUDA_ERROR_NO_DEVICE
	}
	c.initialized = true
	return success
}

func version() int {
	claimed, _ := strconv.Atoi(os.Getenv("VYRE_TEST_DRIVER_VERSION"))
	return cmp.Or(claimed, driverVersion)
}

func driverGetVersion(c *call) result {
	put(c, 0, C.int(version()))
	return success
}

func deviceGetCount(c *call) result {
	put(c, 0, C.int(len(c.gpus)))
	return success
}

// withDevice runs a function on the ordinal in the argument at an index.
func (c *call) withDevice(index int, run func(ordinal int) result) result {
	ordinal := int(arg[C.CUdevice](c, index))
	if ordinal < 0 || ordinal >= len(c.gpus) {
		return invalidDevice
	}
	return run(ordinal)
}

func deviceGet(c *call) result {
	return c.withDevice(1, func(ordinal int) result {
		put(c, 0, C.CUdevice(ordinal))
		return success
	})
}

func deviceGetName(c *call) result {
	return c.withDevice(2, func(int) result {
		c.putString(arg[uint64](c, 0), int(arg[C.int](c, 1)), model)
		return success
	})
}

func deviceGetUUID(c *call, ofCard bool) result {
	return c.withDevice(1, func(ordinal int) result {
		gpu := c.gpus[ordinal]
		if ofCard && isInstance(gpu) {
			gpu = migParent
		}
		put[[16]byte](c, 0, uuidOf(gpu))
		return success
	})
}

func deviceTotalMem(c *call) result {
	return c.withDevice(1, func(int) result {
		put[C.size_t](c, 0, memoryBytes)
		return success
	})
}

func deviceGetAttribute(c *call) result {
	return c.withDevice(2, func(int) result {
		value, known := attributes[arg[C.CUdevice_attribute](c, 1)]
		if arg[C.CUdevice_attribute](c, 1) == C.CU_DEVICE_ATTRIBUTE_MPS_ENABLED {
			value = min(len(os.Getenv("VYRE_TEST_DRIVER_MPS")), 1)
			known = version() >= 12030
		}
		if !known {
			return invalidValue
		}
		put(c, 0, C.int(value))
		return success
	})
}

// cudaContext is a primary context, and everything that dies with it.
type cudaContext struct {
	ordinal int
	retains int
	cpu     gpu.Device

	// host covers the work that the host knows has finished. unconfirmed lists the rest.
	host        clock
	unconfirmed []*operation
	pinned      []use

	// stackBytes is the limit on each thread's stack.
	stackBytes uint64

	allocations        map[uint64]allocation
	links              map[handle]*link
	modules            map[handle]map[string]handle // to its functions by name
	functions          map[handle]*function
	events             map[handle]*event
	streams            map[handle]*stream
	graphs, graphExecs map[handle]*graph
	// addressKernel is the loaded addressModule, or 0.
	addressKernel gpu.Pipeline
}

func (d *driver) primary(ordinal int) handle {
	for h, x := range d.contexts {
		if x.ordinal == ordinal {
			return h
		}
	}
	return 0
}

func primaryRetain(c *call) result {
	return c.withDevice(1, func(ordinal int) result {
		h := c.primary(ordinal)
		if h == 0 {
			device, err := cpu.New(cpu.Options{MemoryBytes: memoryBytes}).Open(context.Background())
			must(err)
			h = c.newHandle()
			c.contexts[h] = &cudaContext{
				ordinal:     ordinal,
				cpu:         device,
				stackBytes:  defaultStack,
				graphs:      map[handle]*graph{},
				graphExecs:  map[handle]*graph{},
				links:       map[handle]*link{},
				allocations: map[uint64]allocation{},
				modules:     map[handle]map[string]handle{},
				functions:   map[handle]*function{},
				events:      map[handle]*event{},
				streams:     map[handle]*stream{},
				host:        clock{},
			}
		}
		c.contexts[h].retains++
		put[handle](c, 0, h)
		return success
	})
}

func primaryRelease(c *call) result {
	return c.withDevice(0, func(ordinal int) result {
		h := c.primary(ordinal)
		if h == 0 {
			return invalidContext
		}
		c.contexts[h].retains--
		if c.contexts[h].retains == 0 {
			must(c.contexts[h].cpu.Close())
			delete(c.contexts, h)
		}
		return success
	})
}

func setCurrent(c *call) result {
	h := arg[handle](c, 0)
	if h != 0 && c.contexts[h] == nil {
		return invalidContext
	}
	c.current = h
	return success
}
