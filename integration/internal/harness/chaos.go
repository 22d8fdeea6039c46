package harness

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"
)

// ChaosReport is the output of "chaos --json".
type ChaosReport struct {
	Dispatches, Faults, Restarts int
	Wrong, Unanswered, Failed    int
	Cancelled, Faulted, Replayed int
	FaultsByKind                 map[string]int `json:"faults_by_kind"`
	Before, After                map[string]int
	PeakMemoryBytes              int64 `json:"peak_memory_bytes"`
}

// RunChaos runs the chaos command, and requires the exit code.
func (r Runner) RunChaos(wantExit, dispatches int, flags ...string) (ChaosReport, Result) {
	r.T.Helper()
	if runtime.GOOS != "linux" {
		r.T.Skip("workers need Linux")
	}
	got := r.Run(append([]string{"chaos", "--json", "--dispatches", fmt.Sprint(dispatches)}, flags...)...)
	var parsed ChaosReport
	if err := json.Unmarshal([]byte(got.Stdout), &parsed); err != nil || got.Exit != wantExit {
		r.T.Fatalf("chaos %q exited %d, want %d\n%s%s", flags, got.Exit, wantExit, got.Stdout, got.Stderr)
	}
	return parsed, got
}

// CheckChaos requires that a chaos run had no wrong or missing answer and no leak, that at most mostFailed
// dispatches failed, and that it injected at least ofEachKind faults of every kind.
func CheckChaos(t *testing.T, got ChaosReport, dispatches, ofEachKind, mostFailed int) {
	t.Helper()
	answeredCorrectly := got.Dispatches == dispatches && got.Wrong+got.Unanswered == 0 && got.Failed <= mostFailed
	coveredEachCase := got.Cancelled != 0 && got.Faulted != 0 && got.Replayed != 0
	countedResources := got.Before["descriptors"] != 0
	if !answeredCorrectly || !coveredEachCase || !countedResources {
		t.Errorf("got %+v", got)
	}
	for _, kind := range []string{"lost", "kill", "hang", "stale", "oom", "dead", "error", "panic"} {
		if got.FaultsByKind[kind] < ofEachKind {
			t.Errorf("only %d faults were of the kind %s", got.FaultsByKind[kind], kind)
		}
	}
	for resource, before := range got.Before {
		if got.After[resource] > before {
			t.Errorf("the %s went from %d to %d", resource, before, got.After[resource])
		}
	}
}
