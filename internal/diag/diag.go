// Package diag has the error type for bad input, which is a kernel, a file, an argument
// or a setting that the caller has to change. It also gives access to the two parts that
// every error of the library has: the problem, and its fix.
package diag

import (
	"fmt"
	"strconv"
)

// Error says what is wrong with an input, where, and how to fix it.
type Error struct {
	File    string // empty when the input is not a file
	Line    int    // from 1; 0 when there is none
	Column  int    // from 1; 0 when there is none
	Message string
	Fix     string
	Err     error // the cause, if any; Message already describes it
}

// New returns an Error with no position.
func New(message, fix string) *Error {
	return &Error{Message: message, Fix: fix}
}

// At returns an Error at a line of a file.
func At(file string, line int, message, fix string) *Error {
	return &Error{File: file, Line: line, Message: message, Fix: fix}
}

func (e *Error) Error() string { return WithFix(e.Explain()) }

// Explain returns what is wrong and where, and what to do about it.
func (e *Error) Explain() (problem, fix string) {
	where := e.File
	switch {
	case e.Line > 0 && where == "":
		where = "line " + strconv.Itoa(e.Line)
	case e.Line > 0 && e.Column > 0:
		where = fmt.Sprintf("%s:%d:%d", where, e.Line, e.Column)
	case e.Line > 0:
		where = fmt.Sprintf("%s:%d", where, e.Line)
	}
	if where != "" {
		where += ": "
	}
	return where + e.Message, e.Fix
}

func (e *Error) Unwrap() error { return e.Err }
