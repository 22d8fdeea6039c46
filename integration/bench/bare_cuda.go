//go:build cuda && cgo && linux

package main

// #cgo CFLAGS: -I/usr/local/cuda/include -I/opt/cuda/include
// #cgo LDFLAGS: -ldl
// #include <stddef.h>
// long long bare_launches(const char *ptx, int launches, int rounds);
// long long bare_graph(const char *ptx, int steps, int runs, int rounds);
// void bare_copies(size_t bytes, int rounds, long long *up, long long *down);
import "C"

import (
	"fmt"
	"strconv"
)

func init() {
	childRoles[bareLaunches] = func(args []string) {
		fmt.Println(C.bare_launches(C.CString(gpuPTX), C.int(must(strconv.Atoi(args[0]))), gpuRounds))
	}
	childRoles[bareGraph] = func(args []string) {
		fmt.Println(C.bare_graph(C.CString(gpuPTX), graphSteps, C.int(must(strconv.Atoi(args[0]))), gpuRounds))
	}
	childRoles[bareCopies] = func(args []string) {
		var up, down C.longlong
		C.bare_copies(C.size_t(must(strconv.Atoi(args[0]))), gpuRounds, &up, &down)
		fmt.Println(up, down)
	}
}
