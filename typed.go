package vyre

import "github.com/vyre-runtime/vyre/internal/host"

// This file has the typed arguments of the code that "vyre-runtime generate" writes.

// Memory is an argument for a kernel's slice of E, in generated code. It is a [*Buffer] or a
// view of one, a Go slice wrapped in [Host] or [HostOut], or a [ParamOf] while recording.
type Memory[E any] interface {
	TypedArgument
	holdsElements(E)
}

// Value is an argument for a kernel's scalar of type T, in the Record methods of generated
// code. It is [Fixed] or a [ParamOf].
type Value[T any] interface {
	TypedArgument
	holdsValue(T)
}

// TypedArgument is a [Memory] or a [Value].
type TypedArgument interface{ argument() any }

// Untyped returns an argument in the form that [Pipeline.Dispatch] takes.
func Untyped(typed TypedArgument) any {
	if typed == nil {
		return nil
	}
	return typed.argument()
}

// Host passes a Go slice. It is copied to the device, and back if the kernel writes to it.
func Host[E any](s []E) Memory[E] { return typedArgument[E]{untyped: InOut(s)} }

// HostOut passes a Go slice that the kernel fills, as [Out] does.
func HostOut[E any](s []E) Memory[E] { return typedArgument[E]{untyped: Out(s)} }

// Fixed passes a scalar that is the same in every run of a sequence.
func Fixed[T any](value T) Value[T] { return typedArgument[T]{untyped: value} }

// TypedPlaceholder is both a [Memory] of T and a [Value] of T.
type TypedPlaceholder[T any] struct{ typedArgument[T] }

// ParamOf is [Param] for a scalar of type T, or for a slice or a buffer of T.
func ParamOf[T any](i int) TypedPlaceholder[T] {
	return TypedPlaceholder[T]{typedArgument[T]{untyped: Param(i)}}
}

// typedMark is embedded under this name so that it adds no exported field to [TypedPlaceholder].
type typedMark = host.Typed //nolint:unused // package host looks for its method

// typedArgument adds a type to an argument of [Pipeline.Dispatch].
type typedArgument[T any] struct {
	typedMark //nolint:unused // package host looks for its method
	untyped   any
}

func (a typedArgument[T]) argument() any { return a.untyped }
func (typedArgument[T]) holdsElements(T) {}
func (typedArgument[T]) holdsValue(T)    {}

func (b *Buffer[E]) argument() any { return b }
func (*Buffer[E]) holdsElements(E) {}
