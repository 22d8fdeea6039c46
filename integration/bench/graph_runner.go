package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// earlierRunnerVariable names the runner of an earlier release, to compare with.
const earlierRunnerVariable = "VYRE_TEST_EARLIER_RUNNER"

func init() {
	for _, algorithm := range []string{"bfs", "components", "sssp"} {
		register("graph/runner/"+algorithm, func(s *session) { s.traverseWithRunners(algorithm) })
	}
}

// traversalRun is what the runner's graph command prints about one traversal.
type traversalRun struct {
	Took time.Duration `json:"traversal_ns"`
	traversalAnswer
}

type traversalAnswer struct {
	Reached, Components, Largest int
	Depth                        int     `json:"max_depth"`
	DistanceSum                  float64 `json:"distance_sum"`
}

// traverseWithRunners compares this runner with an earlier release's, on an undirected Kronecker graph.
// Each traversal runs in a new process. It reports the mean over a few sources of each runner's best time.
func (s *session) traverseWithRunners(algorithm string) {
	const runs = 2
	runners := []string{s.runner()}
	r := row{unit: "ms", peerName: "an earlier release", target: atMost(0.5)}
	r.note = s.tryPeer(func() {
		if os.Getenv(earlierRunnerVariable) == "" {
			skipf("%s is not set", earlierRunnerVariable)
		}
		runners = append(runners, os.Getenv(earlierRunnerVariable))
	})
	path, sources := s.writeKronecker()
	var means [2]float64
	for _, source := range sources {
		args := []string{"graph", algorithm, path, "--undirected", "--source", fmt.Sprint(source), "--device", "cpu", "--json"}
		best := [2]time.Duration{maxDuration, maxDuration}
		var answers [2]traversalAnswer
		for range runs {
			for i, runner := range runners {
				var run traversalRun
				check(json.Unmarshal([]byte(s.output(nil, runner, args...)), &run))
				best[i], answers[i] = min(best[i], run.Took), run.traversalAnswer
			}
		}
		for i := range runners {
			if answers[i] != answers[0] {
				failf("from vertex %d we get %+v, and the earlier release %+v", source, answers[0], answers[i])
			}
			means[i] += ms(best[i]) / float64(len(sources))
		}
	}
	r.ours, r.peer = means[0], means[1]
	s.report(r)
}

// writeKronecker writes a weighted edge list, and picks sources at random among its vertices.
func (s *session) writeKronecker() (path string, sources []uint32) {
	const sourceCount = 3
	path = filepath.Join(s.tempDir(), "kronecker.txt")
	file := must(os.Create(path))
	r := rand.New(rand.NewPCG(1, 2))
	out := bufio.NewWriter(file)
	draw := kroneckerEdges(r, s.graphScale())
	hasEdge := make([]bool, 1<<s.graphScale())
	for range edgeFactor << s.graphScale() {
		from, to := draw()
		hasEdge[from], hasEdge[to] = true, true
		line := strconv.AppendUint(out.AvailableBuffer(), uint64(from), 10)
		line = strconv.AppendUint(append(line, ' '), uint64(to), 10)
		line = strconv.AppendUint(append(line, ' '), uint64(weightOf(from, to)), 10)
		must(out.Write(append(line, '\n')))
	}
	check(out.Flush())
	check(file.Close())
	for len(sources) < sourceCount {
		if v := r.IntN(len(hasEdge)); hasEdge[v] {
			sources = append(sources, uint32(v))
		}
	}
	return path, sources
}
