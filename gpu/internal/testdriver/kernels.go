//go:build cuda && cudatest && cgo && linux

package testdriver

// #include <cuda.h>
import "C"

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

type function struct {
	*ptx.Func
	pipeline      gpu.Pipeline
	staticShared  int
	dynamicShared int // the most that a launch may ask for
}

func moduleLoad(c *call) result {
	entries, code, err := c.context.compile(C.GoString(arg[*C.char](c, 1)))
	if err != nil {
		writeErrorLog(c, err)
		return code
	}
	byName := map[string]handle{}
	for _, f := range entries {
		byName[f.Name] = c.newHandle()
		c.context.functions[byName[f.Name]] = f
	}
	h := c.newHandle()
	c.context.modules[h] = byName
	*arg[*handle](c, 0) = h
	return success
}

func (x *cudaContext) compile(text string) (entries []*function, _ result, _ error) {
	const invalid = C.CUDA_ERROR_INVALID_PTX
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return nil, invalid, errors.New("unexpected non-ASCII character")
	}
	module, err := ptx.Parse("", text)
	switch {
	case err != nil:
		return nil, invalid, err
	case module.Version > newestPTX:
		return nil, C.CUDA_ERROR_UNSUPPORTED_PTX_VERSION, fmt.Errorf("unsupported .version %d.%d", module.Version/100, module.Version%100)
	case module.Target > generation:
		return nil, invalid, errors.New("SM version specified by .target is higher than default SM version assumed")
	}
	for _, f := range module.Funcs {
		if !f.IsEntry || !f.Defined {
			continue
		}
		pipeline, err := x.cpu.Load(context.Background(), gpu.Module{PTX: text, Entry: f.Name})
		if err != nil {
			return nil, invalid, err
		}
		static := int(module.StaticSharedBytes(f))
		if static > defaultShared {
			return nil, invalid, fmt.Errorf("entry function '%s' uses too much shared data", f.Name)
		}
		entries = append(entries, &function{f, pipeline, static, defaultShared - static})
	}
	return entries, success, nil
}

// writeErrorLog words an error as ptxas does.
func writeErrorLog(c *call, err error) {
	log := "ptxas error   : " + err.Error()
	if at, ok := errors.AsType[*diag.Error](err); ok {
		log = fmt.Sprintf("ptxas application ptx input, line %d; error   : %s", at.Line, at.Message)
	}
	log += "\nptxas fatal   : Ptx assembly aborted due to errors"

	var buffer *byte
	var room int
	count, values := arg[C.uint](c, 2), arg[unsafe.Pointer](c, 4)
	for i, option := range unsafe.Slice(arg[*C.CUjit_option](c, 3), count) {
		switch option {
		case C.CU_JIT_ERROR_LOG_BUFFER:
			buffer = unsafe.Slice((**byte)(values), count)[i]
		case C.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES:
			room = unsafe.Slice((*int)(values), count)[i]
		}
	}
	if buffer != nil {
		putString(buffer, room, log)
	}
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
	f, found := module[C.GoString(arg[*C.char](c, 2))]
	if !found {
		return C.CUDA_ERROR_NOT_FOUND
	}
	*arg[*handle](c, 0) = f
	return success
}

func funcSetAttribute(c *call) result {
	f, value := c.context.functions[arg[handle](c, 0)], int(arg[C.int](c, 2))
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

func launch(c *call, cooperative bool) result {
	x := c.context
	f := x.functions[arg[handle](c, 0)]
	if f == nil {
		return invalidHandle
	}
	l := gpu.Launch{Pipeline: f.pipeline, SharedBytes: int(arg[C.uint](c, 7)), Cooperative: cooperative}
	for axis := range 3 {
		l.Grid[axis], l.Block[axis] = int(arg[C.uint](c, 1+axis)), int(arg[C.uint](c, 4+axis))
	}
	if code := f.admit(&l); code != success {
		return code
	}
	params := arg[**byte](c, 9)
	if params == nil && len(f.Params) > 0 {
		return invalidValue
	}
	uses := []use{{uint64(arg[handle](c, 0)), 1, false}}
	for i, param := range unsafe.Slice(params, len(f.Params)) {
		value, used := x.argument(bytes.Clone(unsafe.Slice(param, f.Params[i].Size())))
		l.Args, uses = append(l.Args, value), append(uses, used)
	}
	return c.enqueue(8, &operation{uses: uses, run: func() result {
		switch _, err := x.cpu.Launch(context.Background(), l); {
		case err == nil:
			return success
		case gpu.Classify(err) == gpu.KernelFault:
			return C.CUDA_ERROR_ILLEGAL_ADDRESS
		default:
			panic("test driver: " + err.Error())
		}
	}})
}

func (f *function) admit(l *gpu.Launch) result {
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
	f, threads := c.context.functions[arg[handle](c, 1)], int(arg[C.int](c, 2))
	switch {
	case f == nil:
		return invalidHandle
	case threads < 1:
		return invalidValue
	}
	*arg[*C.int](c, 0) = C.int(f.resident(threads, int(arg[C.size_t](c, 3))))
	return success
}

// argument takes a value that equals an allocation's address for a pointer,
// through which the kernel may write all of it.
func (x *cudaContext) argument(value []byte) (gpu.Arg, use) {
	if len(value) == 8 {
		address := binary.LittleEndian.Uint64(value)
		if a, found := x.allocations[address]; found {
			return gpu.Arg{Memory: a.memory}, use{address, a.size, true}
		}
	}
	return gpu.Arg{Value: value}, use{}
}
