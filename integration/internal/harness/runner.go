package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

// Runner starts a built program from the module's root.
type Runner struct {
	T    testing.TB
	Path string
	// Env is added to an environment that has no VYRE_ variables. Later entries win.
	Env []string
}

// NewRunner returns the plain runner, with an empty PTX store of its own.
func NewRunner(t testing.TB) Runner {
	t.Helper()
	return RunnerAt(t, BuildProgram(t, "./cmd/vyre-runtime"))
}

// RunnerAt is [NewRunner] for a program that is already built.
func RunnerAt(t testing.TB, path string, env ...string) Runner {
	return Runner{T: t, Path: path, Env: append([]string{"VYRE_PTX_SOURCE_CACHE_DIR=" + t.TempDir()}, env...)}
}

// WithEnv returns a copy of the runner with more environment variables.
func (r Runner) WithEnv(env ...string) Runner {
	r.Env = slices.Concat(r.Env, env)
	return r
}

// Command returns a command that has not started. It is killed when the test ends.
func (r Runner) Command(args ...string) *exec.Cmd {
	command := exec.CommandContext(r.T.Context(), r.Path, args...)
	command.Dir = testenv.Root(r.T)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "VYRE_") })
	command.Env = append(inherited, r.Env...)
	return command
}

// Result is how a program ended, and what it printed.
type Result struct {
	Exit           int
	Stdout, Stderr string
}

// Run runs the program to its end.
func (r Runner) Run(args ...string) Result {
	r.T.Helper()
	var stdout, stderr bytes.Buffer
	command := r.Command(args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		r.T.Fatal(err)
	}
	return Result{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Report is the output of "run --json". Each element of an output is a float64 or a bool, or a string
// for a number that is not finite.
type Report struct {
	Outputs                                map[string][]any
	Device                                 string
	Restarts, Recompiled, Lowered, Retries int
	Launches, Replayed                     int
	KernelNS                               int64 `json:"kernel_ns"`
	Error                                  string
	ErrorClass                             string `json:"error_class"`
}

// RunJob runs a job with --json, and requires the exit code.
func (r Runner) RunJob(wantExit int, job string, flags ...string) Report {
	r.T.Helper()
	got := r.Run(append([]string{"run", job, "--json"}, flags...)...)
	if got.Exit != wantExit {
		r.T.Fatalf("run %s %q exited %d, want %d\n%s", job, flags, got.Exit, wantExit, got.Stderr)
	}
	var parsed Report
	if err := json.Unmarshal([]byte(got.Stdout), &parsed); err != nil {
		r.T.Fatalf("standard output is not one JSON object: %v\n%s", err, got.Stdout)
	}
	if wantExit != 0 {
		CheckFailure(r.T, got)
	}
	return parsed
}

// CheckFailure requires that the last line is an error with one Fix, and that
// there is no stack trace.
func CheckFailure(t testing.TB, got Result, mentions ...string) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(got.Stderr), "\n")
	last := lines[len(lines)-1]
	if strings.Count(last, " Fix: ") != 1 || strings.Contains(got.Stderr, "goroutine ") {
		t.Errorf("want an error with one Fix and no stack, got:\n%s", got.Stderr)
	}
	for _, want := range mentions {
		if !strings.Contains(last, want) {
			t.Errorf("the error does not mention %q:\n%s", want, last)
		}
	}
}

// CPUOnlyRunner returns the runner that is built without CUDA.
func CPUOnlyRunner(t *testing.T) Runner {
	return RunnerAt(t, BuildProgram(t, "./cmd/vyre-runtime", "-tags=nocuda,netgo,osusergo"))
}

// OnEachEngine runs a test with a runner on the JIT, and with one on the interpreter.
func OnEachEngine(t *testing.T, test func(t *testing.T, r Runner)) {
	for _, engine := range []cpu.Engine{cpu.JIT, cpu.Interpreter} {
		t.Run(string(engine), func(t *testing.T) {
			device, err := cpu.New(cpu.Options{Engine: engine}).Open(t.Context())
			if err != nil && runtime.GOOS == "linux" && runtime.GOARCH == "amd64" {
				testenv.Missing(t, err.Error())
			} else if err != nil {
				t.Skip(err)
			}
			device.Close()
			test(t, NewRunner(t).WithEnv("VYRE_CPU_ENGINE="+string(engine)))
		})
	}
}
