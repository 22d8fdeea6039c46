package cudriver

import (
	"context"
	"unsafe"

	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
)

// staging is the pinned memory through which copies go. All of the worker's slices lie in the
// memory that it shares with its service. That memory is pinned in place, so nothing is copied
// twice. If the driver refuses to pin it, copies go through a pinned mirror of the same size.
type staging struct{ shared, mirror []byte }

// Pin implements [remote.Pinner].
func (d *device) Pin(shared []byte) {
	// If the mirror cannot be allocated either, the driver stages the copies itself, which is slower but
	// works.
	_ = d.exclusively(context.Background(), func() error {
		refusal := driverError("cuMemHostRegister", driver.RegisterHost(shared))
		if refusal == nil {
			return nil
		}
		// Some systems refuse with a code that elsewhere means a lost device. Only a
		// context that no longer synchronizes is lost.
		if driver.SynchronizeContext() != nil {
			return d.abandon(refusal)
		}
		mirror, err := driver.AllocHost(len(shared))
		if err == nil {
			d.staging = staging{shared: shared, mirror: mirror}
		}
		return driverError("cuMemHostAlloc", err)
	})
}

// mirrorOf returns the part of the mirror that corresponds to data, or nil if there is none.
func (s *staging) mirrorOf(data []byte) []byte {
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(data))) - uintptr(unsafe.Pointer(unsafe.SliceData(s.shared)))
	if offset >= uintptr(len(s.shared)) {
		return nil
	}
	return s.mirror[offset:][:len(data)]
}

func (s *staging) upload(to cuapi.Address, data []byte, on cuapi.Stream) error {
	if pinned := s.mirrorOf(data); pinned != nil {
		copy(pinned, data)
		data = pinned
	}
	return driverError("cuMemcpyHtoDAsync", driver.Upload(to, data, on))
}

// download queues a copy from the device. data is filled once the stream has finished the copy,
// and collect has been called.
func (s *staging) download(data []byte, from cuapi.Address, on cuapi.Stream) error {
	if pinned := s.mirrorOf(data); pinned != nil {
		data = pinned
	}
	return driverError("cuMemcpyDtoHAsync", driver.Download(data, from, on))
}

func (s *staging) collect(data []byte) { copy(data, s.mirrorOf(data)) }
