// Package statuschain lays out the status records that let a GPU run dependent Go
// kernels with no wait for the host between them.
//
// Each launch in a chain has a record, and the records lie one after another. A
// kernel that traps fills in its own record, and sets the skip word of every record
// after it. Each kernel tests its own skip word on entry, and does nothing if that is
// set. The host then reads all the records at once.
//
// A record that is all zeros has no followers, so it is a valid chain of one launch.
package statuschain

import (
	"encoding/binary"
	"strings"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

const (
	// SkipAt is the offset of a uint32 that is set when an earlier launch has trapped.
	SkipAt = 72
	// FollowersAt is the offset of a uint32 that counts the records after this one.
	FollowersAt = 76
	// RecordBytes is the size of a record, and the distance from one to the next.
	RecordBytes = 80
)

// ParamSuffix ends the name of a chained kernel's last parameter, which points to its record.
const ParamSuffix = "_chained_status"

// PrintingParamSuffix is ParamSuffix for a kernel that prints. Such a kernel prints nothing
// if 1 is added to the address of its record.
const PrintingParamSuffix = "_printing" + ParamSuffix

// CanBeQuiet reports whether a kernel prints, and can be told not to.
func CanBeQuiet(entry *ptx.Func) bool {
	return IsChained(entry) && strings.HasSuffix(entry.Params[len(entry.Params)-1].Name, PrintingParamSuffix)
}

// IsChained reports whether a kernel takes part in a chain.
func IsChained(entry *ptx.Func) bool {
	params := entry.Params
	return len(params) > 0 && strings.HasSuffix(params[len(params)-1].Name, ParamSuffix)
}

// Reset initialises memory as a chain of records in which no launch has trapped.
func Reset(memory []byte) {
	clear(memory)
	records := len(memory) / RecordBytes
	for i := range records {
		binary.LittleEndian.PutUint32(memory[i*RecordBytes+FollowersAt:], uint32(records-1-i))
	}
}
