package remotedevice

import (
	"bytes"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

const (
	// historySlots is how many pipelines have their last arguments remembered.
	historySlots = 127
	// bytesPerArg is the most memory that an argument takes apart from its value, encoded or decoded.
	bytesPerArg = 80
)

func argBytes(c *gpu.Command) int {
	total := bytesPerArg * (len(c.Launch.Args) + len(c.Temporaries))
	for i := range c.Launch.Args {
		total += len(c.Launch.Args[i].Value)
	}
	return total
}

// argHistory lets a launch send only the arguments that differ from the previous launch of its
// pipeline. A sequence may have hundreds of arguments, of which a run changes a few.
//
// The client and the server each keep a history, and update it in the same way with each batch.
// If two pipelines share a slot, more arguments are sent, but the result is the same.
type argHistory struct {
	slots [historySlots][]gpu.Arg
	// values holds the argument values of the batch that is being decoded, and budget is
	// how much of Limits.ArgBytes that batch has left.
	values []byte
	budget int
}

func (h *argHistory) begin(reset bool, budget int) {
	if reset {
		clear(h.slots[:])
	}
	h.values = h.values[:0]
	h.budget = budget
}

// code codes the number of arguments. Each changed argument follows, preceded by its index
// plus 1. A zero ends the list.
func (h *argHistory) code(c *codec.Codec, l *gpu.Launch) {
	count := len(l.Args)
	codec.Number(c, &count)
	fitsBudget := count >= 0 && count <= h.budget/bytesPerArg
	if !c.Require(fitsBudget || !c.Decoding()) {
		return
	}
	slot := &h.slots[l.Pipeline%historySlots]
	if len(*slot) != count {
		*slot = make([]gpu.Arg, count)
	}
	if c.Decoding() {
		h.decode(c, *slot, l)
		return
	}
	for i := range l.Args {
		arg, last := &l.Args[i], &(*slot)[i]
		if !sameArg(arg, last) {
			position := i + 1
			codec.Number(c, &position)
			codeArg(c, arg)
			remember(last, arg)
		}
	}
	codec.Number(c, new(int)) // the zero that ends the list
}

func (h *argHistory) decode(c *codec.Codec, last []gpu.Arg, l *gpu.Launch) {
	for {
		var position int
		codec.Number(c, &position)
		if position == 0 || !c.Require(position > 0 && position <= len(last)) {
			break
		}
		var arg gpu.Arg
		codeArg(c, &arg)
		remember(&last[position-1], &arg)
	}
	l.Args = append(l.Args[:0], last...)
	for i := range l.Args {
		// The value is copied, since a later launch of this batch may change the remembered one.
		arg := &l.Args[i]
		h.budget -= bytesPerArg + len(arg.Value)
		if !c.Require(h.budget >= 0) {
			clear(last)
			return
		}
		if len(arg.Value) == 0 {
			arg.Value = nil
			continue
		}
		start := len(h.values)
		h.values = append(h.values, arg.Value...)
		arg.Value = slices.Clip(h.values[start:])
	}
}

func sameArg(a, b *gpu.Arg) bool {
	return a.Memory == b.Memory && a.Offset == b.Offset && a.Size == b.Size &&
		a.ReadOnly == b.ReadOnly && a.Temporary == b.Temporary &&
		bytes.Equal(a.Value, b.Value) && sameField(a.Field, b.Field)
}

func sameField(a, b *gpu.Field) bool { return a == b || a != nil && b != nil && *a == *b }

// remember copies arg into last. It reuses last's memory only for a value of the same length,
// so that the history is never larger than the launches that it holds.
func remember(last, arg *gpu.Arg) {
	value, field := last.Value, last.Field
	if len(value) != len(arg.Value) {
		value = make([]byte, len(arg.Value))
	}
	copy(value, arg.Value)
	if !sameField(field, arg.Field) {
		field = nil
		if arg.Field != nil {
			field = new(*arg.Field)
		}
	}
	*last = *arg
	last.Value, last.Field = value, field
}
