package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func init() {
	register("graph/load", (*session).loadGraphs)
	register("graph/memory", (*session).graphPeakMemory)
	// A process inherits its peak memory from its parent. So this small child starts the runner, and
	// prints the runner's peak.
	childRoles["peak"] = func(args []string) {
		command := exec.Command(args[0], args[1:]...)
		os.Stdout.Write(must(command.Output()))
		fmt.Printf(`{"peak_bytes": %d}`, 1024*command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
}

// graphRun is the time and memory of one run of the runner's graph command.
type graphRun struct {
	Load       time.Duration `json:"load_ns"`
	GraphBytes float64       `json:"graph_bytes"`
	PeakBytes  float64       `json:"peak_bytes"`
}

func (s *session) runGraph(path, args string) (run graphRun) {
	words := append([]string{s.runner(), "graph"}, strings.Fields(args+" --source 0 --device cpu --json")...)
	objects := json.NewDecoder(strings.NewReader(s.inChild("peak", append(words, path)...)))
	for objects.More() {
		check(objects.Decode(&run))
	}
	return run
}

// writeEdgeList writes a file of random edges, in no order. Each vertex has degree edges on average.
func (s *session) writeEdgeList(edges, degree int, weighted bool) (path string) {
	path = filepath.Join(s.tempDir(), "edges.txt")
	file := must(os.Create(path))
	r := rand.New(rand.NewPCG(5, 6))
	out := bufio.NewWriter(file)
	for i := range edges {
		line := strconv.AppendInt(out.AvailableBuffer(), int64(r.IntN(min(edges/degree, i+1))), 10)
		line = strconv.AppendInt(append(line, '\t'), int64(r.IntN(edges/degree)), 10)
		if weighted {
			line = strconv.AppendInt(append(line, '\t'), 1+r.Int64N(255), 10)
		}
		must(out.Write(append(line, '\n')))
	}
	check(out.Flush())
	check(file.Close())
	return path
}

func (s *session) loadGraphs() {
	edges := s.scaled(1_000_000)
	small := s.writeEdgeList(edges, edgeFactor, withoutWeights)
	large := s.writeEdgeList(10*edges, edgeFactor, withoutWeights)
	loading := func(path string) contender { return func() time.Duration { return s.runGraph(path, "bfs").Load } }
	best := s.bestTimes(loading(large), loading(small))
	s.report(row{name: "tenfold", unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "a tenth of the edges", target: atMost(13)})
}

func (s *session) graphPeakMemory() {
	edges := s.scaled(edgeFactor << 20)
	plain := s.writeEdgeList(edges, edgeFactor, withoutWeights)
	for _, c := range []struct{ name, path, args string }{
		{"bfs", plain, "bfs"},
		{"components", plain, "components --undirected"},
		{"sssp", s.writeEdgeList(edges/2, edgeFactor, withWeights), "sssp"},
		{"degree-3", s.writeEdgeList(edges, 3, withoutWeights), "bfs"},
	} {
		run := s.runGraph(c.path, c.args)
		s.report(row{name: c.name, unit: "MB", ours: run.PeakBytes / 1e6, peer: run.GraphBytes / 1e6, peerName: "its compressed rows", target: atMost(5)})
	}
}
