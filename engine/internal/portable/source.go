// Package portable holds the math functions of kernels, for float32 and float64.
//
// It is written in the subset of Go that kernels use, and is compiled twice: by
// the Go compiler for package kernel, and from [Source] for a device. It needs
// only correctly rounded operations, so every device gives the same bits. Each
// exported function has the special cases of its namesake in package math.
//
// Every call is inlined, so to keep kernels small each function calls a large helper at most once.
package portable

import "embed"

// Source holds the functions.
//
//go:embed primitive.go coefficients.go float.go exp.go trig.go
var Source embed.FS
