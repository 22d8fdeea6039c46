package remotedevice

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu"
)

// Table holds the progress of a batch on the device's side. A worker keeps it in shared memory,
// where it tells which kernels were running even after the worker has died.
type Table [MaxCommands]Entry

// EntryBytes is the size of an [Entry].
const EntryBytes = 32

// This fails to compile if an Entry is larger than EntryBytes.
var _ [EntryBytes - unsafe.Sizeof(Entry{})]byte

// Entry is one command's part of a [Table].
type Entry struct {
	// stage is stored after the times and loaded before them, so a reader that sees Done sees the times.
	stage                atomic.Uint32
	kernelTime, copyTime time.Duration
	_                    [EntryBytes - 24]byte
}

// Reset marks the entry's command as not begun.
func (e *Entry) Reset() { e.stage.Store(uint32(gpu.Waiting)) }

// progress reads the entry. Callers read a table from its last command to its first, so that a command
// never appears done while an earlier one that it waited for appears unfinished.
func (e *Entry) progress(index int) Progress {
	p := Progress{Index: index, Stage: gpu.Stage(min(e.stage.Load(), uint32(gpu.Done)))}
	if p.Stage == gpu.Done {
		p.KernelTime, p.CopyTime = e.kernelTime, e.copyTime
	}
	return p
}
