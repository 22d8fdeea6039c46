// Package nocgo binds the CUDA driver through purego, so that a program built with no
// cgo and no toolkit can drive a GPU. It exists for Linux on x86-64 and 64-bit Arm.
//
// Importing it makes a program dynamically linked, to libc. So only the packages of a worker may import it.
package nocgo
