package main

import (
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/integration/internal/harness"
)

func TestMain(m *testing.M) {
	serveChild()
	harness.Main(m)
}

// quickly runs the command at small sizes, and fails the test if a result is wrong.
func quickly(t *testing.T, args ...string) results {
	t.Helper()
	var out, log strings.Builder
	if code := run(t.Context(), append([]string{"-quick", "-json", "-"}, args...), &out, &log); code != 0 {
		t.Fatalf("exit code %d\n%s%s", code, &out, &log)
	}
	var r results
	if err := json.Unmarshal([]byte(out.String()), &r); err != nil || len(r.Rows) == 0 {
		t.Fatalf("%v in\n%s", err, &out)
	}
	return r
}

// withWorker is [quickly] for benchmarks that start the runner, which it builds only once.
func withWorker(t *testing.T, args ...string) results {
	t.Helper()
	return quickly(t, append(args, "-worker", harness.NewRunner(t).Path)...)
}

func TestKernelsAgreeWithPlainGo(t *testing.T) {
	for _, engine := range []string{"", "interpreter"} {
		quickly(t, "-peers=false", "-cpu-engine", engine, "-run", "^(cpu/suite|lowering/)")
	}
}

func TestCompilingIsMeasured(t *testing.T) {
	quickly(t, "-peers=false", "-run", "^(cpu/(cold|cores)|compile/)")
}

func TestEveryWorkloadNoticesAWrongElement(t *testing.T) {
	for _, k := range suite {
		w := k.workload(maxShrink)
		got := w.freshOutput()
		w.plain(got)
		got[len(got)-2] ^= 0x10 // an eighth of a float's value at most
		if end := catchExit(func() { w.verify("a spoiled output", got) }); end == nil || end.status != failed {
			t.Errorf("%s took a wrong output", k.name)
		}
	}
}

func TestAMissingPeerGivesAReasonAndNoFigure(t *testing.T) {
	t.Setenv(poclRoot, "")
	l := quickly(t, "-run", "^cpu/saxpy$").Rows[0]
	if l.Status != notRun || l.Ours == nil || l.Peer != nil || l.Ratio != nil || !strings.Contains(l.Note, poclRoot) {
		t.Errorf("got %+v", l)
	}
}

func TestRowsAreJudged(t *testing.T) {
	reporting := func(r row) func(*session) { return func(s *session) { s.report(r) } }
	for name, c := range map[string]struct {
		run  func(*session)
		want status
	}{
		"within":       {reporting(row{ours: 2, peer: 5, peerName: "p", target: atMost(0.4)}), met},
		"over":         {reporting(row{ours: 2.1, peer: 5, peerName: "p", target: atMost(0.4)}), missed},
		"under":        {reporting(row{ours: 4, peer: 5, peerName: "p", target: atLeast(0.9)}), missed},
		"absolute":     {reporting(row{ours: 5, target: atMost(4)}), missed},
		"none":         {reporting(row{target: atMost(0)}), met},
		"no peer":      {reporting(row{ours: 0.1, peerName: "p", target: atMost(1)}), notRun},
		"no target":    {reporting(row{ours: 1, peer: 1, peerName: "p"}), measured},
		"skipped":      {func(*session) { tool("no-such-program") }, notRun},
		"broken":       {func(*session) { check(errors.New("broken")) }, failed},
		"a peer's lie": {func(s *session) { s.tryPeer(func() { failf("wrong") }) }, failed},
	} {
		r := runBenchmarks(t.Context(), options{peers: true}, []benchmark{{name, c.run}}, io.Discard)
		var table strings.Builder
		r.writeTable(&table)
		if len(r.Rows) != 1 || r.Rows[0].Status != c.want || !strings.Contains(table.String(), "  "+string(c.want)) {
			t.Errorf("%s: want %s in\n%s", name, c.want, &table)
		}
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for _, args := range [][]string{{"-run", "("}, {"-run", "nothing by this name"}, {"saxpy"}, {"-json", t.TempDir()}, {"-cpuprofile", t.TempDir()}} {
		var log strings.Builder
		if code := run(t.Context(), args, io.Discard, &log); code != 2 || !strings.Contains(log.String(), "Fix: ") {
			t.Errorf("%q: exit code %d, %s", args, code, &log)
		}
	}
}

func TestRecoveryIsMeasured(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("it builds a worker, which needs Linux")
	}
	for _, l := range withWorker(t, "-run", "^recovery/").Rows {
		if l.Ratio == nil {
			t.Errorf("%+v", l)
		}
	}
}

func TestWithoutAGPUItsMeasuresSaySo(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "-1")
	for _, l := range quickly(t, "-run", "^gpu/").Rows {
		if l.Status != notRun || l.Ours != nil || !strings.Contains(l.Note, "no NVIDIA GPU") {
			t.Errorf("got %+v", l)
		}
	}
}
