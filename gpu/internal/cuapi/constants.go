package cuapi

// The comment after each constant gives its name in cuda.h. A test compares the two values.

// DeviceAttribute is a CUdevice_attribute.
type DeviceAttribute uint32

// The attributes of a device.
const (
	MaxThreadsPerBlock  DeviceAttribute = 1   // CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK
	MaxBlockX           DeviceAttribute = 2   // CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X
	MaxBlockY           DeviceAttribute = 3   // CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y
	MaxBlockZ           DeviceAttribute = 4   // CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z
	MaxGridX            DeviceAttribute = 5   // CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X
	MaxGridY            DeviceAttribute = 6   // CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y
	MaxGridZ            DeviceAttribute = 7   // CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z
	SharedPerBlock      DeviceAttribute = 8   // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK
	WarpSize            DeviceAttribute = 10  // CU_DEVICE_ATTRIBUTE_WARP_SIZE
	Multiprocessors     DeviceAttribute = 16  // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
	MaxThreadsPerUnit   DeviceAttribute = 39  // CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR
	CapabilityMajor     DeviceAttribute = 75  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	CapabilityMinor     DeviceAttribute = 76  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
	CooperativeLaunch   DeviceAttribute = 95  // CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
	SharedPerBlockOptIn DeviceAttribute = 97  // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
	MaxBlocksPerUnit    DeviceAttribute = 106 // CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR
	MPSEnabled          DeviceAttribute = 133 // CU_DEVICE_ATTRIBUTE_MPS_ENABLED
)

// FunctionAttribute is a CUfunction_attribute.
type FunctionAttribute uint32

// The attributes of a kernel.
const (
	LocalBytes       FunctionAttribute = 3 // CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
	MaxDynamicShared FunctionAttribute = 8 // CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
)

// Limit is a CUlimit.
type Limit uint32

// StackBytes is the stack of each thread, which holds its local memory.
const StackBytes Limit = 0 // CU_LIMIT_STACK_SIZE

// InputKind is a CUjitInputType.
type InputKind uint32

// InputPTX is PTX text.
const InputPTX InputKind = 1 // CU_JIT_INPUT_PTX

// JITOption is a CUjit_option.
type JITOption uint32

// The options of the driver's compiler.
const (
	errorLog      JITOption = 5 // CU_JIT_ERROR_LOG_BUFFER
	errorLogBytes JITOption = 6 // CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
)

// StreamFlags are CUstream_flags.
type StreamFlags uint32

// NonBlocking makes a stream that does not synchronize with the default stream.
const NonBlocking StreamFlags = 1 // CU_STREAM_NON_BLOCKING

// EventFlags are CUevent_flags.
type EventFlags uint32

// The kinds of event.
const (
	Timed   EventFlags = 0 // CU_EVENT_DEFAULT
	Untimed EventFlags = 2 // CU_EVENT_DISABLE_TIMING
)

// NodeAttribute is a CUkernelNodeAttrID.
type NodeAttribute uint32

// Cooperative keeps every block of a graph's kernel resident.
const Cooperative NodeAttribute = 2 // CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE
