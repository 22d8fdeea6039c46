// Package harness has what the end-to-end tests share: built programs, runtimes with
// kernels to run, devices that fail on request, and the test driver.
package harness

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/vyre-runtime/vyre/internal/testenv"
)

// Soak is set by the flag -soak, for runs that take many minutes.
var Soak = flag.Bool("soak", false, "run the longest forms of the fault sweeps and of the chaos test")

// buildDir holds the programs that the tests build, for as long as they run.
var buildDir string

// copyTarget is the variable that makes a test binary copy a program, and run no tests.
// See [BuildProgram].
const copyTarget = "VYRE_TEST_COPY_TO"

// Main runs a package's tests, and then removes the programs that they built.
func Main(m *testing.M) {
	if target := os.Getenv(copyTarget); target != "" {
		program, err := os.ReadFile(os.Args[1])
		exitOnError(err)
		exitOnError(os.WriteFile(target, program, 0o755))
		return
	}
	var err error
	buildDir, err = os.MkdirTemp("", "vyre-integration")
	exitOnError(err)
	defer os.RemoveAll(buildDir)
	m.Run()
}

func exitOnError(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// BuildProgram builds a main package without cgo, once for each set of flags, and returns
// the program's path.
//
// It uses `go run`, which keeps the linked program in the build cache, so that each package of
// tests does not link the runner again. The flag -exec makes `go run` start this test binary instead
// of the program, and [Main] then copies the program to the path.
func BuildProgram(t testing.TB, pkg string, flags ...string) string {
	t.Helper()
	self, err := os.Executable()
	Must(t, err)
	name := filepath.Base(pkg)
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return buildOnce(t, fmt.Sprint(pkg, flags), name, func(path string) *exec.Cmd {
		command := exec.Command("go", slices.Concat([]string{"run", "-exec", `"` + self + `"`}, flags, []string{pkg})...)
		command.Env = append(os.Environ(), "CGO_ENABLED=0", copyTarget+"="+path)
		return command
	})
}

// BuildWithCUDA builds the runner with scripts/build-cuda.sh, once for each toolkit and set
// of flags. If toolkit is empty, the script looks for one.
func BuildWithCUDA(t *testing.T, toolkit string, flags ...string) string {
	t.Helper()
	testenv.Tool(t, "cc")
	script := filepath.Join(testenv.Root(t), "scripts", "build-cuda.sh")
	// The space checks that the script quotes its paths. The program is named "runner" so that
	// the runtime's search for a worker cannot find it by chance.
	return buildOnce(t, fmt.Sprint(script, toolkit, flags), "cuda build/runner", func(path string) *exec.Cmd {
		command := exec.Command(script, append([]string{"-o", path}, flags...)...)
		if toolkit != "" {
			command.Env = append(os.Environ(), "CUDA_HOME="+toolkit)
		}
		return command
	})
}

// builds maps the key of a build to a func() (string, error) that runs it once.
var builds sync.Map

// buildOnce runs a command that writes a program to a path, unless a build with the same key
// has run. It returns the path, which ends in name.
func buildOnce(t testing.TB, key, name string, newCommand func(path string) *exec.Cmd) string {
	t.Helper()
	root := testenv.Root(t)
	build, _ := builds.LoadOrStore(key, sync.OnceValues(func() (string, error) {
		dependOnTree(root)
		dir, err := os.MkdirTemp(buildDir, "") //nolint:usetesting // the program outlives the test that built it
		if err != nil {
			return "", err
		}
		path := filepath.Join(dir, name)
		command := newCommand(path)
		command.Dir = root
		if output, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", command, err, output)
		}
		return path, nil
	}))
	path, err := build.(func() (string, error))()
	Must(t, err)
	return path
}

// dependOnTree makes `go test` discard its cached result when a file of the module changes.
// That cache tracks the folders that this process reads, but not what a build reads.
func dependOnTree(root string) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return nil
	})
}
