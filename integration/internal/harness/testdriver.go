package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/gpu/cuda"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

// TestDriver is a stand-in for NVIDIA's driver, with a worker to load it and a log of its calls.
type TestDriver struct {
	Worker, library, Log string
}

// WorkerUnderTest builds the runner with the binding that VYRE_TEST_BINDING names, and returns its path.
// The default is purego, in a plain build with no cgo. "gorgonia" is built against the toolkit.
func WorkerUnderTest(t *testing.T, toolkit string) string {
	t.Helper()
	if os.Getenv("VYRE_TEST_BINDING") == "gorgonia" {
		return BuildWithCUDA(t, toolkit, "--test-driver")
	}
	return NewRunner(t).Path
}

// NewTestDriver builds the test driver and a worker. The test fails if the driver sees a call that
// breaks one of CUDA's rules.
func NewTestDriver(t *testing.T) TestDriver {
	t.Helper()
	toolkit := testenv.CUDARoots(t)[0]
	return NewTestDriverFrom(t, WorkerUnderTest(t, toolkit), toolkit)
}

// NewTestDriverFrom is [NewTestDriver] for a given worker, and a driver built against a given toolkit.
func NewTestDriverFrom(t *testing.T, worker, driverToolkit string) TestDriver {
	t.Helper()
	d := TestDriver{
		Worker:  worker,
		library: filepath.Dir(BuildWithCUDA(t, driverToolkit, "--test-driver")),
		Log:     filepath.Join(t.TempDir(), "calls"),
	}
	// A violation ends the worker, and the runtime would hide that by recovering.
	t.Cleanup(func() {
		if found := d.Violation(); found != "" {
			t.Error("the test driver saw a violation:", found)
		}
	})
	return d
}

// Violation returns the first broken rule that the driver logged, or "".
func (d TestDriver) Violation() string {
	log, _ := os.ReadFile(d.Log) // there is none if no worker started
	_, after, _ := strings.Cut(string(log), "# violation: ")
	found, _, _ := strings.Cut(after, "\n")
	return found
}

// Env returns the environment that makes a worker load the test driver, and makes the driver inject the faults.
func (d TestDriver) Env(faults string) []string {
	return []string{
		"LD_LIBRARY_PATH=" + d.library,
		"CUDA_VISIBLE_DEVICES=0",
		"VYRE_TEST_DRIVER_LOG=" + d.Log,
		"VYRE_TEST_DRIVER_FAULTS=" + faults,
	}
}

// Calls returns how often a function of the driver has been called.
func (d TestDriver) Calls(t *testing.T, function string) int {
	t.Helper()
	return strings.Count(string(ReadFile(t, d.Log)), function+"\n")
}

// HasRealGPU reports whether this machine has an NVIDIA GPU.
func HasRealGPU() bool {
	nodes, _ := filepath.Glob("/dev/nvidia[0-9]*")
	return len(nodes) > 0
}

// Options sets [TestDriver.Env] in the test's own environment, and returns the options for a device.
func (d TestDriver) Options(t *testing.T, faults string) cuda.Options {
	for _, setting := range d.Env(faults) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	return cuda.Options{Worker: d.Worker}
}

// Runner returns a runner that uses the test driver.
func (d TestDriver) Runner(t *testing.T, faults string) Runner {
	return RunnerAt(t, d.Worker, d.Env(faults)...)
}

// CallsDuring runs work, and counts each line that it added to the driver's log.
func (d TestDriver) CallsDuring(t *testing.T, work func()) map[string]int {
	before := len(ReadFile(t, d.Log))
	work()
	counts := map[string]int{}
	for line := range strings.Lines(string(ReadFile(t, d.Log)[before:])) {
		counts[strings.TrimSpace(line)]++
	}
	delete(counts, "cuCtxSetCurrent") // which the worker calls once for each batch
	return counts
}
