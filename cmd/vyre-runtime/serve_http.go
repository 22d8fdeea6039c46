package main

import (
	"encoding/json"
	"net/http"

	"github.com/vyre-runtime/vyre/cluster"
)

// nodeHandler is all that a node serves on --http.
func nodeHandler(node *cluster.Node) http.Handler {
	mux := http.NewServeMux()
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
