// Package codec turns messages into bytes and back. To "code" a field means to encode or decode it,
// depending on the direction of the [Codec]. So one function describes a message in both directions, and
// the two cannot disagree.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrMalformed means that the peer does not speak this protocol.
var ErrMalformed = errors.New("malformed message")

// MaxElements bounds the total length of one message's lists. The size of a message is not
// enough of a bound, since a decoded element can take far more memory than its encoding.
const MaxElements = 1 << 21

// Codec encodes fields into a message, or decodes them from it. Encoding never writes to a field.
type Codec struct {
	decoding bool
	data     []byte
	failed   bool
	elements int
}

// Append adds a message to the end of to.
func (c *Codec) Append(to []byte, message func(*Codec)) ([]byte, error) {
	*c = Codec{data: to}
	message(c)
	if c.failed {
		return nil, fmt.Errorf("a message to or from a device exceeds a limit, such as that of %d steps and arguments", MaxElements)
	}
	return c.data, nil
}

// Decode reads a message that fills all of data. The decoded byte slices point into data.
func (c *Codec) Decode(data []byte, message func(*Codec)) error {
	*c = Codec{decoding: true, data: data}
	message(c)
	if c.failed || len(c.data) > 0 {
		return ErrMalformed
	}
	return nil
}

// Decoding reports whether the codec is decoding rather than encoding.
func (c *Codec) Decoding() bool { return c.decoding }

// Elements returns the total length of the lists that have been coded so far.
func (c *Codec) Elements() int { return c.elements }

// Require marks the message as invalid unless ok is true. It reports whether the message is still valid.
func (c *Codec) Require(ok bool) bool {
	c.failed = c.failed || !ok
	return !c.failed
}

// Number codes an integer.
func Number[T ~int | ~int64 | ~uint8 | ~uint64](c *Codec, field *T) {
	if !c.decoding {
		c.data = binary.AppendUvarint(c.data, uint64(*field))
		return
	}
	value, size := binary.Uvarint(c.data)
	if c.Require(size > 0 && uint64(T(value)) == value) {
		*field, c.data = T(value), c.data[size:]
	}
}

// Flag codes a bool.
func (c *Codec) Flag(field *bool) {
	var bit uint8
	if *field {
		bit = 1
	}
	Number(c, &bit)
	if c.decoding {
		*field = bit != 0
	}
}

// Bytes codes a slice. Decoding an empty one leaves the field as it was.
func (c *Codec) Bytes(field *[]byte) { codeWithLength(c, field) }

// Text codes strings. Decoding an empty one leaves the field as it was.
func (c *Codec) Text(fields ...*string) {
	for _, field := range fields {
		codeWithLength(c, field)
	}
}

// codeWithLength codes a string or a byte slice, preceded by its length.
func codeWithLength[T string | []byte](c *Codec, field *T) {
	size := len(*field)
	Number(c, &size)
	if !c.decoding {
		c.data = append(c.data, *field...)
		return
	}
	if c.Require(size >= 0 && size <= len(c.data)) && size > 0 {
		*field, c.data = T(c.data[:size:size]), c.data[size:]
	}
}

// List codes a slice. Decoding reuses its memory, and starts each element from zero.
func List[T any](c *Codec, field *[]T, element func(*Codec, *T)) {
	length := len(*field)
	Number(c, &length)
	if c.decoding {
		*field = (*field)[:0]
	}
	if !c.Require(length >= 0 && length <= MaxElements-c.elements) {
		return
	}
	c.elements += length
	for i := 0; i < length && !c.failed; i++ {
		if c.decoding {
			// The slice grows one element at a time, so that a false length reserves no memory.
			var zero T
			*field = append(*field, zero)
		}
		element(c, &(*field)[i])
	}
}

// Optional codes a pointer that may be nil.
func Optional[T any](c *Codec, field **T, value func(*Codec, *T)) {
	present := *field != nil
	c.Flag(&present)
	if !present {
		return
	}
	if c.decoding {
		*field = new(T)
	}
	value(c, *field)
}
