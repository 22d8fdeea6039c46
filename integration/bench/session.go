package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

type benchmark struct {
	name string
	run  func(*session)
}

var benchmarks []benchmark

// register adds a benchmark, named as "group/what". run must check its own results, and
// give its figures to [session.report].
func register(name string, run func(*session)) { benchmarks = append(benchmarks, benchmark{name, run}) }

// earlyExit is the panic value that stops a benchmark early. Only the benchmark's own goroutine may
// panic with it, so other goroutines must not call skipf, failf, check or must.
type earlyExit struct {
	status status
	why    string
}

// skipf ends a benchmark that cannot run on this machine.
func skipf(format string, args ...any) { panic(earlyExit{notRun, fmt.Sprintf(format, args...)}) }

// failf ends a benchmark that got a wrong result or an error.
func failf(format string, args ...any) { panic(earlyExit{failed, fmt.Sprintf(format, args...)}) }

func check(err error) {
	if err != nil {
		failf("%v", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// catchExit runs work, and returns the earlyExit that stopped it, or nil.
func catchExit(work func()) (end *earlyExit) {
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case earlyExit:
			end = &raised
		default:
			panic(raised)
		}
	}()
	work()
	return nil
}

// sharedState is what all the benchmarks in one run of the command share.
type sharedState struct {
	options
	results *results
	// sharedDir is a temporary folder that lasts until the command ends.
	sharedDir string
	// cache holds the results of [once].
	cache map[string]any
}

// session is one run of one benchmark. Its methods open devices, time work and report rows.
type session struct {
	*sharedState
	ctx      context.Context
	name     string
	cleanups []func()
}

func runBenchmarks(ctx context.Context, o options, chosen []benchmark, progress io.Writer) *results {
	all := &sharedState{options: o, results: newResults(o), cache: map[string]any{}}
	defer func() { os.RemoveAll(all.sharedDir) }()
	for _, m := range chosen {
		if ctx.Err() != nil {
			break
		}
		s := &session{sharedState: all, ctx: ctx, name: m.name}
		began := time.Now()
		end := catchExit(func() {
			defer s.close()
			if all.sharedDir == "" {
				all.sharedDir = must(os.MkdirTemp("", "vyre-bench"))
			}
			m.run(s)
		})
		if end != nil {
			all.results.Rows = append(all.results.Rows, printedRow{Measure: m.name, Status: end.status, Note: end.why})
		}
		debug.FreeOSMemory() // so that the next benchmark does not pay for this one's garbage
		fmt.Fprintf(progress, "%s took %.1f s\n", m.name, time.Since(began).Seconds())
	}
	return all.results
}

// cleanup registers a function to run when the benchmark ends, or at an earlier [session.close].
func (s *session) cleanup(undo func()) { s.cleanups = append(s.cleanups, undo) }

// close runs the cleanups so far, newest first. The session can still be used afterwards.
func (s *session) close() {
	for _, undo := range slices.Backward(s.cleanups) {
		undo()
	}
	s.cleanups = nil
}

// once calls build the first time that it sees a key, and returns the same value after that. It is for
// things that several benchmarks need, such as a peer's program.
func once[T any](s *session, key string, build func() T) T {
	if _, ok := s.cache[key]; !ok {
		s.cache[key] = build()
	}
	return s.cache[key].(T)
}

// tryPeer runs the part of a benchmark that needs a peer. If peers are turned off, or if work calls
// skipf, the benchmark goes on and tryPeer returns the reason. The caller should put the reason in
// the row's note, and leave the row's peer zero. A failure in work still fails the benchmark.
func (s *session) tryPeer(work func()) (whyNot string) {
	if !s.peers {
		return "-peers=false"
	}
	end := catchExit(work)
	if end == nil {
		return ""
	}
	if end.status == failed {
		panic(*end)
	}
	return end.why
}

// sized returns full, or quick under -quick.
func (s *session) sized(full, quick int) int {
	if s.quick {
		return quick
	}
	return full
}

// scaled returns a size or a count. Under -quick it is divided by 64, but is at least 1.
func (s *session) scaled(n int) int {
	if s.quick {
		return max(n/64, 1)
	}
	return n
}

func (s *session) tempDir() string {
	dir := must(os.MkdirTemp(s.sharedDir, ""))
	s.cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// cpu is the CPU device with the chosen engine. Zero cores means all.
func (s *session) cpu(cores int) gpu.Opener {
	return cpu.New(cpu.Options{Engine: s.engine, Cores: cores})
}

// open returns a device that is closed when the benchmark ends.
func (s *session) open(o gpu.Opener) gpu.Device {
	d := must(o.Open(s.ctx))
	s.cleanup(func() { d.Close() })
	return d
}
