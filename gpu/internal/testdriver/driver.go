//go:build cudatest && cgo && linux

package main

// #include <cuda.h>
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
)

type (
	result = C.CUresult
	// handle is any of the driver's opaque pointers.
	handle = uintptr
)

const (
	success        result = C.CUDA_SUCCESS
	invalidValue   result = C.CUDA_ERROR_INVALID_VALUE
	invalidDevice  result = C.CUDA_ERROR_INVALID_DEVICE
	invalidContext result = C.CUDA_ERROR_INVALID_CONTEXT
	invalidHandle  result = C.CUDA_ERROR_INVALID_HANDLE
)

// call is one call from C.
type call struct {
	*driver
	name    string
	current handle // the calling thread's context
	args    [maxArgs]uint64
	context *cudaContext // set for the functions that need one
}

// need is what must be set up before a driver function may be called.
type need uint8

const (
	nothing need = iota
	initialized
	aContext
)

var functions = map[string]struct {
	needs need
	run   func(*call) result
}{
	"cuInit":                    {nothing, initialize},
	"cuDriverGetVersion":        {nothing, driverGetVersion},
	"cuDeviceGetCount":          {initialized, deviceGetCount},
	"cuDeviceGet":               {initialized, deviceGet},
	"cuDeviceGetName":           {initialized, deviceGetName},
	"cuDeviceGetUuid":           {initialized, func(c *call) result { return deviceGetUUID(c, true) }},
	"cuDeviceGetUuid_v2":        {initialized, func(c *call) result { return deviceGetUUID(c, false) }},
	"cuDeviceTotalMem":          {initialized, deviceTotalMem},
	"cuDeviceGetAttribute":      {initialized, deviceGetAttribute},
	"cuDevicePrimaryCtxRetain":  {initialized, primaryRetain},
	"cuDevicePrimaryCtxRelease": {initialized, primaryRelease},
	"cuCtxSetCurrent":           {initialized, setCurrent},
	"cuCtxSynchronize":          {aContext, contextSynchronize},
	"cuCtxGetLimit":             {aContext, getLimit},
	"cuCtxSetLimit":             {aContext, setLimit},
	"cuLinkCreate":              {aContext, linkCreate},
	"cuLinkAddData":             {aContext, linkAddData},
	"cuLinkComplete":            {aContext, linkComplete},
	"cuLinkDestroy":             {aContext, linkDestroy},
	"cuFuncGetAttribute":        {aContext, funcGetAttribute},
	"cuMemGetInfo":              {aContext, memGetInfo},
	"cuModuleLoadDataEx":        {aContext, moduleLoad},
	"cuModuleUnload":            {aContext, moduleUnload},
	"cuModuleGetFunction":       {aContext, moduleGetFunction},
	"cuFuncSetAttribute":        {aContext, funcSetAttribute},
	"cuMemAlloc":                {aContext, memAlloc},
	"cuMemFree":                 {aContext, memFree},
	"cuMemsetD8Async":           {aContext, memset},
	"cuMemcpyHtoDAsync":         {aContext, copyToDevice},
	"cuMemcpyDtoHAsync":         {aContext, copyToHost},
	"cuMemHostAlloc":            {aContext, hostAlloc},
	"cuMemHostRegister":         {aContext, hostRegister},
	"cuStreamCreate":            {aContext, streamCreate},
	"cuStreamSynchronize":       {aContext, streamSynchronize},
	"cuStreamWaitEvent":         {aContext, streamWaitEvent},
	"cuEventSynchronize":        {aContext, eventSynchronize},
	"cuEventQuery":              {aContext, eventQuery},
	"cuEventCreate":             {aContext, eventCreate},
	"cuEventRecord":             {aContext, eventRecord},
	"cuEventElapsedTime":        {aContext, eventElapsed},
	"cuLaunchKernel":            {aContext, func(c *call) result { return launch(c, false) }},
	"cuLaunchCooperativeKernel": {aContext, func(c *call) result { return launch(c, true) }},

	"cuGraphCreate":                  {aContext, graphCreate},
	"cuGraphAddKernelNode":           {aContext, graphAddKernelNode},
	"cuGraphKernelNodeSetAttribute":  {aContext, graphNodeSetAttribute},
	"cuGraphDestroy":                 {aContext, graphDestroy},
	"cuGraphInstantiate":             {aContext, graphInstantiate},
	"cuGraphExecKernelNodeSetParams": {aContext, graphExecSetKernelNode},
	"cuGraphLaunch":                  {aContext, graphLaunch},
	"cuGraphExecDestroy":             {aContext, graphExecDestroy},

	"cuOccupancyMaxActiveBlocksPerMultiprocessor": {aContext, occupancy},
}

