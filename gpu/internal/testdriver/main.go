//go:build cudatest && cgo && linux

package main

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// request and reply are the messages of libcuda/connection.c.
type (
	request struct {
		name    [48]byte
		current handle
		args    [maxArgs]uint64
	}
	reply struct {
		result  uint64
		current handle
	}
)

const (
	maxArgs = 10
	// callAgain is the result of a call that is being held.
	callAgain result = math.MaxUint32
)

func main() {
	go exitWithTheWorker()
	d := newDriver(os.NewFile(3, "the worker's memory"))
	for {
		var r request
		if _, err := os.Stdin.Read(bytesOf(&r)); err != nil {
			return
		}
		c := &call{driver: d, name: unix.ByteSliceToString(r.name[:]), current: r.current, args: r.args}
		code := c.dispatch(c.name)
		if _, err := os.Stdin.Write(bytesOf(&reply{uint64(code), c.current})); err != nil {
			return
		}
	}
}

// exitWithTheWorker exits this process when the worker is killed, even if a kernel is still running.
func exitWithTheWorker() {
	socket := []unix.PollFd{{Fd: 0, Events: unix.POLLRDHUP}}
	for socket[0].Revents == 0 {
		_, _ = unix.Poll(socket, -1) // a signal may interrupt it
	}
	os.Exit(0)
}

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// arg returns the argument at an index, which has the C type that T stands for.
func arg[T ~uint8 | ~int32 | ~uint32 | ~uint64 | ~uintptr](c *call, index int) T {
	return T(c.args[index])
}

// put stores a result through the pointer that is the argument at an index.
func put[T any](c *call, index int, value T) { c.write(c.args[index], bytesOf(&value)) }

// read copies from the worker's memory.
func (d *driver) read(address uint64, size int) []byte {
	data := make([]byte, size)
	_, err := d.worker.ReadAt(data, int64(address))
	d.checkAccess(err)
	return data
}

func (d *driver) write(address uint64, data []byte) {
	_, err := d.worker.WriteAt(data, int64(address))
	d.checkAccess(err)
}

// checkAccess handles an error from accessing the worker's memory. If the worker has ended, its memory is
// empty, so a read gives EOF and a write an unexpected EOF. Any other error means a bad pointer.
func (d *driver) checkAccess(err error) {
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		d.violation("a call was given a bad pointer: %v", err)
	}
	if err != nil {
		os.Exit(0)
	}
}

// readString reads no further than the page that holds the final NUL.
func (d *driver) readString(address uint64) string {
	const page = 4096
	var text []byte
	for {
		piece := d.read(address, int(page-address%page))
		before, _, ends := bytes.Cut(piece, []byte{0})
		text = append(text, before...)
		if ends {
			return string(text)
		}
		address += uint64(len(piece))
	}
}

func (d *driver) putString(address uint64, room int, text string) {
	if address != 0 && room > 0 {
		d.write(address, append([]byte(text[:min(len(text), room-1)]), 0))
	}
}
