//go:build linux && (amd64 || arm64)

package nocgo

import (
	"reflect"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
)

// These are the C types that have no equivalent in Go or in package cuapi.
type (
	result    uint32
	size      uint64
	longFlags uint64
	char      byte
	uuid      [16]byte
	// opaque is a void pointer that the garbage collector must not follow.
	opaque uintptr
)

// driver has the driver's functions, with the signatures of cuda.h.
type driver struct {
	init           func(uint32) result
	getVersion     func(*int32) result
	getErrorString func(result, **char) result

	deviceGetCount     func(*int32) result
	deviceGet          func(*cuapi.Device, int32) result
	deviceGetName      func(*char, int32, cuapi.Device) result
	deviceGetUUID      func(*uuid, cuapi.Device) result
	cardGetUUID        func(*uuid, cuapi.Device) result
	deviceTotalMem     func(*size, cuapi.Device) result
	deviceGetAttribute func(*int32, cuapi.DeviceAttribute, cuapi.Device) result

	primaryRetain  func(*cuapi.Context, cuapi.Device) result
	primaryRelease func(cuapi.Device) result
	ctxSetCurrent  func(cuapi.Context) result
	ctxSynchronize func() result
	ctxGetLimit    func(*size, cuapi.Limit) result
	ctxSetLimit    func(cuapi.Limit, size) result

	linkCreate        func(uint32, *cuapi.JITOption, *opaque, *cuapi.Link) result
	linkAddData       func(cuapi.Link, cuapi.InputKind, unsafe.Pointer, size, *char, uint32, *cuapi.JITOption, *opaque) result
	linkComplete      func(cuapi.Link, *unsafe.Pointer, *size) result
	linkDestroy       func(cuapi.Link) result
	moduleLoad        func(*cuapi.Module, unsafe.Pointer, uint32, *cuapi.JITOption, *opaque) result
	moduleUnload      func(cuapi.Module) result
	moduleGetFunction func(*cuapi.Function, cuapi.Module, string) result
	funcGetAttribute  func(*int32, cuapi.FunctionAttribute, cuapi.Function) result
	funcSetAttribute  func(cuapi.Function, cuapi.FunctionAttribute, int32) result
	occupancy         func(*int32, cuapi.Function, int32, size) result

	memGetInfo      func(*size, *size) result
	memAlloc        func(*cuapi.Address, size) result
	memFree         func(cuapi.Address) result
	memHostAlloc    func(*unsafe.Pointer, size, uint32) result
	memHostRegister func(unsafe.Pointer, size, uint32) result
	memset          func(cuapi.Address, uint8, size, cuapi.Stream) result
	memcpyHtoD      func(cuapi.Address, unsafe.Pointer, size, cuapi.Stream) result
	memcpyDtoH      func(unsafe.Pointer, cuapi.Address, size, cuapi.Stream) result

	streamCreate      func(*cuapi.Stream, uint32) result
	streamSynchronize func(cuapi.Stream) result
	streamWaitEvent   func(cuapi.Stream, cuapi.Event, uint32) result
	eventCreate       func(*cuapi.Event, uint32) result
	eventRecord       func(cuapi.Event, cuapi.Stream) result
	eventSynchronize  func(cuapi.Event) result
	eventElapsedTime  func(*float32, cuapi.Event, cuapi.Event) result

	launch            func(f cuapi.Function, gx, gy, gz, bx, by, bz, shared uint32, s cuapi.Stream, params, extra *opaque) result
	launchCooperative func(f cuapi.Function, gx, gy, gz, bx, by, bz, shared uint32, s cuapi.Stream, params *opaque) result

	// The calls that take a kernel node are bound in their first versions, which every driver has.
	graphCreate            func(*cuapi.Graph, uint32) result
	graphAddKernelNode     func(*cuapi.GraphNode, cuapi.Graph, *cuapi.GraphNode, size, *cuapi.KernelNode) result
	graphNodeSetAttribute  func(cuapi.GraphNode, cuapi.NodeAttribute, *cuapi.NodeAttributeValue) result
	graphDestroy           func(cuapi.Graph) result
	graphInstantiate       func(*cuapi.GraphExec, cuapi.Graph, longFlags) result
	graphExecSetKernelNode func(cuapi.GraphExec, cuapi.GraphNode, *cuapi.KernelNode) result
	graphLaunch            func(cuapi.GraphExec, cuapi.Stream) result
	graphExecDestroy       func(cuapi.GraphExec) result
}