// driver is the state of the fake driver, for one worker process.
type driver struct {
	// worker is the memory of the process that calls.
	worker      *os.File
	gpus        string
	initialized bool
	// eager makes any wait run all the queued work.
	eager      bool
	holding    bool
	sticky     result
	lastHandle handle
	contexts   map[handle]*cudaContext

	log    *os.File
	counts map[string]int
	faults map[string]string // "cuMemAlloc@2" to its code
}

func newDriver(worker *os.File) *driver {
	list, listed := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	d := &driver{
		worker:   worker,
		gpus:     visible(strings.Trim(cmp.Or(os.Getenv("VYRE_TEST_DRIVER_GPUS"), "a"), "-"), list, listed),
		eager:    os.Getenv("VYRE_TEST_DRIVER_EAGER") != "",
		contexts: map[handle]*cudaContext{},
		counts:   map[string]int{},
		faults:   map[string]string{},
	}
	for fault := range strings.SplitSeq(os.Getenv("VYRE_TEST_DRIVER_FAULTS"), ",") {
		when, code, _ := strings.Cut(fault, "=")
		d.faults[when] = code
	}
	if path := os.Getenv("VYRE_TEST_DRIVER_LOG"); path != "" {
		earlier, _ := os.ReadFile(path)
		for name := range strings.SplitSeq(string(earlier), "\n") {
			d.counts[name]++
		}
		var err error
		d.log, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
		must(err)
	}
	return d
}

// must panics at a mistake in a test or in this package, for which the driver has no error code.
func must(err error) {
	if err != nil {
		panic("test driver: " + err.Error())
	}
}

func (c *call) dispatch(name string) result {
	fault := cmp.Or(c.faults[name+"@"+strconv.Itoa(c.counts[name]+1)], c.faults[name])
	if fault == "hold" {
		if c.isHeld() {
			return callAgain
		}
		fault = ""
	}
	c.counts[name]++
	if c.log != nil {
		fmt.Fprintln(c.log, name)
	}
	function := functions[name]
	if function.needs >= initialized && !c.initialized {
		return C.CUDA_ERROR_NOT_INITIALIZED
	}
	if function.needs == aContext {
		if c.current == 0 {
			return invalidContext
		}
		c.context = c.contexts[c.current]
		if c.context == nil {
			return C.CUDA_ERROR_CONTEXT_IS_DESTROYED
		}
	}
	if c.sticky != success && (function.needs == aContext || name == "cuDevicePrimaryCtxRetain") {
		return c.sticky
	}
	if fault != "" {
		return c.injectFault(name, fault)
	}
	return function.run(c)
}

// isHeld reports whether a call that has the fault "hold" must go on waiting.
func (c *call) isHeld() bool {
	_, err := os.Stat(c.log.Name() + ".hold")
	if err == nil && !c.holding {
		c.note("holding " + c.name)
	}
	c.holding = err == nil
	return c.holding
}

// injectFault makes a call fail as VYRE_TEST_DRIVER_FAULTS says.
func (c *call) injectFault(name, fault string) result {
	if fault == "crash" {
		fmt.Fprintln(os.Stderr, "test driver: crashing in", name)
		os.Exit(1)
	}
	digits, sticks := strings.CutSuffix(fault, "!")
	number, err := strconv.Atoi(digits)
	must(err)
	code := result(number)
	switch {
	case sticks && strings.HasPrefix(name, "cuLaunch"):
		return c.enqueue(8, &operation{run: func() result { return code }})
	case sticks && name == "cuGraphLaunch":
		return c.enqueue(1, &operation{run: func() result { return code }})
	case sticks:
		c.sticky = code
	}
	return code
}

// newHandle never repeats a value, so a dead handle stays dead.
func (d *driver) newHandle() handle {
	const base = 0x5eed_0000_0000
	d.lastHandle += 16
	return base + d.lastHandle
}
