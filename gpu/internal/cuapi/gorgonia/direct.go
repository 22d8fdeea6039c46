//go:build cuda && cgo && linux

package gorgonia

// This file holds the calls that gorgonia.org/cu lacks, or makes in a way that we cannot use: its Launch
// copies 8 bytes of every argument, its LoadDataEx stops at a cubin's first zero byte, and its linker
// releases options that the driver still writes to.
//
// Its -lcuda is satisfied by the empty archive in shim/. If the linker finds a real libcuda.so first,
// --as-needed keeps it out of the program.

// #cgo CFLAGS: -I/usr/local/cuda/include -I/opt/cuda/include
// #cgo LDFLAGS: -L${SRCDIR}/shim -Wl,--as-needed -ldl
// #include "loader.h"
import "C"

import (
	"errors"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
)

// Open loads the driver. It is the binding's [cuapi.Open].
func Open() (cuapi.Driver, error) {
	if reason := C.vyre_open_driver(); reason != nil {
		return nil, errors.New(C.GoString(reason))
	}
	return driver{}, nil
}

// pointer is a handle with the type that cuda.h gives it.
func pointer[P C.CUlinkState | C.CUfunction | C.CUstream | C.CUgraph | C.CUgraphNode | C.CUgraphExec, H ~uintptr](handle H) P {
	return *(*P)(unsafe.Pointer(&handle))
}

func pointers(list []uintptr) *unsafe.Pointer {
	return (*unsafe.Pointer)(unsafe.Pointer(unsafe.SliceData(list)))
}

func (driver) Init() error { return cuapi.Error(C.vyre_init_driver()) }

func (driver) Describe(c cucode.Code) string {
	var text *C.char
	C.cuGetErrorString(C.CUresult(c), &text) // leaves it nil for an unknown code
	return C.GoString(text)
}

func (driver) CardUUID(device cuapi.Device) ([16]byte, error) {
	var id [16]byte
	err := cuapi.Error(C.vyre_card_uuid((*C.CUuuid)(unsafe.Pointer(&id)), C.CUdevice(device)))
	return id, err
}

func (driver) CreateLink(o *cuapi.JITOptions) (cuapi.Link, error) {
	var link cuapi.Link
	keys := (*C.CUjit_option)(&o.Keys[0])
	values := pointers(o.Values)
	err := cuapi.Error(C.cuLinkCreate(C.uint(len(o.Keys)), keys, values, (*C.CUlinkState)(unsafe.Pointer(&link))))
	return link, err
}

func (driver) AddToLink(link cuapi.Link, kind cuapi.InputKind, input []byte) error {
	return cuapi.Error(C.cuLinkAddData(pointer[C.CUlinkState](link), C.CUjitInputType(kind), start(input), C.size_t(len(input)), nil, 0, nil, nil))
}

func (driver) CompleteLink(link cuapi.Link) ([]byte, error) {
	var image unsafe.Pointer
	var size C.size_t
	err := cuapi.Error(C.cuLinkComplete(pointer[C.CUlinkState](link), &image, &size))
	return cuapi.HostBytes(image, int(size)), err
}

func (driver) DestroyLink(link cuapi.Link) error {
	return cuapi.Error(C.cuLinkDestroy(pointer[C.CUlinkState](link)))
}

func (driver) LoadModule(image []byte, o *cuapi.JITOptions) (cuapi.Module, error) {
	var module cuapi.Module
	keys := (*C.CUjit_option)(&o.Keys[0])
	values := pointers(o.Values)
	err := cuapi.Error(C.cuModuleLoadDataEx((*C.CUmodule)(unsafe.Pointer(&module)), start(image), C.uint(len(o.Keys)), keys, values))
	return module, err
}

func (driver) SetFunctionAttribute(f cuapi.Function, attribute cuapi.FunctionAttribute, value int) error {
	return cuapi.Error(C.cuFuncSetAttribute(pointer[C.CUfunction](f), C.CUfunction_attribute(attribute), C.int(value)))
}

func (driver) AllocHost(size int) ([]byte, error) {
	var area unsafe.Pointer
	err := cuapi.Error(C.cuMemHostAlloc(&area, C.size_t(size), 0))
	return cuapi.HostBytes(area, size), err
}

func (driver) RegisterHost(area []byte) error {
	return cuapi.Error(C.cuMemHostRegister(start(area), C.size_t(len(area)), 0))
}

func (driver) Launch(l *cuapi.Launch, on cuapi.Stream) error {
	return cuapi.Error(C.cuLaunchKernel(pointer[C.CUfunction](l.Function),
		C.uint(l.Grid[0]), C.uint(l.Grid[1]), C.uint(l.Grid[2]),
		C.uint(l.Block[0]), C.uint(l.Block[1]), C.uint(l.Block[2]),
		C.uint(l.SharedBytes), pointer[C.CUstream](on), pointers(l.Params), nil))
}

func (driver) LaunchCooperative(l *cuapi.Launch, on cuapi.Stream) error {
	return cuapi.Error(C.cuLaunchCooperativeKernel(pointer[C.CUfunction](l.Function),
		C.uint(l.Grid[0]), C.uint(l.Grid[1]), C.uint(l.Grid[2]),
		C.uint(l.Block[0]), C.uint(l.Block[1]), C.uint(l.Block[2]),
		C.uint(l.SharedBytes), pointer[C.CUstream](on), pointers(l.Params)))
}
