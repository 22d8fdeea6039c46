package device

import (
	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
)

// zeros is the source of the pieces that have no bytes.
var zeros [1 << 20]byte

// upload brings the device's copy of a buffer up to date.
func (a *Actor) upload(t *task, upload *protocol.Upload) (ok bool, err error) {
	memory := a.resident[upload.Buffer]
	if upload.IsNew {
		if !a.allocate(t, upload.Size) {
			return false, nil
		}
		memory = a.uploading
	}
	for _, piece := range upload.Pieces {
		for done := int64(0); done < piece.Size; {
			data := piece.Bytes
			if data == nil {
				data = zeros[:min(piece.Size-done, int64(len(zeros)))]
			}
			a.addCopy(t, gpu.OpWrite, memory, piece.Offset+done, data).changesBuffers = false
			done += int64(len(data))
			if len(a.batch) < longestBatch {
				continue
			}
			if ok, err := a.submit(); !ok {
				return false, err
			}
		}
	}
	if ok, err := a.submit(); !ok {
		return false, err
	}
	a.resident[upload.Buffer] = memory
	a.uploading = 0
	t.result.Uploaded++
	return true, nil
}

// allocate allocates device memory, and stores it in a.uploading. It adds an empty command to stand
// for the call, so that the watchdog times the call and its error reaches the task.
func (a *Actor) allocate(t *task, size int64) bool {
	c := a.addCopy(t, gpu.OpWrite, 0, 0, nil)
	c.bytes = size
	c.changesBuffers = false
	memory, err := a.device.Alloc(a.watchdog.begin(a.batch), size)
	a.interruption = a.watchdog.end()
	if err != nil {
		c.Err = err
		return false
	}
	a.clearBatch()
	a.uploading = memory
	return true
}
