package main

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/vyre-runtime/vyre/cluster"
	"github.com/vyre-runtime/vyre/cmd/vyre-runtime/internal/nodewatch"
	"github.com/vyre-runtime/vyre/internal/wrap"
	"github.com/vyre-runtime/vyre/monitor"
)

// startWatched starts the node, with a monitor and any trace listening to its devices.
func (f *serveFlags) startWatched(ctx context.Context) (*cluster.Node, *monitor.Monitor, error) {
	observers, err := f.trace.observers()
	if err != nil {
		return nil, nil, err
	}
	watching, options := monitor.New(), f.node
	if f.http != "" {
		observers = append(observers, watching.Observer())
	}
	watch := nodewatch.New(observers)
	if len(observers) > 0 {
		options.Devices = wrap.Openers(options.Devices, watch.Wrap)
	}
	node, err := cluster.StartNode(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	watch.Follow(node)
	watching.Follow(watch.Status)
	return node, watching, nil
}

// nodeHandler is all that a node serves on --http.
func nodeHandler(node *cluster.Node, watching *monitor.Monitor) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	_ = watching.Register(registry) // Nothing there has the same names.
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", watching.Page())
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /readyz", watching.Ready())
	mux.Handle("GET /livez", watching.Live())
	mux.Handle("GET /healthz", watching.Live())
	mux.HandleFunc("GET /node.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reportOf(node)) // The reader has left.
	})
	return mux
}

type nodeReport struct {
	Address  string             `json:"address"`
	Joined   bool               `json:"joined"`
	Draining bool               `json:"draining"`
	Clients  int                `json:"clients"`
	Devices  []nodeDeviceReport `json:"devices"`
}

type nodeDeviceReport struct {
	Name        string `json:"name"`
	Down        bool   `json:"down"`
	Sessions    int    `json:"sessions"`
	Pending     int    `json:"pending"`
	MemoryBytes int64  `json:"memory_bytes"`
	Launches    int64  `json:"launches"`
	Failed      int64  `json:"failed"`
	Losses      int64  `json:"losses"`
}

func reportOf(node *cluster.Node) nodeReport {
	s := node.Status()
	report := nodeReport{Address: node.Address(), Joined: s.Joined, Draining: s.Draining, Clients: s.Clients}
	for _, d := range s.Devices {
		report.Devices = append(report.Devices, nodeDeviceReport{d.Name, d.Down, d.Sessions, d.Pending, d.MemoryBytes, d.Launches, d.Failed, d.Losses})
	}
	return report
}
