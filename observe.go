package vyre

import (
	"context"
	"fmt"
	"slices"

	"github.com/vyre-runtime/vyre/messages"
)

// Observer is told what a runtime does. Package monitor builds metrics, spans, health
// checks and a status page on it. Any function may be nil, and each must be safe for
// concurrent use. A panic in one is logged, and harms nothing.
type Observer struct {
	// Started is called as [Start] succeeds.
	Started func(*Runtime)
	// Operation is called when an operation ends, before its caller gets the result. It is given the
	// caller's context. It must not change the operation, but may keep it.
	Operation func(context.Context, *Operation)
	// Event is called for each step of a recovery. The whole runtime waits for it, so
	// it must not block or call the runtime.
	Event func(Event)
	// Probe makes each device pass a probe before it first counts as up. Set it in an observer that
	// reports readiness. It costs a small compile and launch, so it is off by default.
	Probe bool
}

// What an [Observer] is told of each call. Package messages describes the fields.
type (
	// Operation is one dispatch, copy or compile, from its call to its answer.
	Operation = messages.Operation
	// OperationKind says what an [Operation] is. Releases may add kinds.
	OperationKind = messages.OperationKind
	// Phase is one stretch of an operation's time.
	Phase = messages.Phase
	// PhaseKind says what a [Phase] was spent on. Releases may add kinds.
	PhaseKind = messages.PhaseKind
)

// The kinds of operation. [messages.OperationKind] describes them.
const (
	OperationDispatch = messages.OperationDispatch
	OperationCompile  = messages.OperationCompile
	OperationRead     = messages.OperationRead
	OperationWrite    = messages.OperationWrite
	OperationPrefetch = messages.OperationPrefetch
)

// The kinds of phase. [messages.PhaseKind] describes each.
const (
	PhaseWait     = messages.PhaseWait
	PhaseParse    = messages.PhaseParse
	PhaseValidate = messages.PhaseValidate
	PhaseLower    = messages.PhaseLower
	PhaseCompile  = messages.PhaseCompile
	PhaseCopy     = messages.PhaseCopy
	PhaseLaunch   = messages.PhaseLaunch
	PhaseRetry    = messages.PhaseRetry
)

// operationListener returns nil if no observer wants operations, which are then not recorded.
func (r *Runtime) operationListener() func(context.Context, *Operation) {
	if !slices.ContainsFunc(r.observers, func(o Observer) bool { return o.Operation != nil }) {
		return nil
	}
	return func(ctx context.Context, operation *Operation) {
		r.notifyObservers(func(to *Observer) {
			if to.Operation != nil {
				to.Operation(ctx, operation)
			}
		})
	}
}

// notifyObservers calls a function with each observer, and survives a panic in it.
func (r *Runtime) notifyObservers(notify func(*Observer)) {
	for i := range r.observers {
		func() {
			defer func() {
				if reason := recover(); reason != nil {
					r.log.Error().Str("where", "an observer").Str("panic", fmt.Sprint(reason)).Msg("recovered from a panic")
				}
			}()
			notify(&r.observers[i])
		}()
	}
}
