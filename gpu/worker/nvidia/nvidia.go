// Package nvidia lets a program that calls worker.Serve host NVIDIA GPUs, with no cgo and
// no CUDA toolkit. Import it for that effect alone:
//
//	import _ "github.com/vyre-runtime/vyre/gpu/worker/nvidia"
//
// The vyre-runtime program already imports it, so a service whose worker is vyre-runtime need not.
//
// On Linux it links the program dynamically, to libc. The build tag "nocuda" turns it off,
// and keeps the program static. Under the tag "cuda", gorgonia.org/cu takes its place.
package nvidia
