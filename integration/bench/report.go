package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"path"
	"runtime"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/klauspost/cpuid/v2"
)

// row is one result of a benchmark: our figure beside the peer's. Its ratio is ours divided by peer.
type row struct {
	// name is appended to the benchmark's name. A benchmark's main row may leave it empty.
	name string
	unit string
	// peer is zero if the peer was not run, and note then says why.
	ours, peer float64
	peerName   string
	// target bounds the ratio, or ours itself if there is no peerName.
	target *target
	note   string
}

type target struct {
	AtMost  *float64 `json:"at_most,omitempty"`
	AtLeast *float64 `json:"at_least,omitempty"`
}

func atMost(limit float64) *target  { return &target{AtMost: &limit} }
func atLeast(limit float64) *target { return &target{AtLeast: &limit} }

func (t *target) metBy(v float64) bool {
	return (t.AtMost == nil || v <= *t.AtMost) && (t.AtLeast == nil || v >= *t.AtLeast)
}

func (t *target) String() string {
	switch {
	case t == nil:
		return ""
	case t.AtMost != nil:
		return fmt.Sprint("≤ ", *t.AtMost)
	}
	return fmt.Sprint("≥ ", *t.AtLeast)
}

type status string

const (
	measured status = "measured" // with no target to judge
	met      status = "met"
	missed   status = "missed"
	notRun   status = "not run"
	failed   status = "failed"
)

// printedRow is a row as the table and the JSON show it. A figure that was not measured is nil.
type printedRow struct {
	Measure  string   `json:"measure"`
	Unit     string   `json:"unit,omitempty"`
	Ours     *float64 `json:"ours,omitempty"`
	Peer     *float64 `json:"peer,omitempty"`
	PeerName string   `json:"peer_name,omitempty"`
	Ratio    *float64 `json:"ratio,omitempty"`
	Target   *target  `json:"target,omitempty"`
	Status   status   `json:"status"`
	Note     string   `json:"note,omitempty"`
}

// report judges a row against its target, and adds it to the results.
func (s *session) report(r row) {
	if sum := r.ours + r.peer; math.IsNaN(sum) || math.IsInf(sum, 0) {
		failf("the figures %v and %v are not both numbers", r.ours, r.peer)
	}
	l := printedRow{Measure: path.Join(s.name, r.name), Unit: r.unit, Ours: &r.ours, PeerName: r.peerName, Target: r.target, Status: measured, Note: r.note}
	judged := r.ours
	if r.peer != 0 {
		judged = r.ours / r.peer
		l.Peer, l.Ratio = &r.peer, &judged
	}
	switch {
	case r.peerName != "" && r.peer == 0:
		l.Status = notRun
	case r.target == nil || s.quick:
	case r.target.metBy(judged):
		l.Status = met
	default:
		l.Status = missed
	}
	s.results.Rows = append(s.results.Rows, l)
}

type hardware struct {
	CPU    string `json:"cpu"`
	Cores  int    `json:"cores"`
	AVX2   bool   `json:"avx2"`
	AVX512 bool   `json:"avx512"`
	// GPU is set only if a benchmark ran on a real GPU.
	GPU      string `json:"gpu,omitempty"`
	Platform string `json:"platform"`
	Go       string `json:"go"`
}

type results struct {
	Began     time.Time    `json:"began"`
	Hardware  hardware     `json:"hardware"`
	CPUEngine string       `json:"cpu_engine"`
	Quick     bool         `json:"quick"`
	Rows      []printedRow `json:"rows"`
}

func newResults(o options) *results {
	return &results{Began: time.Now().UTC().Truncate(time.Second), Quick: o.quick, CPUEngine: cmp.Or(string(o.engine), "auto"), Hardware: hardware{
		CPU: cmp.Or(cpuid.CPU.BrandName, "unknown processor"), Cores: runtime.GOMAXPROCS(0),
		AVX2: cpuid.CPU.Has(cpuid.AVX2), AVX512: cpuid.CPU.Has(cpuid.AVX512F),
		Platform: runtime.GOOS + "/" + runtime.GOARCH, Go: runtime.Version(),
	}}
}

func (r *results) writeJSON(w io.Writer) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(r)
}

func (r *results) writeTable(w io.Writer) {
	h := r.Hardware
	fmt.Fprintf(w, "%s, %d cores, AVX2 %v, AVX-512 %v, %s, %s\n", h.CPU, h.Cores, h.AVX2, h.AVX512, h.Platform, h.Go)
	if h.GPU != "" {
		fmt.Fprintln(w, "GPU:", h.GPU)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nmeasure\tours\tpeer\tagainst\tratio\ttarget\tstatus\tnote")
	for _, l := range r.Rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%v\t%s\t%s\n", l.Measure, figure(l.Ours, l.Unit), figure(l.Peer, l.Unit), l.PeerName,
			figure(l.Ratio, ""), l.Target, l.Status, strings.Join(strings.Fields(l.Note), " "))
	}
	table.Flush()
}

// figure formats a value with three significant digits, or with all the digits of a longer whole part.
func figure(v *float64, unit string) string {
	if v == nil {
		return "-"
	}
	decimals := 0
	if *v != 0 {
		decimals = max(2-int(math.Floor(math.Log10(math.Abs(*v)))), 0)
	}
	return strings.TrimSpace(strconv.FormatFloat(*v, 'f', decimals, 64) + " " + unit)
}
