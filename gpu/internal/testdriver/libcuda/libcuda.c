// The C half of the test driver, built as libcuda.so.1. It gives each function
// the name and signature that cuda.h declares, and hands the call to the Go half
// inside the worker. No other program can load it.

#include <cuda.h>

extern int vyreTestDriverCall(const char *name, CUcontext *current, void **args);

static __thread CUcontext current;

// CALL passes the address of each argument.
#define CALL(name, ...) return (CUresult)vyreTestDriverCall(#name, &current, (void *[]){__VA_ARGS__})

CUresult cuInit(unsigned flags) { CALL(cuInit, &flags); }
CUresult cuDriverGetVersion(int *version) { CALL(cuDriverGetVersion, &version); }

CUresult cuGetErrorString(CUresult code, const char **text) {
	*text = code == CUDA_ERROR_ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : NULL;
	return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) { CALL(cuDeviceGetCount, &count); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { CALL(cuDeviceGet, &device, &ordinal); }
CUresult cuDeviceGetName(char *name, int room, CUdevice device) { CALL(cuDeviceGetName, &name, &room, &device); }
#undef cuDeviceGetUuid // a driver has both, whichever the header picks
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { CALL(cuDeviceGetUuid, &uuid, &device); }
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) { CALL(cuDeviceGetUuid_v2, &uuid, &device); }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) { CALL(cuDeviceTotalMem, &bytes, &device); }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
	CALL(cuDeviceGetAttribute, &value, &attribute, &device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { CALL(cuDevicePrimaryCtxRetain, &context, &device); }
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { CALL(cuDevicePrimaryCtxRelease, &device); }
CUresult cuCtxSetCurrent(CUcontext context) { CALL(cuCtxSetCurrent, &context); }
CUresult cuCtxSynchronize(void) { CALL(cuCtxSynchronize, NULL); }

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
	CALL(cuModuleLoadDataEx, &module, &image, &count, &options, &values);
}
CUresult cuModuleUnload(CUmodule module) { CALL(cuModuleUnload, &module); }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
	CALL(cuModuleGetFunction, &function, &module, &name);
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
	CALL(cuFuncSetAttribute, &function, &attribute, &value);
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads, size_t shared) {
	CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, &function, &threads, &shared);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) { CALL(cuMemAlloc, &address, &size); }
CUresult cuMemFree(CUdeviceptr address) { CALL(cuMemFree, &address); }
CUresult cuMemHostAlloc(void **host, size_t size, unsigned flags) { CALL(cuMemHostAlloc, &host, &size, &flags); }
CUresult cuMemHostRegister(void *host, size_t size, unsigned flags) { CALL(cuMemHostRegister, &host, &size, &flags); }
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
	CALL(cuMemsetD8Async, &to, &value, &size, &stream);
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
	CALL(cuMemcpyHtoDAsync, &to, &from, &size, &stream);
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
	CALL(cuMemcpyDtoHAsync, &to, &from, &size, &stream);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { CALL(cuStreamCreate, &stream, &flags); }
CUresult cuStreamSynchronize(CUstream stream) { CALL(cuStreamSynchronize, &stream); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) { CALL(cuStreamWaitEvent, &stream, &event, &flags); }

CUresult cuEventCreate(CUevent *event, unsigned flags) { CALL(cuEventCreate, &event, &flags); }
CUresult cuEventRecord(CUevent event, CUstream stream) { CALL(cuEventRecord, &event, &stream); }
CUresult cuEventQuery(CUevent event) { CALL(cuEventQuery, &event); }
CUresult cuEventSynchronize(CUevent event) { CALL(cuEventSynchronize, &event); }
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
	CALL(cuEventElapsedTime, &milliseconds, &start, &end);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
	unsigned shared, CUstream stream, void **params, void **extra) {
	if (extra) {
		return CUDA_ERROR_NOT_SUPPORTED;
	}
	CALL(cuLaunchKernel, &function, &gx, &gy, &gz, &bx, &by, &bz, &shared, &stream, &params);
}
CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
	unsigned bz, unsigned shared, CUstream stream, void **params) {
	CALL(cuLaunchCooperativeKernel, &function, &gx, &gy, &gz, &bx, &by, &bz, &shared, &stream, &params);
}
