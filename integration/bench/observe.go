package main

import (
	"io"
	"testing"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/monitor"
)

func init() { register("observe/dispatch", observedDispatch) }

// observedDispatch is what each observer adds to the shortest dispatch there is. The
// spans are all sampled, and exported nowhere.
func observedDispatch(s *session) {
	under := func(observers ...vyre.Observer) func() {
		empty := must(s.start(s.cpu(0), vyre.Config{Observers: observers}).CompileGo(s.ctx, dispatchKernels, "Empty"))
		return func() { check(empty.Dispatch(s.ctx, oneThread)) }
	}
	plain := under()
	for _, each := range []struct {
		name     string
		observer vyre.Observer
	}{
		{"monitor", monitor.New().Observer()},
		{"spans", monitor.Spans(sdk.NewTracerProvider())},
		{"trace", monitor.NewTrace(io.Discard).Observer()},
	} {
		observed := under(each.observer)
		times := s.race(s.typical(observed), s.typical(plain))
		s.report(row{name: each.name, unit: "us", ours: us(times[0]), peer: us(times[1]), peerName: "no observer"})
		s.report(row{name: each.name + "/allocations", unit: "allocations", ours: testing.AllocsPerRun(s.scaled(roundTrips), observed)})
	}
}
