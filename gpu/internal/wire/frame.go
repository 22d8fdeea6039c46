package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

const lengthBytes = 4

// Frames reads and builds frames. Each frame is valid until the next, which reuses its memory.
type Frames struct {
	codec  codec.Codec
	memory []byte
}

// Begin returns the start of a frame, to which its content is appended.
func (f *Frames) Begin() []byte { return slices.Grow(f.memory[:0], 128)[:lengthBytes] }

// End completes a frame from [Frames.Begin] by filling in its length. It fails if the content is over limit.
func (f *Frames) End(frame []byte, limit int) ([]byte, error) {
	size := len(frame) - lengthBytes
	if size > limit {
		return nil, fmt.Errorf("a message to or from a worker holds at most %d bytes", limit)
	}
	binary.LittleEndian.PutUint32(frame, uint32(size))
	f.memory = frame
	return frame, nil
}

// Encode returns a message as it is sent, or an error if it exceeds a limit.
func (f *Frames) Encode(message func(*codec.Codec), limit int) ([]byte, error) {
	frame, err := f.codec.Append(f.Begin(), message)
	if err != nil {
		return nil, err
	}
	return f.End(frame, limit)
}

// Read returns the content of the next frame.
func (f *Frames) Read(from io.Reader, limit int) ([]byte, error) {
	f.memory = f.Begin()
	if _, err := io.ReadFull(from, f.memory); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(f.memory)
	if int64(size) > int64(limit) {
		return nil, ErrMalformed
	}
	f.memory = slices.Grow(f.memory[:0], int(size))[:size]
	_, err := io.ReadFull(from, f.memory)
	return f.memory, err
}

// Decode reads the next frame as a message.
func (f *Frames) Decode(from io.Reader, message func(*codec.Codec), limit int) error {
	content, err := f.Read(from, limit)
	if err != nil {
		return err
	}
	return f.codec.Decode(content, message)
}
