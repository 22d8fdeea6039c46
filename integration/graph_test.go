package integration

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/graph"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

// graphCase is an entry of expected.json.
type graphCase struct {
	File, Algorithm string
	Source          *int64
	Undirected      bool
	Expect          map[string]any
}

func (c graphCase) args(flags ...string) []string {
	args := append([]string{"graph", c.Algorithm, c.File, "--json"}, flags...)
	if c.Source != nil {
		args = append(args, "--source", fmt.Sprint(*c.Source))
	}
	if c.Undirected {
		args = append(args, "--undirected")
	}
	return args
}

// publicGraphs is the folder of other people's graphs, which is not part of the project.
func publicGraphs(t *testing.T) string {
	t.Helper()
	folder := filepath.Join(testenv.Root(t), "..", "shared", "cases", "graphs")
	if _, err := os.Stat(folder); err != nil {
		t.Skip("the public graphs are not beside the checkout")
	}
	return folder
}

func publicGraphCases(t *testing.T) (cases []graphCase) {
	t.Helper()
	folder := publicGraphs(t)
	if err := json.Unmarshal(readFile(t, filepath.Join(folder, "expected.json")), &cases); err != nil {
		t.Fatal(err)
	}
	if testing.Short() {
		cases = cases[len(cases)-1:]
	}
	for i := range cases {
		cases[i].File = filepath.Join(folder, cases[i].File)
	}
	return cases
}

const ringVertices = 600

// ringCases are on a directed ring of edges that weigh 2, with a pair beside it.
func ringCases(t *testing.T) []graphCase {
	t.Helper()
	text, levels := "-5 -6 1\n", make([]any, ringVertices)
	for v := range levels {
		text, levels[v] = text+fmt.Sprintln(10*v, (v+1)%ringVertices*10, 2), 1.0
	}
	file, n := writeGraph(t, text), float64(ringVertices)
	return []graphCase{
		{file, "bfs", new(int64(70)), false, map[string]any{"vertices": n + 2, "reached": n, "max_depth": n - 1, "level_sizes": levels}},
		{file, "sssp", new(int64(70)), true, map[string]any{"reached": n, "max_distance": n, "distance_sum": n * n / 2}},
		{file, "components", nil, false, map[string]any{"components": 2.0, "largest": n}},
	}
}

func writeGraph(t *testing.T, text string) string { return tempFile(t, "graph.txt", text) }

func tempFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type graphReport struct {
	Restarts, Launches int
	Topologies         map[string]int
	TraversalNS        int64 `json:"traversal_ns"`
}

// traverse runs a case, and requires its answer.
func (r runner) traverse(c graphCase, flags ...string) (report graphReport) {
	r.t.Helper()
	got, keys := r.run(c.args(flags...)...), map[string]any{}
	if got.exit != 0 || json.Unmarshal([]byte(got.stdout), &keys) != nil || json.Unmarshal([]byte(got.stdout), &report) != nil || report.TraversalNS <= 0 {
		r.t.Fatalf("%q: %+v", c.args(flags...), got)
	}
	c.check(r.t, keys, flags)
	return report
}

// check compares the keys of the runner's JSON with those expected.
func (c graphCase) check(t testing.TB, keys map[string]any, how any) {
	t.Helper()
	for key, want := range c.Expect {
		x, isNumber := keys[key].(float64)
		if y, _ := want.(float64); isNumber && math.Abs(x-y) > 1e-11*y || !isNumber && !reflect.DeepEqual(keys[key], want) {
			t.Errorf("%q, %v: %s is %v, want %v", c.args(), how, key, keys[key], want)
		}
	}
}

