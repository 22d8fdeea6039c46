//go:build cudatest && cgo && linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// use is an operation's access to a range of addresses. The addresses of device memory,
// of host memory and of handles never overlap.
type use struct {
	start, size uint64
	writes      bool
}

func (u use) conflictsWith(other use) bool {
	return (u.writes || other.writes) && u.start < other.start+other.size && other.start < u.start+u.size
}

func (op *operation) conflictsWith(uses ...use) bool {
	return slices.ContainsFunc(op.uses, func(u use) bool { return slices.ContainsFunc(uses, u.conflictsWith) })
}

func (op *operation) isKernel() bool { return strings.Contains(op.name, "Launch") }
func (op *operation) isCopy() bool   { return strings.HasPrefix(op.name, "cuMemcpy") }

// checkOrder compares new work with all that may still be under way when it starts.
func (c *call) checkOrder(op *operation) {
	if len(op.uses) == 0 {
		return
	}
	for _, earlier := range c.context.unconfirmed {
		switch {
		case op.after.covers(earlier):
		case earlier.conflictsWith(op.uses...):
			c.violation("nothing orders %s after %s on another stream, and they share memory", op.name, earlier.name)
		case op.isCopy() && earlier.isKernel():
			c.note("overlap " + op.name)
		case op.isKernel() && earlier.isCopy():
			c.note("overlap " + earlier.name)
		}
	}
}

// checkIdle reports a violation if work may still be using what is about to be released. cuda.h says
// only that a release may synchronize, so a caller must not rely on that.
func (c *call) checkIdle(start, size uint64) {
	for _, op := range c.context.unconfirmed {
		if op.conflictsWith(use{start: start, size: size, writes: true}) {
			c.violation("%s releases what %s may still be using", c.name, op.name)
		}
	}
}

// note adds a line to the log that is not a call.
func (d *driver) note(text string) {
	if d.log != nil {
		fmt.Fprintln(d.log, "#", text+".")
	}
}

// violation ends the process for a mistake that a real driver would accept, but that could give a wrong result.
func (d *driver) violation(format string, args ...any) {
	text := "violation: " + fmt.Sprintf(format, args...)
	d.note(text)
	fmt.Fprintln(os.Stderr, "test driver:", text)
	os.Exit(1)
}
