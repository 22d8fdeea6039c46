//go:build linux || darwin

#include "textflag.h"

// func call(code unsafe.Pointer, frame *codegen.Header)
//
// Generated code overwrites R14 and X15. That is allowed here: Go restores
// both after any assembly function.
TEXT ·call(SB), NOSPLIT, $8-16
	MOVQ code+0(FP), AX
	MOVQ frame+8(FP), R15
	CALL AX
	RET
