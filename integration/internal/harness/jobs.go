package harness

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vyre-runtime/vyre/internal/testenv"
)

// These job files are relative to the module's root, where a [Runner] starts.
const (
	SaxpyJob     = "testdata/ptx/saxpy/job.toml"
	HistogramJob = "examples/histogram/job.toml"
)

// KernelPreamble is the start of a file of Go kernels.
const KernelPreamble = "package k\n\nimport \"github.com/vyre-runtime/vyre/engine/kernel\"\n\n"

// StoringKernel returns the source of a kernel that stores a number. It cannot trap, which keeps its PTX short.
func StoringKernel(number int) string {
	return KernelPreamble + fmt.Sprintf("func K(t *kernel.Thread, out []int32) {\n\tif len(out) > 0 {\n\t\tout[0] = %d\n\t}\n}\n", number)
}

// StoringJob writes a job for [StoringKernel], and returns its path.
func StoringJob(t *testing.T, number int) string {
	return WriteFiles(t, map[string]string{
		"k.go": StoringKernel(number), "job.toml": "kernel = 'k.go'\nthreads = [1]\n[[arg]]\nname = 'out'\ntype = 'i32'\nlen = 1\nprint = true\n",
	})
}

// PTXJobs returns the job files of nvcc's kernels. Each has an expect.json.
func PTXJobs(t testing.TB) []string {
	t.Helper()
	jobs, err := filepath.Glob(filepath.Join(testenv.Root(t), "testdata", "ptx", "*", "job.toml"))
	if err != nil || len(jobs) < 12 {
		t.Fatalf("found the jobs %q: %v", jobs, err)
	}
	return jobs
}

// JobName returns the name of a job's folder.
func JobName(job string) string { return filepath.Base(filepath.Dir(job)) }

// CheckExpected compares a report with the expect.json beside its job.
func CheckExpected(t testing.TB, job string, got Report) {
	t.Helper()
	var want struct {
		Outputs   map[string][]any
		Tolerance float64
	}
	if err := json.Unmarshal(ReadFile(t, filepath.Join(filepath.Dir(job), "expect.json")), &want); err != nil {
		t.Fatal(err)
	}
	if len(want.Outputs) == 0 || len(got.Outputs) != len(want.Outputs) {
		t.Fatalf("got %d outputs, want %d", len(got.Outputs), len(want.Outputs))
	}
	for name, values := range want.Outputs {
		if len(got.Outputs[name]) != len(values) {
			t.Fatalf("%s has %d values, want %d", name, len(got.Outputs[name]), len(values))
		}
		for i, w := range values {
			g := got.Outputs[name][i]
			gotNumber, gotOK := g.(float64)
			wantNumber, wantOK := w.(float64)
			near := gotOK && wantOK && math.Abs(gotNumber-wantNumber) <= want.Tolerance*max(1, math.Abs(wantNumber))
			if g != w && !near {
				t.Fatalf("%s[%d] is %v, want %v", name, i, g, w)
			}
		}
	}
}

// CheckLicenceCounts requires the output of [HistogramJob]: how often each byte occurs in LICENSE.
func CheckLicenceCounts(t *testing.T, got Report) {
	t.Helper()
	want := slices.Repeat([]any{0.0}, 256)
	for _, b := range ReadFile(t, filepath.Join(testenv.Root(t), "LICENSE")) {
		want[b] = want[b].(float64) + 1
	}
	if !slices.Equal(got.Outputs["counts"], want) {
		t.Errorf("counted %v, want %v", got.Outputs["counts"], want)
	}
}

// HandWrittenPTX returns the small kernels of testdata/cuda/kernels.ptx.
func HandWrittenPTX(t *testing.T) string {
	t.Helper()
	return string(ReadFile(t, Testdata(t, "cuda", "kernels.ptx")))
}