// symbols maps each of the driver's exported names to a pointer to its field.
func (d *driver) symbols() map[string]any {
	return map[string]any{
		"cuInit":                       &d.init,
		"cuDriverGetVersion":           &d.getVersion,
		"cuGetErrorString":             &d.getErrorString,
		"cuDeviceGetCount":             &d.deviceGetCount,
		"cuDeviceGet":                  &d.deviceGet,
		"cuDeviceGetName":              &d.deviceGetName,
		"cuDeviceGetUuid_v2":           &d.deviceGetUUID,
		"cuDeviceGetUuid":              &d.cardGetUUID,
		"cuDeviceTotalMem_v2":          &d.deviceTotalMem,
		"cuDeviceGetAttribute":         &d.deviceGetAttribute,
		"cuDevicePrimaryCtxRetain":     &d.primaryRetain,
		"cuDevicePrimaryCtxRelease_v2": &d.primaryRelease,
		"cuCtxSetCurrent":              &d.ctxSetCurrent,
		"cuCtxSynchronize":             &d.ctxSynchronize,
		"cuCtxGetLimit":                &d.ctxGetLimit,
		"cuCtxSetLimit":                &d.ctxSetLimit,
		"cuLinkCreate_v2":              &d.linkCreate,
		"cuLinkAddData_v2":             &d.linkAddData,
		"cuLinkComplete":               &d.linkComplete,
		"cuLinkDestroy":                &d.linkDestroy,
		"cuModuleLoadDataEx":           &d.moduleLoad,
		"cuModuleUnload":               &d.moduleUnload,
		"cuModuleGetFunction":          &d.moduleGetFunction,
		"cuFuncGetAttribute":           &d.funcGetAttribute,
		"cuFuncSetAttribute":           &d.funcSetAttribute,
		"cuMemGetInfo_v2":              &d.memGetInfo,
		"cuMemAlloc_v2":                &d.memAlloc,
		"cuMemFree_v2":                 &d.memFree,
		"cuMemHostAlloc":               &d.memHostAlloc,
		"cuMemHostRegister_v2":         &d.memHostRegister,
		"cuMemsetD8Async":              &d.memset,
		"cuMemcpyHtoDAsync_v2":         &d.memcpyHtoD,
		"cuMemcpyDtoHAsync_v2":         &d.memcpyDtoH,
		"cuStreamCreate":               &d.streamCreate,
		"cuStreamSynchronize":          &d.streamSynchronize,
		"cuStreamWaitEvent":            &d.streamWaitEvent,
		"cuEventCreate":                &d.eventCreate,
		"cuEventRecord":                &d.eventRecord,
		"cuEventSynchronize":           &d.eventSynchronize,
		"cuEventElapsedTime":           &d.eventElapsedTime,
		"cuLaunchKernel":               &d.launch,
		"cuLaunchCooperativeKernel":    &d.launchCooperative,

		"cuGraphCreate":                  &d.graphCreate,
		"cuGraphAddKernelNode":           &d.graphAddKernelNode,
		"cuGraphKernelNodeSetAttribute":  &d.graphNodeSetAttribute,
		"cuGraphDestroy":                 &d.graphDestroy,
		"cuGraphInstantiateWithFlags":    &d.graphInstantiate,
		"cuGraphExecKernelNodeSetParams": &d.graphExecSetKernelNode,
		"cuGraphLaunch":                  &d.graphLaunch,
		"cuGraphExecDestroy":             &d.graphExecDestroy,

		"cuOccupancyMaxActiveBlocksPerMultiprocessor": &d.occupancy,
	}
}

// Open loads the driver. It is the binding's [cuapi.Open].
func Open() (cuapi.Driver, error) {
	library, err := purego.Dlopen(cuapi.Library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	d := new(driver)
	for name, field := range d.symbols() {
		if address, err := purego.Dlsym(library, name); err == nil {
			purego.RegisterFunc(field, address)
		} else {
			bindMissing(field)
		}
	}
	if address, err := purego.Dlsym(library, "cuLaunchKernel"); err == nil {
		d.launchDirectly(address)
	}
	return d, flushStdoutByLine()
}

// launchDirectly binds cuLaunchKernel without RegisterFunc, so that the most frequent call avoids
// reflection.
func (d *driver) launchDirectly(address uintptr) {
	d.launch = func(f cuapi.Function, gx, gy, gz, bx, by, bz, shared uint32, s cuapi.Stream, params, extra *opaque) result {
		code, _, _ := purego.SyscallN(address, uintptr(f), uintptr(gx), uintptr(gy), uintptr(gz), uintptr(bx), uintptr(by), uintptr(bz),
			uintptr(shared), uintptr(s), uintptr(unsafe.Pointer(params)), uintptr(unsafe.Pointer(extra)))
		return result(code)
	}
}

// bindMissing sets field to a stub that returns NeedsNewerDriver, for a function that an old driver lacks.
func bindMissing(field any) {
	function := reflect.ValueOf(field).Elem()
	refusal := []reflect.Value{reflect.ValueOf(result(cucode.NeedsNewerDriver))}
	function.Set(reflect.MakeFunc(function.Type(), func([]reflect.Value) []reflect.Value { return refusal }))
}

// flushStdoutByLine makes C's stdout line-buffered. A kernel's printf goes through that buffer, which a Go
// program otherwise never flushes.
func flushStdoutByLine() error {
	const lineBuffered = 1 // _IOLBF
	stdout, err := purego.Dlsym(purego.RTLD_DEFAULT, "stdout")
	if err != nil {
		return err
	}
	var setvbuf func(file, buffer uintptr, mode int32, bytes size) int32
	purego.RegisterLibFunc(&setvbuf, purego.RTLD_DEFAULT, "setvbuf")
	file := **(**uintptr)(unsafe.Pointer(&stdout))
	setvbuf(file, 0, lineBuffered, 0)
	return nil
}
