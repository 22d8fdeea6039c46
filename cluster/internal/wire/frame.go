package wire

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// TypeName is the name of [Envelope] in Proto.Actor's batches.
const TypeName = "vyre.cluster.Envelope"

// The protobuf field numbers on the path from a RemoteMessage to an envelope: see Proto.Actor's
// remote.proto.
const (
	batchField     = 1 // of RemoteMessage
	typeNamesField = 1 // of MessageBatch
	envelopesField = 3 // of MessageBatch
	dataField      = 2 // of MessageEnvelope
	versionField   = 1 // of Envelope
	payloadField   = 15
)

// Frame is a RemoteMessage of Proto.Actor that holds one envelope, in pooled memory.
//
// It is encoded and decoded by hand, in place. The generated code would copy a payload
// twice, and while a large buffer is being sent that garbage would double the heap.
type Frame struct{ buffer mem.Buffer }

// Encode stamps an envelope with the version, and frames it with the pieces of its payload.
func Encode(e *Envelope, payload ...[]byte) (*Frame, error) {
	e.Version = Version
	bodyBytes, payloadBytes := proto.Size(e), 0
	for _, piece := range payload {
		payloadBytes += len(piece)
	}
	if bodyBytes > MaxBodyBytes || payloadBytes > MaxSpan {
		return nil, fmt.Errorf("a message of %d bytes with a payload of %d exceeds the limits of %d and %d", bodyBytes, payloadBytes, MaxBodyBytes, MaxSpan)
	}
	dataBytes := bodyBytes + fieldSize(payloadBytes)
	batchBytes := fieldSize(len(TypeName)) + fieldSize(fieldSize(dataBytes))

	pool := mem.DefaultBufferPool()
	var memory *[]byte
	if size := fieldSize(batchBytes); mem.IsBelowBufferPoolingThreshold(size) {
		memory = new(make([]byte, size))
	} else {
		memory = pool.Get(size)
	}
	b := beginField((*memory)[:0], batchField, batchBytes)
	b = beginField(b, typeNamesField, len(TypeName))
	b = append(b, TypeName...)
	b = beginField(b, envelopesField, fieldSize(dataBytes))
	b = beginField(b, dataField, dataBytes)
	b, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(b, e)
	if err != nil {
		return nil, err
	}
	b = beginField(b, payloadField, payloadBytes)
	for _, piece := range payload {
		b = append(b, piece...)
	}
	*memory = b
	return &Frame{mem.NewBuffer(memory, pool)}, nil
}

// fieldSize returns the encoded size of a bytes field whose number is below 16.
func fieldSize(length int) int { return 1 + protowire.SizeBytes(length) }

func beginField(b []byte, number protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.BytesType), uint64(length))
}

// Free returns a received frame's memory to the pool. Slices that point into it become invalid.
func (f *Frame) Free() {
	if f.buffer != nil {
		f.buffer.Free()
		f.buffer = nil
	}
}

var errMalformed = errors.New("the message is not one " + TypeName + " in a batch of Proto.Actor")

// Data returns the encoded envelope. It fails unless the frame holds exactly one envelope, of this
// version and within the limits. The targets, senders and headers that the frame names are ignored.
func (f *Frame) Data() ([]byte, error) {
	data, _, _, err := f.split()
	return data, err
}

// Decode reads the envelope, whose payload points into the frame.
func (f *Frame) Decode(e *Envelope) error {
	data, start, end, err := f.split()
	if err != nil {
		return err
	}
	if err := proto.Unmarshal(data[:start], e); err != nil {
		return err
	}
	if start == end {
		return nil
	}
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(data[end:], e); err != nil {
		return err
	}
	e.Payload, _ = protowire.ConsumeBytes(data[start+1 : end])
	return nil
}

// split returns the encoded envelope, and where its payload field starts and ends.
func (f *Frame) split() (data []byte, start, end int, err error) {
	batch := onlyField(f.buffer.ReadOnlyData(), batchField)
	if string(onlyField(batch, typeNamesField)) != TypeName {
		return nil, 0, 0, errMalformed
	}
	data = onlyField(onlyField(batch, envelopesField), dataField)
	start, end = len(data), len(data)
	var version uint64
	for at := 0; at < len(data); {
		number, kind, n := protowire.ConsumeField(data[at:])
		switch {
		case n < 0:
			return nil, 0, 0, errMalformed
		case data[at] == byte(protowire.EncodeTag(payloadField, protowire.BytesType)):
			start, end = at, at+n
		case number == versionField && kind == protowire.VarintType:
			version, _ = protowire.ConsumeVarint(data[at+1:])
		}
		at += n
	}
	switch {
	case len(data) == 0:
		return nil, 0, 0, errMalformed
	case version != Version:
		return nil, 0, 0, fmt.Errorf("a message has version %d of the protocol, and its receiver speaks version %d", version, Version)
	case len(data)-(end-start) > MaxBodyBytes:
		return nil, 0, 0, fmt.Errorf("a message has more than %d bytes beside its payload", MaxBodyBytes)
	}
	return data, start, end, nil
}

// onlyField returns the value of a bytes field, or nil unless the message has that field exactly once.
func onlyField(message []byte, want protowire.Number) (value []byte) {
	found := 0
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeField(message)
		if n < 0 {
			return nil
		}
		if number == want && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(message)
			value, _ = protowire.ConsumeBytes(message[tag:])
			found++
		}
		message = message[n:]
	}
	if found != 1 {
		return nil
	}
	return value
}

// Method is the name of the gRPC streaming method of Proto.Actor's remote.
const Method = "/remote.Remoting/Receive"

// Codec lets gRPC send and receive a *[Frame]. Once a frame is sent, gRPC owns its memory.
type Codec struct{}

// Name returns the name of the encoding, which is protobuf.
func (Codec) Name() string { return "proto" }

// Marshal hands a frame's memory to gRPC.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	if f, ok := v.(*Frame); ok {
		return mem.BufferSlice{f.buffer}, nil
	}
	return nil, errMalformed
}

// Unmarshal fills a frame, and frees what it held before.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	f, ok := v.(*Frame)
	if !ok {
		return errMalformed
	}
	f.Free()
	f.buffer = data.MaterializeToBuffer(mem.DefaultBufferPool())
	return nil
}
