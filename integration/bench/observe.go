package main

import (
	"io"
	"testing"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/monitor"
)

func init() { register("observe/dispatch", observedDispatch) }

// observedDispatch measures what each observer adds to an empty dispatch. The spans are all sampled,
// and none is exported.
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
		times := s.bestTimes(s.medianRoundTrip(observed), s.medianRoundTrip(plain))
		s.report(row{name: each.name, unit: "us", ours: us(times[0]), peer: us(times[1]), peerName: "no observer"})
		s.report(row{name: each.name + "/allocations", unit: "allocations", ours: testing.AllocsPerRun(s.scaled(roundTrips), observed)})
	}
}
