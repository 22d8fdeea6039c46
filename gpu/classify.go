package gpu

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// Classify says what kind of failure a device's error is.
//
// If err is an [Error] with a class other than [Other], that class is returned. Otherwise the error's text
// is searched for the error names, messages and numbers of CUDA, NVML, Xid reports, Vulkan, Direct3D and
// Metal, and for extraLostMarkers, which match as substrings. ASCII case is ignored.
//
// Text that a user may have written is never searched: an Error's Detail, Fix
// and cause, a path, an error about bad input, and whatever wraps one of
// these. A nil error and a context's error are Other.
func Classify(err error, extraLostMarkers ...string) Class {
	e := examine(err)
	if e.class != Other {
		return e.class
	}
	return classifyText(e.text, extraLostMarkers)
}

// IsStale reports whether err says only that a pipeline is no longer valid.
// Such an error is of class [Lost], but loading the pipeline again repairs it
// without a restart.
func IsStale(err error) bool {
	e := examine(err)
	if e.spoiled || (e.class != Other && e.class != Lost) {
		return false
	}
	lower := lowerASCII(e.text)
	return containsAny(lower, staleMarker) && !containsAny(lower, lostMarkers...)
}

// Spoils reports whether err leaves its device unusable, so that the device has to be opened again. That is
// so if the error is marked [Error.Spoiled], or is of class [Lost] for a reason other than a stale
// pipeline. extraLostMarkers are as in [Classify].
func Spoils(err error, extraLostMarkers ...string) bool {
	if err == nil {
		return false
	}
	if typed, ok := errors.AsType[*Error](err); ok && typed != nil && typed.Spoiled {
		return true
	}
	return Classify(err, extraLostMarkers...) == Lost && !IsStale(err)
}

// evidence is what [Classify] collects from a chain of errors. It leaves out text that a user may have
// written.
type evidence struct {
	class   Class
	spoiled bool
	text    string // the searchable text, with one line for each error in the chain
}

func examine(err error) evidence {
	var e evidence
	e.add(err)
	return e
}

func (e *evidence) add(err error) {
	switch err := err.(type) { //nolint:errorlint // this is the walk that errors.As would make
	case nil, *diag.Error:
	case *Error:
		e.addTyped(err)
	case *fs.PathError:
		e.add(err.Err)
	default:
		if !mayQuoteUser(err) {
			e.addText(err.Error())
		}
		for _, cause := range diag.Causes(err) {
			e.add(cause)
		}
	}
}

// addTyped adds an *Error, but not its cause. The cause may come from a cancelled context, and a caller is
// free to cancel a context with the error of some other dispatch.
func (e *evidence) addTyped(err *Error) {
	if err == nil {
		return
	}
	if e.class == Other {
		e.class = err.Class
	}
	e.spoiled = e.spoiled || err.Spoiled
	e.addText(err.Message)
	if errors.Is(err.Err, ErrStalePipeline) && !isContextError(err.Err) {
		e.addText(staleMarker)
	}
}

func (e *evidence) addText(text string) { e.text += text + "\n" }

// mayQuoteUser reports whether an error's text may include words that a user wrote.
func mayQuoteUser(err error) bool {
	switch err.(type) { //nolint:errorlint // the causes are walked below
	case *Error, *diag.Error, *fs.PathError:
		return true
	}
	return isContextError(err) || slices.ContainsFunc(diag.Causes(err), mayQuoteUser)
}

func isContextError(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
