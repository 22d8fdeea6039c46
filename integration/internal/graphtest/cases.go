// Package graphtest checks graph traversals with known answers, on any device.
package graphtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/integration/internal/harness"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

// Case is a graph file, an algorithm, and the values that the runner's JSON must have.
type Case struct {
	File, Algorithm string
	Source          *int64
	Undirected      bool
	Expect          map[string]any
}

func (c Case) args(flags ...string) []string {
	args := append([]string{"graph", c.Algorithm, c.File, "--json"}, flags...)
	if c.Source != nil {
		args = append(args, "--source", fmt.Sprint(*c.Source))
	}
	if c.Undirected {
		args = append(args, "--undirected")
	}
	return args
}

// PublicFolder returns the folder of other people's graphs. It is not part of the project, so the
// test skips without it.
func PublicFolder(t *testing.T) string {
	t.Helper()
	folder := filepath.Join(testenv.Root(t), "..", "shared", "cases", "graphs")
	if _, err := os.Stat(folder); err != nil {
		t.Skip("the public graphs are not beside the checkout")
	}
	return folder
}

// PublicCases returns the cases that [PublicFolder] lists in expected.json: all, or those on the smallest graph.
func PublicCases(t *testing.T, all bool) (cases []Case) {
	t.Helper()
	if testing.Short() {
		t.Skip("the graphs take seconds to traverse in every way")
	}
	folder := PublicFolder(t)
	if err := json.Unmarshal(harness.ReadFile(t, filepath.Join(folder, "expected.json")), &cases); err != nil {
		t.Fatal(err)
	}
	if !all {
		cases = cases[len(cases)-3:] // The last are on the smallest graph.
	}
	for i := range cases {
		cases[i].File = filepath.Join(folder, cases[i].File)
	}
	return cases
}

const ringVertices = 600

// RingCases are on a directed ring of edges that weigh 2, and one edge that is not connected to it.
func RingCases(t *testing.T) []Case {
	t.Helper()
	text, levels := "-5 -6 1\n", make([]any, ringVertices)
	for v := range levels {
		text += fmt.Sprintln(10*v, (v+1)%ringVertices*10, 2)
		levels[v] = 1.0
	}
	file := WriteGraph(t, text)
	n := float64(ringVertices)
	return []Case{
		{file, "bfs", new(int64(70)), false, map[string]any{"vertices": n + 2, "reached": n, "max_depth": n - 1, "level_sizes": levels}},
		{file, "sssp", new(int64(70)), true, map[string]any{"reached": n, "max_distance": n, "distance_sum": n * n / 2}},
		{file, "components", nil, false, map[string]any{"components": 2.0, "largest": n}},
	}
}

// WriteGraph writes a temporary graph file, and returns its path.
func WriteGraph(t *testing.T, text string) string { return harness.TempFile(t, "graph.txt", text) }

// LatticeCases are on a square lattice, whose frontiers fill many warps. Each edge weighs 3.
func LatticeCases(t *testing.T, side int) []Case {
	var text strings.Builder
	levels := make([]any, 2*side-1)
	for depth := range levels {
		levels[depth] = float64(min(depth+1, len(levels)-depth))
	}
	for v := range side * side {
		if v%side+1 < side {
			fmt.Fprintln(&text, v, v+1, 3)
		}
		if v/side+1 < side {
			fmt.Fprintln(&text, v, v+side, 3)
		}
	}
	file := WriteGraph(t, text.String())
	n := float64(side)
	return []Case{
		{file, "bfs", new(int64(0)), true, map[string]any{"reached": n * n, "level_sizes": levels}},
		{file, "sssp", new(int64(0)), false, map[string]any{"max_distance": 6 * (n - 1), "distance_sum": 3 * n * n * (n - 1)}},
		{file, "components", nil, false, map[string]any{"components": 1.0, "largest": n * n}},
	}
}
