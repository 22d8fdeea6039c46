//go:build cudatest && cgo && linux

package main

// #include <cuda.h>
import "C"

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// imageMagic begins the test driver's "machine code". The PTX follows it. As in a real
// cubin, there is a zero byte near the start.
const imageMagic = "\x7fELF\x00"

// newestPTX holds the newest PTX version of each release that the test driver can claim to be.
var newestPTX = map[int]int{11040: 704, 12000: 800, 12040: 804, 13000: 900, driverVersion: 902}

// jitOptions say where in the worker the options of a compile are.
type jitOptions struct {
	count        int
	keys, values uint64
}

func (c *call) jitOptions(first int) jitOptions {
	return jitOptions{int(arg[C.uint](c, first)), arg[uint64](c, first+1), arg[uint64](c, first+2)}
}

type link struct {
	options jitOptions
	text    string
}

func linkCreate(c *call) result {
	c.context.links[arg[handle](c, 3)] = &link{options: c.jitOptions(0)}
	return success
}

func linkAddData(c *call) result {
	l := c.context.links[arg[handle](c, 0)]
	if l == nil {
		return invalidHandle
	}
	text, isTerminated := strings.CutSuffix(string(c.read(arg[uint64](c, 2), int(arg[uint64](c, 3)))), "\x00")
	if arg[C.CUjitInputType](c, 1) != C.CU_JIT_INPUT_PTX || !isTerminated || l.text != "" {
		return invalidValue
	}
	c.note("compiling")
	_, code := c.compile(text, l.options)
	if code == success {
		l.text = text
	}
	return code
}

func linkComplete(c *call) result {
	h := arg[handle](c, 0)
	l := c.context.links[h]
	if l == nil || l.text == "" {
		return invalidHandle
	}
	image := []byte(imageMagic + l.text + "\x00")
	c.write(uint64(h), image)
	put(c, 1, h)
	put(c, 2, C.size_t(len(image)))
	return success
}

func linkDestroy(c *call) result {
	if c.context.links[arg[handle](c, 0)] == nil {
		return invalidHandle
	}
	delete(c.context.links, arg[handle](c, 0))
	return success
}

func moduleLoad(c *call) result {
	image := arg[uint64](c, 1)
	text := c.readString(image)
	if text+"\x00" == imageMagic {
		text = c.readString(image + uint64(len(imageMagic)))
	} else {
		c.note("compiling")
	}
	entries, code := c.compile(text, c.jitOptions(2))
	if code != success {
		return code
	}
	byName := map[string]handle{}
	for _, f := range entries {
		byName[f.Name] = c.newHandle()
		c.context.functions[byName[f.Name]] = f
		var err error
		f.pipeline, err = c.context.cpu.Load(context.Background(), gpu.Module{PTX: forCPU(text, f.Func), Entry: f.Name})
		must(err)
	}
	h := c.newHandle()
	c.context.modules[h] = byName
	put(c, 0, h)
	return success
}

// compile checks PTX as the driver's compiler would, and logs why it is refused.
func (c *call) compile(text string, options jitOptions) ([]*function, result) {
	entries, code, err := c.context.check(text)
	if err != nil {
		c.writeErrorLog(options, err)
	}
	return entries, code
}

func (x *cudaContext) check(text string) (entries []*function, _ result, _ error) {
	const invalid = C.CUDA_ERROR_INVALID_PTX
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return nil, invalid, errors.New("unexpected non-ASCII character")
	}
	module, err := ptx.Parse("", text)
	switch {
	case err != nil:
		return nil, invalid, err
	case module.Version > newestPTX[min(version(), driverVersion)]:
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
		must(x.cpu.Unload(context.Background(), pipeline))
		static := int(module.StaticSharedBytes(f))
		if static > defaultShared {
			return nil, invalid, fmt.Errorf("entry function '%s' uses too much shared data", f.Name)
		}
		entry := &function{Func: f, staticShared: static, dynamicShared: defaultShared - static, localBytes: uint64(f.StackBytes()), recurses: f.Recurses()}
		if entry.recurses {
			entry.localBytes -= ptx.RecursionBytes
		}
		entries = append(entries, entry)
	}
	return entries, success, nil
}

// writeErrorLog writes an error to the caller's log buffer, in the format of ptxas.
func (c *call) writeErrorLog(options jitOptions, err error) {
	log := "ptxas error   : " + err.Error()
	if at, ok := errors.AsType[*diag.Error](err); ok {
		log = fmt.Sprintf("ptxas application ptx input, line %d; error   : %s", at.Line, at.Message)
	}
	log += "\nptxas fatal   : Ptx assembly aborted due to errors"

	keys := c.read(options.keys, 4*options.count)
	values := c.read(options.values, 8*options.count)
	given := map[C.CUjit_option]uint64{}
	for i := range options.count {
		given[C.CUjit_option(binary.LittleEndian.Uint32(keys[4*i:]))] = binary.LittleEndian.Uint64(values[8*i:])
	}
	c.putString(given[C.CU_JIT_ERROR_LOG_BUFFER], int(given[C.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]), log)
}
