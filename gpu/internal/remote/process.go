// Package remote runs a device in a worker process. [Open] is the service's half and [Serve] is the
// worker's. Package wire defines the protocol between them.
package remote

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/gpu"
)

// WorkerArgument is the command-line argument that makes a program act as a worker.
const WorkerArgument = "worker"

// Process is implemented by a device in a worker, so that package chaos can inject faults.
type Process interface {
	// Kill and Freeze return once the worker can no longer answer. They do not mark the device as lost. The
	// device has to detect that, as it would in a real failure.
	Kill()
	Freeze()
}

// Command says how to start a worker.
type Command struct {
	Path string
	// Program, if set, remembers the executable of the first worker that starts. Later workers run that
	// executable instead of Path.
	Program *Program
	Args    []string
	// Env overrides this process's environment.
	Env       []string
	Heartbeat gpu.Heartbeat
	// Images, if set, caches the code that the worker compiles, for the workers that replace it.
	Images *ImageCache
	// Logger receives what the worker prints.
	Logger zerolog.Logger
}

const (
	// exitTimeout is how long a worker gets to exit before it is killed.
	exitTimeout = 500 * time.Millisecond
	// reapTimeout bounds the wait for a killed worker. One that is stuck in a driver's
	// kernel module may never end.
	reapTimeout = 10 * time.Second
)

// cannotStart wraps an error from spawn, and adds advice on fixing either the program or the system.
func cannotStart(err error) error {
	fix := AnyWorkerFix
	call, isCall := errors.AsType[*os.SyscallError](err)
	switch {
	case isCall && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOSYS)):
		fix = "the system refuses " + call.Syscall + ", which a worker needs: allow it in the seccomp profile or in systemd's SystemCallFilter"
	case errors.Is(err, syscall.EPERM):
		fix = "the system refuses to start a process: allow clone and execve in the seccomp profile or in systemd's SystemCallFilter"
	case isCall, errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM), errors.Is(err, syscall.EMFILE):
		fix = "raise this service's limits on processes, open files and memory"
	}
	return &gpu.Error{Message: "the worker cannot start", Detail: err.Error(), Fix: fix, Err: err}
}

// channels connect a service and its worker. socket carries requests and replies. batches is a blocking
// socket, since a read through Go's poller would add delay to every batch.
type channels struct {
	socket, batches *os.File
	shared          []byte
}

// process is a worker process, as its service sees it.
type process struct {
	cmd *exec.Cmd
	channels
	exited chan struct{} // closed once the process is reaped and its output read
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has already ended
}

func (p *process) exitsWithin(timeout time.Duration) bool {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-p.exited:
		return true
	case <-timer.C:
		return false
	}
}

// end waits for the process to exit, and kills it after exitTimeout. It returns nil if the process has
// still not exited after reapTimeout.
func (p *process) end() *os.ProcessState {
	if !p.exitsWithin(exitTimeout) {
		p.kill()
		if !p.exitsWithin(reapTimeout) {
			return nil
		}
	}
	return p.cmd.ProcessState
}
