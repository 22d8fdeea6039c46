// Command chart draws the main benchmark, the CPU device against PoCL, from the JSON
// that the benchmark command writes. docs/performance.md shows the result.
//
//	go run ./integration/bench -run '^cpu/' -json bench.json
//	go run ./integration/chart bench.json docs/cpu-kernels.svg
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
)

// results is the part of the benchmark's JSON that the chart needs.
type results struct {
	Hardware struct {
		CPU    string `json:"cpu"`
		Cores  int    `json:"cores"`
		AVX2   bool   `json:"avx2"`
		AVX512 bool   `json:"avx512"`
	} `json:"hardware"`
	Quick bool `json:"quick"`
	Rows  []struct {
		Measure  string  `json:"measure"`
		Ours     float64 `json:"ours"`
		Peer     float64 `json:"peer"`
		PeerName string  `json:"peer_name"`
	} `json:"rows"`
}

// bar is one kernel, with our time divided by PoCL's.
type bar struct {
	kernel string
	ratio  float64
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: chart RESULTS.json CHART.svg")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintf(os.Stderr, "chart: %v.\n", err)
		os.Exit(1)
	}
}

func run(jsonFile, svgFile string) error {
	text, err := os.ReadFile(jsonFile)
	if err != nil {
		return fmt.Errorf("%w. Fix: name the file that the benchmark's -json flag wrote", err)
	}
	var r results
	if err := json.Unmarshal(text, &r); err != nil {
		return fmt.Errorf("%s: %w. Fix: name the file that the benchmark's -json flag wrote", jsonFile, err)
	}
	bars := r.bars()
	if len(bars) == 0 {
		return errors.New("no kernel was measured against PoCL. Fix: run the benchmark with -run '^cpu/' and VYRE_TEST_POCL_ROOT set")
	}
	return os.WriteFile(svgFile, []byte(draw(bars, r.caption())), 0o644)
}

// bars returns the kernels that both sides ran, best first. Their rows are named cpu/KERNEL and have
// PoCL as the peer. That leaves out the summaries, whose names are longer.
func (r results) bars() []bar {
	var bars []bar
	for _, row := range r.Rows {
		group, kernel := path.Split(row.Measure)
		if group == "cpu/" && row.PeerName == "PoCL" && row.Ours > 0 && row.Peer > 0 {
			bars = append(bars, bar{kernel: kernel, ratio: row.Ours / row.Peer})
		}
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(a.ratio, b.ratio) })
	return bars
}

// caption names the hardware, and warns if the run was too small to mean anything.
func (r results) caption() string {
	caption := fmt.Sprintf("%s, %d cores", r.Hardware.CPU, r.Hardware.Cores)
	switch {
	case r.Hardware.AVX512:
		caption += ", AVX-512"
	case r.Hardware.AVX2:
		caption += ", AVX2"
	}
	if r.Quick {
		caption += ". A QUICK RUN: not a measurement"
	}
	return caption
}