// inLibrary runs a case as a service would, and sums the result up as the runner does.
func (c graphCase) inLibrary(t *testing.T, r *graph.Resident, topology frontier.Topology) graph.Report {
	t.Helper()
	var report graph.Report
	var reached, farthest, sum float64
	var sizes []any
	keys, forced := map[string]any{"vertices": float64(r.Vertices().Len())}, graph.ForceTopology(topology)
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatalf("%q, %s: %v", c.args(), topology, err)
		}
	}
	switch c.Algorithm {
	case "bfs":
		levels, err := r.BFS(t.Context(), *c.Source, forced)
		must(err)
		for _, size := range levels.Sizes {
			sizes, reached = append(sizes, float64(size)), reached+float64(size)
		}
		report, keys["level_sizes"], keys["max_depth"] = levels.Report, sizes, float64(slices.Max(levels.Depths))
	case "sssp":
		paths, err := r.ShortestPaths(t.Context(), *c.Source, forced)
		must(err)
		for _, distance := range paths.Distances {
			if distance < math.Inf(1) {
				reached, farthest, sum = reached+1, max(farthest, distance), sum+distance
			}
		}
		report, keys["max_distance"], keys["distance_sum"] = paths.Report, farthest, sum
	default:
		parts, err := r.Components(t.Context(), forced)
		must(err)
		report, keys["components"], keys["largest"] = parts.Report, float64(parts.Count), float64(parts.Largest)
	}
	keys["reached"] = reached
	c.check(t, keys, topology)
	return report
}

// traverseEveryWay forces each topology on each case, and then does so again with
// the device lost in the middle. Without -soak, only one topology in turn meets a loss.
func traverseEveryWay(t *testing.T, cases []graphCase, device gpu.Opener) {
	t.Helper()
	ctx, faults := t.Context(), chaos.New(0)
	rt, err := vyre.Start(ctx, vyre.Config{Devices: []gpu.Opener{faults.Wrap(device)}, Store: vyre.StoreConfig{MemoryOnly: true}})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close(ctx)
	for i, c := range cases {
		g, err := graph.Load(ctx, c.File, graph.Options{Undirected: c.Undirected})
		if err != nil {
			t.Fatal(err)
		}
		r, err := graph.Upload(ctx, rt, g)
		if err != nil {
			t.Fatal(err)
		}
		for j, topology := range frontier.Topologies() {
			clean := c.inLibrary(t, r, topology)
			if !*soak && j != i%len(frontier.Topologies()) {
				continue
			}
			if err := faults.Add(chaos.Fault{Kind: chaos.Lost, At: clean.Launches/2 + 1}); err != nil {
				t.Fatal(err)
			}
			if lost := c.inLibrary(t, r, topology); clean.Reruns != 0 || lost.Reruns != 1 || len(lost.Steps) != 1 || lost.Steps[topology] == 0 {
				t.Errorf("%q, %s: %+v, and with a loss %+v", c.args(), topology, clean, lost)
			}
		}
		r.Release()
	}
}

func TestGraphPublicCases(t *testing.T) {
	cases, r := publicGraphCases(t), newRunner(t)
	for _, c := range cases {
		r.traverse(c, "--device", "cpu")
	}
	traverseEveryWay(t, cases, cpu.New(cpu.Options{}))
}

func TestGraphOfHighDiameterIsFused(t *testing.T) {
	r, c := newRunner(t), ringCases(t)[0]
	stepwise, planned := r.traverse(c, "--device", "cpu", "--topology", "sparse"), r.traverse(c, "--device", "cpu")
	if stepwise.Launches < 10*planned.Launches || planned.Topologies["fused_wave"] == 0 {
		t.Errorf("planned %+v, against %+v", planned, stepwise)
	}
}

func TestGraphSaveMatchesGraphalytics(t *testing.T) {
	folder, r := publicGraphs(t), newRunner(t)
	for algorithm, published := range map[string]string{"bfs": "BFS", "sssp": "SSSP", "components": "WCC"} {
		saved := filepath.Join(t.TempDir(), "values")
		r.traverse(graphCase{File: filepath.Join(folder, "example-directed.e"), Algorithm: algorithm, Source: new(int64(1))}, "--device", "cpu", "--save", saved)
		if got, want := numbersIn(t, saved), numbersIn(t, filepath.Join(folder, "example-directed-"+published)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s saved %v, want %v", algorithm, got, want)
		}
	}
}

