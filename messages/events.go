package messages

import "time"

// Event is one step of a recovery. See vyre.Config.Events.
type Event struct {
	Kind   EventKind
	Time   time.Time
	Device string
	// Kernel is empty when the event concerns no one kernel.
	Kernel string
	// Err is what led to the step, if it was a failure.
	Err error
	// Outage is how long the device was out, for [DeviceRestarted] and [DeviceBack]. For
	// [WorkResumed] it is the whole time since the loss.
	Outage time.Duration
}

// EventKind names a step of a recovery. Releases may add kinds.
type EventKind string

// The steps of a recovery.
const (
	// DeviceLost: a device failed, a kernel left it unusable, or it did not reopen.
	DeviceLost EventKind = "device_lost"
	// DeviceRestarted: a lost device is open again.
	DeviceRestarted EventKind = "device_restarted"
	// WorkResumed: work has succeeded on a device that was lost, or none is waiting any more.
	// This comes after the recompiles and replays that the work needed. It is a measurement rather
	// than a step, so only a vyre.Observer gets it.
	WorkResumed EventKind = "work_resumed"
	// DeviceDown: a device has used up its restarts, or did not open at the start.
	DeviceDown EventKind = "device_down"
	// StalePipeline: a pipeline stopped being valid, although its device still works.
	StalePipeline EventKind = "stale_pipeline"
	// RecompiledPipeline: a pipeline is loaded again.
	RecompiledPipeline EventKind = "recompiled_pipeline"
	// DispatchRetried: a dispatch that failed on Device is queued to run again.
	DispatchRetried EventKind = "dispatch_retried"
	// FailedOver: a dispatch that met a loss on another device has succeeded on Device.
	FailedOver EventKind = "failed_over"
	// DeviceBack: a device that was down has passed its probe.
	DeviceBack EventKind = "device_back"
	// DeviceJoined: vyre.Config.Provider has offered a new device, and it is open.
	DeviceJoined EventKind = "device_joined"
	// DeviceLeft: the provider no longer offers a device.
	DeviceLeft EventKind = "device_left"
	// BuffersRestored: a journal was replayed on Device.
	BuffersRestored EventKind = "buffers_restored"
	// BuffersLost: a replay kept failing. See vyre.ErrBufferLost.
	BuffersLost EventKind = "buffers_lost"
	// Evicted: memory was freed on Device, by unloading Kernel if that is set, and otherwise idle buffers.
	Evicted EventKind = "evicted"
	// PipelineQuarantined: repeats of one dispatch of Kernel are refused for a while. See vyre.ErrQuarantined.
	PipelineQuarantined EventKind = "pipeline_quarantined"
)
