package vyre

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/gpu"
)

// Config configures a [Runtime]. The zero value works.
type Config struct {
	// Devices lists where kernels run: see packages gpu/cuda, gpu/cpu and
	// gpu/chaos. The default is every GPU, or one CPU device on a machine that
	// has none. Work never moves to a device that is not listed.
	Devices []gpu.Opener
	// Provider adds devices that come and go, such as those of package cluster. With
	// one, Devices has no default, and a runtime may start with no device at all.
	Provider gpu.Provider
	// Worker is the program that hosts the default GPUs and compiles CUDA C++,
	// which is vyre-runtime. The default is the one that VYRE_WORKER names, else
	// vyre-runtime beside this executable or on PATH.
	Worker string
	// Heartbeat says how soon a frozen worker of the default GPUs is noticed.
	Heartbeat gpu.Heartbeat
	// Standby keeps a second worker process ready for each device that runs in a worker, so that a
	// restart need not wait for a new process and a new GPU context. It costs the memory of that
	// process and context.
	Standby bool
	// Signatures is a folder of *.toml files that override the built-in device
	// signatures by id.
	Signatures string
	// Validation sizes the validation cache.
	Validation ValidationConfig

	// Store says where lowered PTX is kept.
	Store StoreConfig

	// Logger logs recoveries, store errors and panics. The default logs nothing.
	Logger zerolog.Logger
	// Events, if set, is sent each step of a recovery, before the dispatch that
	// it concerns returns. The runtime never waits for it or closes it: give it a
	// buffer, and watch [Stats.EventsDropped].
	Events chan<- Event
	// Observers are told of every dispatch, copy, compile and recovery: see package
	// monitor. With none, nothing is recorded.
	Observers []Observer

	// RetryDeviceLossOnce says whether a dispatch that meets a lost device is run
	// a second time. The default is true; new(false) turns it off. The device is
	// restarted either way.
	RetryDeviceLossOnce *bool
	// LostMarkers adds to the texts that mark a device's error as a loss. They
	// match as substrings, ignoring ASCII case.
	LostMarkers []string
	// KernelTimeout is how long a kernel may run, unless [Shape.Timeout] says
	// otherwise. The default is one minute.
	KernelTimeout time.Duration
	// MaxRestarts is how often a device is restarted with no finished kernel in
	// between. At the next loss it is down, and gets no work until it passes a
	// probe. The default is 5.
	MaxRestarts int
	// RestartBackoff is the longest wait before the second restart in a row; the
	// first is immediate. It doubles with each restart, up to five seconds. The
	// default is 100 ms.
	RestartBackoff time.Duration
	// ProbeInterval is the longest wait between two probes of a device that is
	// down. The default is five seconds.
	ProbeInterval time.Duration
	// QuarantineAfter is how many healthy devices one dispatch may kill, when it is
	// repeated with the same arguments. Further repeats then fail with [ErrQuarantined]
	// for QuarantineTime. The defaults are 6 and one minute.
	QuarantineAfter int
	QuarantineTime  time.Duration

	// ReplayTime bounds the work that one device's journal holds, and so the time
	// to restore its buffers. Passing it takes a checkpoint. The default is one
	// second.
	ReplayTime time.Duration
	// JournalBytes bounds the host memory of all journals in the same way. The
	// default is 64 MiB.
	JournalBytes int64
	// CheckpointBytes caps the host memory for checkpoints. A [Buffer] takes twice
	// its size, a read-only one its size, and a scratch one nothing. The default is
	// half of the machine's memory.
	CheckpointBytes int64

	// QueueRequests and QueueBytes bound the dispatches, reads and writes that are
	// queued or running, and the bytes of their slices. One that is larger than
	// QueueBytes runs alone. The defaults are 4,096 and 1 GiB.
	QueueRequests int
	QueueBytes    int64
}

// StoreConfig configures the PTX store. The store keeps each kernel's PTX on disk, so that
// later processes do not have to lower the kernel again. Any number of processes can share one root.
type StoreConfig struct {
	// Root is the store's folder. The default is VYRE_PTX_SOURCE_CACHE_DIR, else
	// vyre/ptx-source under XDG_CACHE_HOME, $HOME/.cache or %LocalAppData%. With none of
	// these, the store is in memory only and logs a warning, or Start fails if it is Strict.
	Root string
	// MemoryOnly keeps nothing on disk.
	MemoryOnly bool
	// Strict fails a compile on any error of the store. By default the error is
	// logged and counted, and the kernel is lowered again.
	Strict bool
	// MemoryBytes and DiskBytes bound the PTX that is kept in each place. The
	// defaults are 64 MiB and 256 MiB.
	MemoryBytes, DiskBytes int64
}

// ValidationConfig sizes the cache of programs that have passed on a device.
// Zero asks for the default, and a negative figure counts as 1.
type ValidationConfig struct {
	// Hashes bounds the passes that are remembered. The default is 8,192.
	Hashes int
	// VSAHashes bounds the VSA hashes that are remembered. The default is 2,048.
	VSAHashes int
	// Shards is the number of locks that they are spread over. The default is 64.
	Shards int
}
