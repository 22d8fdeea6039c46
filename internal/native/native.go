// Package native marks this module's own devices, which support more kinds of launch than a user's
// device has to.
//
// A device is marked by embedding [Views] or [Sequences]. Their methods belong to no
// public interface, so a wrapper that embeds gpu.Device or gpu.Batcher is not marked.
package native

// Views marks a device that honours the Offset, Size and Field of a gpu.Arg.
type Views struct{}

func (Views) takesViews() {}

// Sequences marks a device that also loads and launches a gpu.Sequence.
type Sequences struct{ Views }

func (Sequences) takesSequences() {}

// TakesViews reports whether a device embeds [Views] or [Sequences].
func TakesViews(device any) bool {
	_, marked := device.(interface{ takesViews() })
	return marked
}

// TakesSequences reports whether a device embeds [Sequences].
func TakesSequences(device any) bool {
	_, marked := device.(interface{ takesSequences() })
	return marked
}
