// Package drafts holds the benchmark's first-draft kernels in Go: each is written the obvious way, and not
// optimised. Each has a twin in CUDA, in ../testdata, with the same algorithm.
package drafts

import _ "embed"

// The sources that are compiled for a device.
var (
	//go:embed profiled.go
	ProfiledSource []byte
	//go:embed held_out.go
	HeldOutSource []byte
)
