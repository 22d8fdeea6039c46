//go:build cudatest && cgo && linux

package main

// A kernel in a graph may read arguments from a table in device memory. The pointers in the table
// are this driver's addresses, which differ from the CPU device's. So the kernel gets a translated
// copy of its part. It also gets one more parameter, which lets it reach the memory that they point to.

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cudriver"
	"github.com/vyre-runtime/vyre/internal/extend"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// tableBytes returns the size of a kernel's part of the table, or 0 if it has none. The kernel's last
// parameter points to that part.
func tableBytes(f *ptx.Func) int {
	if len(f.Params) == 0 {
		return 0
	}
	digits, isTable := strings.CutPrefix(f.Params[len(f.Params)-1].Name, cudriver.TableParam)
	if size, err := strconv.Atoi(digits); isTable && err == nil {
		return size
	}
	return 0
}

// forCPU returns the text that the CPU device is given for a kernel.
func forCPU(text string, f *ptx.Func) string {
	size := tableBytes(f)
	if size == 0 {
		return text
	}
	end := f.ParamsEnd - len(")")
	return fmt.Sprintf("%s, .param .align 8 .b8 reached[%d]%s", text[:end], size, text[end:])
}

// launchWithTable runs a kernel that has a table.
func (x *cudaContext) launchWithTable(l gpu.Launch, size int) error {
	ctx := context.Background()
	params := extend.CountParams(l.Args)
	given, table := l.Args[params-1], make([]byte, size)
	if given.Memory == 0 || x.cpu.Read(ctx, given.Memory, given.Offset, table) != nil {
		return &gpu.Error{Class: gpu.KernelFault, Message: "the table is in no allocation"}
	}
	translated, err := x.cpu.Alloc(ctx, int64(size))
	must(err)
	defer func() { must(x.cpu.Free(ctx, translated)) }()

	l.Args = slices.Concat(l.Args[:params-1], []gpu.Arg{{Memory: translated}, {Value: make([]byte, size)}}, l.Args[params:])
	for at := 0; at < size; at += 8 {
		if memory, offset, found := x.locate(binary.LittleEndian.Uint64(table[at:]), 1); found {
			binary.LittleEndian.PutUint64(table[at:], x.addressOnCPU(memory)+uint64(offset))
			l.Args = append(l.Args, gpu.Arg{Memory: memory, Offset: offset, Field: &gpu.Field{Arg: params, Offset: at}})
		}
	}
	must(x.cpu.Write(ctx, translated, 0, table))
	_, err = x.cpu.Launch(ctx, l)
	return err
}

var addressModule = gpu.Module{PTX: `.version 8.0
.target sm_80
.address_size 64
.visible .entry address(.param .u64 of, .param .u64 to)
{
	.reg .b64 %of, %to;
	ld.param.u64 %of, [of];
	ld.param.u64 %to, [to];
	st.global.u64 [%to], %of;
	ret;
}`}

func (x *cudaContext) addressOnCPU(memory gpu.Memory) uint64 {
	ctx := context.Background()
	one := [3]int{1, 1, 1}
	var err error
	if x.addressKernel == 0 {
		x.addressKernel, err = x.cpu.Load(ctx, addressModule)
		must(err)
	}
	to, err := x.cpu.Alloc(ctx, 8)
	must(err)
	_, err = x.cpu.Launch(ctx, gpu.Launch{Pipeline: x.addressKernel, Grid: one, Block: one, Args: []gpu.Arg{{Memory: memory}, {Memory: to}}})
	must(err)
	var address [8]byte
	must(x.cpu.Read(ctx, to, 0, address[:]))
	must(x.cpu.Free(ctx, to))
	return binary.LittleEndian.Uint64(address[:])
}
