package integration

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/gpu/worker"
)

// readiness is a log that tells of each standby worker that is ready.
type readiness chan struct{}

func (r readiness) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "standby worker is ready") {
		r <- struct{}{}
	}
	return len(line), nil
}

func TestAStandbyWorkerTakesOverIsReplacedAndEndsWithTheRuntime(t *testing.T) {
	program := newRunner(t).path
	ready, injector := make(readiness, 10), chaos.New(1)
	s := startService(t, vyre.Config{Standby: true, Logger: zerolog.New(ready)}, injector.Wrap(worker.CPU(cpu.Options{}, worker.Options{Program: program})))
	<-ready
	before := workersOf(os.Getpid())
	inject(t, injector, chaos.Kill)
	s.mustStep()
	<-ready
	after := workersOf(os.Getpid())
	spares := slices.DeleteFunc(slices.Clone(after), func(pid int) bool { return slices.Contains(before, pid) })
	if len(before) != 2 || len(after) != 2 || len(spares) != 1 {
		t.Fatalf("the workers were %v, and are %v", before, after)
	}

	wantError(t, syscall.Kill(spares[0], syscall.SIGKILL), nil)
	<-ready
	if s.mustStep(); s.Stats().Restarts != 1 {
		t.Errorf("the standby's death restarted the device: %+v", s.Stats())
	}
	if wantError(t, s.Close(t.Context()), nil); len(workersOf(os.Getpid())) != 0 {
		t.Errorf("the workers %v are left", workersOf(os.Getpid()))
	}
}