// numbersIn rounds a file's numbers to the digits that Graphalytics publishes.
func numbersIn(t *testing.T, path string) (numbers []string) {
	t.Helper()
	for word := range strings.FieldsSeq(string(readFile(t, path))) {
		x, err := strconv.ParseFloat(word, 64)
		if err != nil {
			t.Fatal(err)
		}
		numbers = append(numbers, fmt.Sprintf("%.15e", x))
	}
	return numbers
}

func TestGraphSavesIdsAsTheFileWritesThem(t *testing.T) {
	const huge = "18446744073709551615"
	r, file := newRunner(t), writeGraph(t, "from;to;km\n"+huge+";7;0,1\n7;30;0,2\n2;2;0\n")
	for algorithm, want := range map[string]string{
		"bfs":        "2 9223372036854775807\n7 1\n30 2\n" + huge + " 0\n",
		"sssp":       "2 Infinity\n7 0.1\n30 0.30000000000000004\n" + huge + " 0\n",
		"components": "2 2\n7 7\n30 7\n" + huge + " 7\n",
	} {
		saved := filepath.Join(t.TempDir(), "values")
		got := r.run("graph", algorithm, file, "--source", huge, "--save", saved, "--device", "cpu")
		if got.exit != 0 || !strings.Contains(got.stdout, "Vertices: 4.") || !strings.Contains(got.stderr, `weigh "km"`) || string(readFile(t, saved)) != want {
			t.Errorf("%s: %+v, and saved:\n%s", algorithm, got, readFile(t, saved))
		}
	}
}

func TestGraphFailuresSaveNothing(t *testing.T) {
	r, good := newRunner(t), writeGraph(t, "1 2 1\n2 3 -4.5\n")
	saved := filepath.Join(t.TempDir(), "values")
	for _, test := range []struct {
		exit          int
		args, mention string
	}{
		{2, "bfs " + writeGraph(t, "1 2\n2 x\n") + " --source 1", `graph.txt:2: "x"`},
		{2, "components " + writeGraph(t, "p sp 3 2\na 1 2 1\n"), "truncated"},
		{2, "components " + writeGraph(t, "p sp 90000000000 2\n"), "90000000000"},
		{2, "sssp GOOD --source 1", "graph.txt:2: the weight -4.5"},
		{2, "bfs GOOD --source 99", "no vertex 99"},
		{2, "bfs GOOD", "--source"},
		{2, "bfs GOOD --source 1 --topology diagonal", "diagonal"},
		{2, "bfs GOOD --source 1 --max-bytes 0.008KB", "limit is 8"},
		{2, "bfs GOOD --source 1 --max-bytes -1", "256MiB"},
		{2, "components GOOD --save GOOD", "overwrite"},
		{2, "components GOOD --save GOOD/below", "cannot save"},
		{2, "components absent.txt", "absent.txt"},
		{2, "components -", "standard input"},
		{2, "dfs GOOD", "dfs"},
		{1, "bfs GOOD --source 1 --inject lost@2 --no-retry", "retrying is turned off"},
		{1, "bfs GOOD --source 1 --inject error:puzzling@2", "puzzling"},
	} {
		got := r.run(append([]string{"graph", "--json", "--device", "cpu", "--save", saved}, strings.Fields(strings.ReplaceAll(test.args, "GOOD", good))...)...)
		var object report
		if _, err := os.Stat(saved); err == nil || got.exit != test.exit || json.Unmarshal([]byte(got.stdout), &object) != nil || object.Error == "" {
			t.Errorf("%s: %+v", test.args, got)
		}
		checkFailure(t, got, test.mention)
	}
}
