//go:build cudatest && cgo && linux

package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// migParent is the GPU that every MIG instance is a part of.
const migParent = 'm'

func isInstance(gpu byte) bool { return unicode.IsUpper(rune(gpu)) }

func uuidOf(gpu byte) [16]byte { return [16]byte{0: gpu} }

func nameOf(gpu byte) string {
	prefix := "GPU"
	if isInstance(gpu) {
		prefix = "MIG"
	}
	return fmt.Sprintf("%s-%02x000000-0000-0000-0000-000000000000", prefix, gpu)
}

// visible applies CUDA_VISIBLE_DEVICES as NVIDIA documents it: indices, UUIDs and
// their unique beginnings, up to the first entry that is none of them; and of MIG
// instances, only the first.
func visible(gpus, list string, listed bool) string {
	if listed {
		all := gpus
		gpus = ""
		for entry := range strings.SplitSeq(list, ",") {
			gpu := resolve(all, entry)
			if len(gpu) != 1 {
				break
			}
			gpus += gpu
		}
	}
	for i := range len(gpus) {
		if isInstance(gpus[i]) {
			return gpus[i : i+1]
		}
	}
	return gpus
}

func resolve(gpus, entry string) (matches string) {
	index, err := strconv.Atoi(entry)
	for i := range len(gpus) {
		matchesIndex := err == nil && i == index
		matchesUUID := len(entry) > len("GPU-") && strings.HasPrefix(nameOf(gpus[i]), entry)
		if matchesIndex || matchesUUID {
			matches += gpus[i : i+1]
		}
	}
	return matches
}
