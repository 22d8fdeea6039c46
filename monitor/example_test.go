package monitor_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/monitor"
)

func Example() {
	watching, registry := monitor.New(), prometheus.NewRegistry()
	if err := watching.Register(registry); err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("/readyz", watching.Ready())
	mux.Handle("/livez", watching.Live())
	mux.Handle("/debug/vyre", watching.Page())
	askIfReady := func() {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/readyz", nil))
		fmt.Print(answer.Code, " ", answer.Body)
	}
	askIfReady()

	ctx := context.Background()
	rt, err := vyre.Start(ctx, vyre.Config{
		Devices:   []gpu.Opener{cpu.New(cpu.Options{})},
		Observers: []vyre.Observer{watching.Observer(), monitor.Spans(otel.GetTracerProvider())},
	})
	if err != nil {
		panic(err)
	}
	defer rt.Close(ctx)
	askIfReady()
	// Output:
	// 503 not ready: starting: no device has passed its probe yet
	// 200 ready: 1 of 1 devices up
}
