package graphtest

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/graph"
	"github.com/vyre-runtime/vyre/integration/internal/harness"
)

// Report is the part of the graph command's JSON that says how the traversal ran.
type Report struct {
	Restarts, Launches int
	Topologies         map[string]int
	TraversalNS        int64 `json:"traversal_ns"`
}

// Traverse runs a case with the runner, and requires the right answer.
func Traverse(r harness.Runner, c Case, flags ...string) (report Report) {
	r.T.Helper()
	got := r.Run(c.args(flags...)...)
	keys := map[string]any{}
	if got.Exit != 0 || json.Unmarshal([]byte(got.Stdout), &keys) != nil || json.Unmarshal([]byte(got.Stdout), &report) != nil || report.TraversalNS <= 0 {
		r.T.Fatalf("%q: %+v", c.args(flags...), got)
	}
	c.check(r.T, keys, flags)
	return report
}

// check compares the keys of the runner's JSON with those expected.
func (c Case) check(t testing.TB, keys map[string]any, how any) {
	t.Helper()
	for key, want := range c.Expect {
		x, isNumber := keys[key].(float64)
		if y, _ := want.(float64); isNumber && math.Abs(x-y) > 1e-11*y || !isNumber && !reflect.DeepEqual(keys[key], want) {
			t.Errorf("%q, %v: %s is %v, want %v", c.args(), how, key, keys[key], want)
		}
	}
}

// inLibrary runs a case as a service would, and sums the result up as the runner does.
func (c Case) inLibrary(t *testing.T, r *graph.Resident, topology frontier.Topology) graph.Report {
	t.Helper()
	var report graph.Report
	var reached, farthest, sum float64
	var sizes []any
	keys := map[string]any{"vertices": float64(r.Vertices().Len())}
	forced := graph.ForceTopology(topology)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%q, %s: %v", c.args(), topology, err)
		}
	}
	switch c.Algorithm {
	case "bfs":
		levels, err := r.BFS(t.Context(), *c.Source, forced)
		must(err)
		for _, size := range levels.Sizes {
			sizes = append(sizes, float64(size))
			reached += float64(size)
		}
		report, keys["level_sizes"], keys["max_depth"] = levels.Report, sizes, float64(slices.Max(levels.Depths))
	case "sssp":
		paths, err := r.ShortestPaths(t.Context(), *c.Source, forced)
		must(err)
		for _, distance := range paths.Distances {
			if distance < math.Inf(1) {
				reached++
				farthest = max(farthest, distance)
				sum += distance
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

// TraverseEveryWay forces each topology on each case, and then does so again with
// the device lost in the middle. Without -soak, only one topology in turn meets a loss.
func TraverseEveryWay(t *testing.T, cases []Case, device gpu.Opener) {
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
			if !*harness.Soak && j != i%len(frontier.Topologies()) {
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
