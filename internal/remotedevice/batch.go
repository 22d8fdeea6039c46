package remotedevice

import (
	"iter"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// MaxCommands is the largest number of commands in one batch.
const MaxCommands = 256

// Parts yields the data of a command, in the order in which it is sent. A copy has one part, and
// a launch has one for each temporary. in goes to the device, and out receives what comes back.
// Either may be empty.
func Parts(c *gpu.Command) iter.Seq2[[]byte, []byte] {
	return func(yield func(in, out []byte) bool) {
		switch c.Op {
		case gpu.OpWrite:
			yield(c.Data, nil)
		case gpu.OpRead:
			yield(nil, c.Data)
		default:
			for i := range c.Temporaries {
				if !yield(c.Temporaries[i].In, c.Temporaries[i].Out) {
					return
				}
			}
		}
	}
}

// PartSpan returns the bytes that one part needs if its input and output share memory, rounded up to whole
// cache lines.
func PartSpan(inBytes, outBytes int) int {
	const cacheLine = 64
	return (max(inBytes, outBytes) + cacheLine - 1) &^ (cacheLine - 1)
}

// Span returns the bytes that all the parts of a command need.
func Span(c *gpu.Command) (bytes int) {
	for in, out := range Parts(c) {
		bytes += PartSpan(len(in), len(out))
	}
	return bytes
}

// PartAllocator provides the memory of a part that is being decoded, with the input already in it.
// It returns false if the transport does not have that many bytes.
type PartAllocator func(inBytes, outBytes int) (in, out []byte, ok bool)

// batch is the message that describes a list of commands, without their data. The client and
// the server each reuse one.
type batch struct {
	codec       codec.Codec
	commands    []*gpu.Command
	memoryLimit int64
	// resetHistory makes both sides clear their argument history before this batch.
	resetHistory bool
	history      argHistory

	// allocate and argBytes are used only in decoding. Decoding also needs commands to have a capacity of
	// MaxCommands, with no nil element.
	allocate PartAllocator
	argBytes int
}

func (b *batch) code(c *codec.Codec) {
	codec.Number(c, &b.memoryLimit)
	c.Flag(&b.resetHistory)
	b.history.begin(b.resetHistory, b.argBytes)
	count := len(b.commands)
	codec.Number(c, &count)
	if !c.Require(count >= 1 && count <= MaxCommands) {
		return
	}
	b.commands = b.commands[:count]
	for _, command := range b.commands {
		if c.Decoding() {
			// The command is cleared, but its slices keep their memory.
			*command = gpu.Command{Launch: gpu.Launch{Args: command.Launch.Args[:0]}, Temporaries: command.Temporaries[:0]}
		}
		b.codeCommand(c, command)
	}
}

func (b *batch) codeCommand(c *codec.Codec, command *gpu.Command) {
	codec.Number(c, &command.Op)
	codec.Number(c, &command.Stream)
	c.Flag(&command.Timed)
	c.Flag(&command.JoinsNext)
	if command.Op == gpu.OpLaunch {
		codeLaunchHeader(c, &command.Launch)
		b.history.code(c, &command.Launch)
		codec.List(c, &command.Temporaries, func(c *codec.Codec, t *gpu.Temporary) {
			b.codeTemporary(c, t, len(command.Launch.Args))
		})
		c.Require(len(command.Temporaries) <= len(command.Launch.Args))
		return
	}
	codec.Number(c, &command.Memory)
	codec.Number(c, &command.Offset)
	var none []byte
	switch command.Op {
	case gpu.OpWrite:
		b.codePart(c, &command.Data, &none)
	case gpu.OpRead:
		b.codePart(c, &none, &command.Data)
	default:
		c.Require(false)
	}
	c.Require(len(none) == 0)
}

func (b *batch) codeTemporary(c *codec.Codec, t *gpu.Temporary, args int) {
	codec.Number(c, &t.Arg)
	codec.Number(c, &t.Size)
	c.Flag(&t.Status)
	b.codePart(c, &t.In, &t.Out)
	c.Require(t.Arg >= 0 && t.Arg < args && int64(max(len(t.In), len(t.Out))) <= t.Size)
}

func (b *batch) codePart(c *codec.Codec, in, out *[]byte) {
	inBytes, outBytes := len(*in), len(*out)
	codec.Number(c, &inBytes)
	codec.Number(c, &outBytes)
	if c.Decoding() && c.Require(inBytes >= 0 && outBytes >= 0) {
		var ok bool
		*in, *out, ok = b.allocate(inBytes, outBytes)
		c.Require(ok)
	}
}
