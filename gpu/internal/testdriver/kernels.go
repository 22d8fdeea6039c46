//go:build cudatest && cgo && linux

package main

// #include <cuda.h>
import "C"

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/ptx"
	"github.com/vyre-runtime/vyre/internal/statuschain"
)

type function struct {
	*ptx.Func
	pipeline     gpu.Pipeline
	staticShared int
	// localBytes is the stack size that the compiler can determine, which leaves out recursion.
	localBytes    uint64
	recurses      bool
	dynamicShared int // the most that a launch may ask for
}

func moduleUnload(c *call) result {
	x, h := c.context, arg[handle](c, 0)
	if x.modules[h] == nil {
		return invalidHandle
	}
	for _, f := range x.modules[h] {
		c.checkIdle(uint64(f), 1)
		must(x.cpu.Unload(context.Background(), x.functions[f].pipeline))
		delete(x.functions, f)
	}
	delete(x.modules, h)
	return success
}

func moduleGetFunction(c *call) result {
	module := c.context.modules[arg[handle](c, 1)]
	if module == nil {
		return invalidHandle
	}
	f, found := module[c.readString(arg[uint64](c, 2))]
	if !found {
		return C.CUDA_ERROR_NOT_FOUND
	}
	put[handle](c, 0, f)
	return success
}

func funcGetAttribute(c *call) result {
	f := c.context.functions[arg[handle](c, 2)]
	switch {
	case f == nil:
		return invalidHandle
	case arg[C.CUfunction_attribute](c, 1) != C.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
		return invalidValue
	}
	put(c, 0, C.int(f.localBytes))
	return success
}

func funcSetAttribute(c *call) result {
	f := c.context.functions[arg[handle](c, 0)]
	value := int(arg[C.int](c, 2))
	switch {
	case f == nil:
		return invalidHandle
	case arg[C.CUfunction_attribute](c, 1) != C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
		value < 0, f.staticShared+value > optInShared:
		return invalidValue
	}
	f.dynamicShared = value
	return success
}

// kernelLaunch is a kernel with its shape, and a copy of its arguments.
type kernelLaunch struct {
	gpu.Launch
	function handle
}

func launch(c *call, cooperative bool) result {
	k := kernelLaunch{function: arg[handle](c, 0)}
	k.SharedBytes = int(arg[C.uint](c, 7))
	k.Cooperative = cooperative
	for axis := range 3 {
		k.Grid[axis], k.Block[axis] = int(arg[C.uint](c, 1+axis)), int(arg[C.uint](c, 4+axis))
	}
	if code := c.readArguments(&k, arg[uint64](c, 9)); code != success {
		return code
	}
	op, code := c.operationOf(k)
	if code != success {
		return code
	}
	return c.enqueue(8, op)
}

// readArguments checks a launch, and copies the values that params points to.
func (c *call) readArguments(k *kernelLaunch, params uint64) result {
	if code := c.context.checkLaunch(k); code != success {
		return code
	}
	f := c.context.functions[k.function]
	if params == 0 && len(f.Params) > 0 {
		return invalidValue
	}
	pointers := c.read(params, 8*len(f.Params))
	for i, param := range f.Params {
		k.Args = append(k.Args, gpu.Arg{Value: c.read(binary.LittleEndian.Uint64(pointers[8*i:]), int(param.Size()))})
	}
	return success
}

func (x *cudaContext) checkLaunch(k *kernelLaunch) result {
	f := x.functions[k.function]
	if f == nil {
		return invalidHandle
	}
	return f.checkLaunch(&k.Launch)
}

// operationOf returns the work of a kernel that is being launched.
func (c *call) operationOf(k kernelLaunch) (*operation, result) {
	x, l := c.context, k.Launch
	f := x.functions[k.function]
	// The real driver grows the stack to the size that the compiler determined, and never shrinks it.
	if code := x.resizeStack(max(x.stackBytes, f.localBytes)); code != success {
		return nil, code
	}
	if f.recurses && x.stackBytes < ptx.RecursionBytes {
		c.violation("%s recurses, and has a stack of %d bytes", f.Name, x.stackBytes)
	}
	l.Pipeline, l.Args = f.pipeline, slices.Clone(l.Args)
	if last := len(l.Args) - 1; statuschain.CanBeQuiet(f.Func) && l.Args[last].Value[0]&1 != 0 {
		// The kernel would subtract 1 from this odd address, which the CPU device does not allow.
		even := binary.LittleEndian.Uint64(l.Args[last].Value) - 1
		l.Args[last].Value = binary.LittleEndian.AppendUint64(nil, even)
		l.Purpose = gpu.Replay
	}
	uses := append(x.findPointers(&l), use{start: uint64(k.function), size: 1})
	return &operation{uses: uses, run: func() result {
		var err error
		if size := tableBytes(f.Func); size > 0 {
			err = x.launchWithTable(l, size)
		} else {
			_, err = x.cpu.Launch(context.Background(), l)
		}
		switch {
		case err == nil:
			return success
		case gpu.Classify(err) == gpu.KernelFault:
			return C.CUDA_ERROR_ILLEGAL_ADDRESS
		default:
			panic("test driver: " + err.Error())
		}
	}}, success
}

func (f *function) checkLaunch(l *gpu.Launch) result {
	threads, blocks := 1, 1
	for axis := range 3 {
		if l.Grid[axis] < 1 || l.Grid[axis] > maxGrid[axis] || l.Block[axis] < 1 || l.Block[axis] > maxBlock[axis] {
			return invalidValue
		}
		threads, blocks = threads*l.Block[axis], blocks*l.Grid[axis]
	}
	switch {
	case threads > threadsPerBlock, l.SharedBytes > f.dynamicShared,
		f.MaxThreads > 0 && threads > f.MaxThreads,
		f.RequiredBlock[0] > 0 && l.Block != f.RequiredBlock:
		return invalidValue
	case l.Cooperative && blocks > units*f.resident(threads, l.SharedBytes):
		return C.CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
	}
	return success
}

func (f *function) resident(threads, dynamicShared int) int {
	return min(blocksPerUnit, threadsPerUnit/threads, sharedPerUnit/max(f.staticShared+dynamicShared, 1))
}

func occupancy(c *call) result {
	f := c.context.functions[arg[handle](c, 1)]
	threads := int(arg[C.int](c, 2))
	switch {
	case f == nil:
		return invalidHandle
	case threads < 1:
		return invalidValue
	}
	put(c, 0, C.int(f.resident(threads, int(arg[C.size_t](c, 3)))))
	return success
}

// findPointers turns each aligned word of a launch's values that is an address within an
// allocation into a pointer for the CPU device. It returns what the kernel may reach
// through them: from where each points to the end of its allocation.
func (x *cudaContext) findPointers(l *gpu.Launch) (uses []use) {
	const pointerBytes = 8
	for i, param := range l.Args {
		for at := 0; at+pointerBytes <= len(param.Value); at += pointerBytes {
			address := binary.LittleEndian.Uint64(param.Value[at:])
			memory, offset, found := x.locate(address, 1)
			if !found {
				continue
			}
			uses = append(uses, use{start: address, size: x.allocations[address-uint64(offset)].size - uint64(offset), writes: true})
			if len(param.Value) == pointerBytes {
				l.Args[i] = gpu.Arg{Memory: memory, Offset: offset}
			} else {
				l.Args = append(l.Args, gpu.Arg{Memory: memory, Offset: offset, Field: &gpu.Field{Arg: i, Offset: at}})
			}
		}
	}
	return uses
}
