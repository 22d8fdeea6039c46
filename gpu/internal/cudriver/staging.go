//go:build cuda && cgo && linux

package cudriver

import (
	"context"
	"unsafe"

	"gorgonia.org/cu"
)

// staging is the pinned memory through which copies go. The worker's slices all
// lie in the memory that it shares with its service, and that is pinned where it
// is, so nothing is copied twice. If the driver refuses, a pinned mirror stands in.
type staging struct{ shared, mirror []byte }

func (d *device) Pin(shared []byte) {
	// With neither, the driver stages the copies itself: slowly, but rightly.
	_ = d.exclusively(context.Background(), func() (err error) {
		if err = failed("cuMemHostRegister", registerHost(shared)); err == nil || d.kills(err) {
			return err
		}
		mirror, err := allocateHost(len(shared))
		if err == nil {
			d.staging = staging{shared, mirror}
		}
		return failed("cuMemHostAlloc", err)
	})
}

// standIn returns the part of the mirror that stands for data, or nil.
func (s *staging) standIn(data []byte) []byte {
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(data))) - uintptr(unsafe.Pointer(unsafe.SliceData(s.shared)))
	if offset >= uintptr(len(s.shared)) {
		return nil
	}
	return s.mirror[offset:][:len(data)]
}

func (s *staging) upload(to cu.DevicePtr, data []byte, on cu.Stream) error {
	if pinned := s.standIn(data); pinned != nil {
		copy(pinned, data)
		data = pinned
	}
	return failed("cuMemcpyHtoDAsync", cu.MemcpyHtoDAsync(to, unsafe.Pointer(&data[0]), int64(len(data)), on))
}

// download fills data once its stream has got there and collect has been called.
func (s *staging) download(data []byte, from cu.DevicePtr, on cu.Stream) error {
	if pinned := s.standIn(data); pinned != nil {
		data = pinned
	}
	return failed("cuMemcpyDtoHAsync", cu.MemcpyDtoHAsync(unsafe.Pointer(&data[0]), from, int64(len(data)), on))
}

func (s *staging) collect(data []byte) { copy(data, s.standIn(data)) }
