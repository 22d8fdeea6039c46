package main

import (
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/gpu/worker"
)

// testdata is embedded so that the command runs on a machine without the source.
//
//go:embed testdata
var testdata embed.FS

// file writes out a file of testdata, and returns its path.
func (s *session) file(name string) string {
	return once(s, "testdata/"+name, func() string {
		path := filepath.Join(s.sharedDir, name)
		check(os.WriteFile(path, must(testdata.ReadFile("testdata/"+name)), 0o600))
		return path
	})
}

// tool finds a program on PATH, or skips.
func tool(name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		skipf("%s is not on PATH", name)
	}
	return path
}

// output runs a program that must succeed, with env added to its environment.
func (s *session) output(env []string, program string, args ...string) string {
	var log strings.Builder
	cmd := exec.CommandContext(s.ctx, program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &log
	text, err := cmd.Output()
	if err != nil {
		failf("%s: %v: %s", filepath.Base(program), err, &log)
	}
	return string(text)
}

// buildC compiles a C or C++ file of testdata, and links it with a library. The environment variable
// rootVariable names the folder that holds the library's include and lib. If it is not set, buildC skips.
func (s *session) buildC(name, rootVariable, library string) (program string) {
	root := os.Getenv(rootVariable)
	if root == "" {
		skipf("%s is not set", rootVariable)
	}
	return once(s, name, func() string {
		source := s.file(name)
		lib := filepath.Join(root, "lib")
		program := strings.TrimSuffix(source, filepath.Ext(source))
		compiler := "cc"
		if filepath.Ext(source) == ".cpp" {
			compiler = "c++"
		}
		s.output(nil, tool(compiler), "-O2", "-o", program, source, "-I"+filepath.Join(root, "include"), "-L"+lib, "-Wl,-rpath,"+lib, "-l"+library)
		return program
	})
}

// givenRunner returns the vyre-runtime that -worker names, or else the one beside this program, or "".
func (s *session) givenRunner() string {
	if s.worker != "" {
		return s.worker
	}
	beside, _ := exec.LookPath(filepath.Join(filepath.Dir(must(os.Executable())), "vyre-runtime"))
	return beside
}

// runner returns the path of vyre-runtime, which it builds if none was given.
func (s *session) runner() string {
	return once(s, "runner", func() string {
		if given := s.givenRunner(); given != "" {
			return given
		}
		const source = "github.com/vyre-runtime/vyre/cmd/vyre-runtime"
		if exec.CommandContext(s.ctx, "go", "list", source).Run() != nil {
			skipf("there is no -worker, and no source here to build one from")
		}
		program := filepath.Join(s.sharedDir, "vyre-runtime")
		s.output(nil, "go", "build", "-o", program, source)
		return program
	})
}

// cpuWorker is the CPU device in a worker process.
func (s *session) cpuWorker() gpu.Opener {
	return worker.CPU(cpu.Options{Engine: s.engine}, worker.Options{Program: s.runner()})
}

// start returns a runtime on one device. The runtime is closed when the benchmark ends.
func (s *session) start(device gpu.Opener, config vyre.Config) *vyre.Runtime {
	config.Devices = []gpu.Opener{device}
	config.Store.MemoryOnly = true
	rt := must(vyre.Start(s.ctx, config))
	s.cleanup(func() { _ = rt.Close(context.Background()) })
	return rt
}

// childVariable is the environment variable that makes this program run one of [childRoles], and
// no benchmarks.
const childVariable = "VYRE_BENCH_CHILD"

// childRoles holds, by name, the functions that have to run in a child process.
var childRoles = map[string]func(args []string){}

// inChild runs one of [childRoles] in a new process, and returns what it printed.
func (s *session) inChild(role string, args ...string) string {
	return s.output([]string{childVariable + "=" + role}, must(os.Executable()), args...)
}

// serveChild does the work of this process and exits, if it was started for a child role or as a
// worker. Otherwise it returns.
func serveChild() {
	role := childRoles[os.Getenv(childVariable)]
	if worker.Requested() {
		role = func([]string) { check(worker.Serve()) }
	}
	if role == nil {
		return
	}
	if end := catchExit(func() { role(os.Args[1:]) }); end != nil {
		fmt.Fprintln(os.Stderr, end.why)
		os.Exit(1)
	}
	os.Exit(0)
}
