//go:build cuda && cgo && linux

package cudriver

// The calls that gorgonia.org/cu lacks, or that it makes in a way we cannot use.
//
// Its -lcuda is satisfied by the empty archive in shim/. Should the linker come
// upon a real libcuda.so first, --as-needed keeps it out of the program.

// #cgo CFLAGS: -I/usr/local/cuda/include -I/opt/cuda/include
// #cgo LDFLAGS: -L${SRCDIR}/shim -Wl,--as-needed -ldl
// #include "loader.h"
import "C"

import (
	"errors"
	"reflect"
	"sync"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
)

// Attributes that cu has no names for.
const (
	cooperativeLaunch   cu.DeviceAttribute = C.CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
	sharedPerBlockOptIn cu.DeviceAttribute = C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
	maxBlocksPerUnit    cu.DeviceAttribute = C.CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR
)

// startDriver opens and initializes the driver, once for the process.
var startDriver = sync.OnceValue(func() error {
	if reason := C.vyre_open_driver(); reason != nil {
		return &gpu.Error{
			Message: "the NVIDIA driver, libcuda.so.1, cannot be loaded",
			Detail:  C.GoString(reason),
			Fix:     cucode.DriverFix,
			Err:     wire.ErrUnavailable,
		}
	}
	return failed("cuInit", result(C.vyre_init_driver()))
})

func result(r C.CUresult) error {
	if r == C.CUDA_SUCCESS {
		return nil
	}
	return cucode.Code(r)
}

// codeOf takes an error of cu's, whose type is an unexported integer, or ours.
func codeOf(err error) cucode.Code {
	for ; err != nil; err = errors.Unwrap(err) {
		if value := reflect.ValueOf(err); value.CanInt() {
			return cucode.Code(value.Int())
		}
	}
	return 0
}

// failed turns the result of a driver call into the device's error, or nil.
func failed(call string, err error) error {
	if err == nil {
		return nil
	}
	code := codeOf(err)
	var description *C.char
	C.cuGetErrorString(C.CUresult(code), &description) // stays nil for a code that the driver does not know
	return code.Failure(call, C.GoString(description))
}

// isInstance reports a MIG instance, whose UUID is not that of its card.
func isInstance(card cu.Device, uuid [16]byte) bool {
	var whole [16]byte
	return C.vyre_card_uuid((*C.CUuuid)(unsafe.Pointer(&whole)), C.CUdevice(card)) == C.CUDA_SUCCESS && whole != uuid
}

// unwrap relies on each of cu's handles being a struct of the one field.
func unwrap[Handle any, Wrapper cu.Function | cu.Stream | cu.CUContext](w Wrapper) Handle {
	return *(*Handle)(unsafe.Pointer(&w))
}

var _ [unsafe.Sizeof(cu.Function{}) + unsafe.Sizeof(cu.Stream{}) + unsafe.Sizeof(cu.CUContext{})]byte = [3 * unsafe.Sizeof(uintptr(0))]byte{}

func makeCurrent(x cu.CUContext) error { return result(C.vyre_make_current(unwrap[C.CUcontext](x))) }

func registerHost(area []byte) error {
	return result(C.cuMemHostRegister(unsafe.Pointer(unsafe.SliceData(area)), C.size_t(len(area)), 0))
}

func allocateHost(size int) ([]byte, error) {
	var start unsafe.Pointer
	if err := result(C.cuMemHostAlloc(&start, C.size_t(size), 0)); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(start), size), nil
}

func allowDynamicShared(f cu.Function, bytes int) error {
	return result(C.cuFuncSetAttribute(unwrap[C.CUfunction](f), C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, C.int(bytes)))
}

// launch stands in for cu's, which copies 8 bytes of every argument.
func launch(f cu.Function, l *gpu.Launch, args *arguments, on cu.Stream) error {
	var shape C.vyre_shape
	for axis := range l.Grid {
		shape.grid[axis], shape.block[axis] = C.uint(l.Grid[axis]), C.uint(l.Block[axis])
	}
	var cooperative C.int
	if l.Cooperative {
		cooperative = 1
	}
	return result(C.vyre_launch(unwrap[C.CUfunction](f), shape, C.uint(l.SharedBytes), cooperative, unwrap[C.CUstream](on),
		(*C.char)(unsafe.Pointer(unsafe.SliceData(args.values))),
		(*C.size_t)(unsafe.Pointer(unsafe.SliceData(args.offsets))), C.size_t(len(args.offsets))))
}
