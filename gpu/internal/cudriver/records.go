package cudriver

import (
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
	"github.com/vyre-runtime/vyre/internal/statuschain"
)

// maxCommands is the largest number of commands that one Submit runs. Each has a status record.
const maxCommands = remotedevice.MaxCommands

// records is the device's chain of status records: see package statuschain. Command i of a batch uses
// record i.
type records struct {
	address cuapi.Address
	// host is pinned memory of the same size, into which the records are read.
	host []byte
	// clean means that no launch has written to the records on the device.
	clean bool
}

func (r *records) allocate() (err error) {
	const size = maxCommands * statuschain.RecordBytes
	if r.address, err = driver.Alloc(size); err != nil {
		return driverError("cuMemAlloc", err)
	}
	r.host, err = driver.AllocHost(size)
	return driverError("cuMemHostAlloc", err)
}

// isRecord reports whether a temporary is a status that a record can hold.
func isRecord(t *gpu.Temporary) bool {
	return t.Status && len(t.In) == 0 && t.Size <= statuschain.RecordBytes
}

func (r *records) addressOf(index int) cuapi.Address {
	return r.address + cuapi.Address(index*statuschain.RecordBytes)
}

// resetRecords clears the records on the device. That is needed when it opens, and after a trap.
func (d *device) resetRecords() error {
	r := &d.records
	statuschain.Reset(r.host)
	if err := driver.Upload(r.address, r.host, d.compute); err != nil {
		return driverError("cuMemcpyHtoDAsync", err)
	}
	err := d.synchronize(d.compute)
	r.clean = err == nil
	return err
}

// download queues one copy of the records from first up to end.
func (r *records) download(first, end int, on cuapi.Stream) error {
	to := r.host[first*statuschain.RecordBytes : end*statuschain.RecordBytes]
	return driverError("cuMemcpyDtoHAsync", driver.Download(to, r.addressOf(first), on))
}

// collect copies out what a kernel wrote to a record that has been downloaded.
func (r *records) collect(index int, to []byte) {
	written := r.host[index*statuschain.RecordBytes:][:statuschain.SkipAt]
	copied := copy(to, written)
	clear(to[copied:])
	if slices.ContainsFunc(written, func(b byte) bool { return b != 0 }) {
		r.clean = false
	}
}
