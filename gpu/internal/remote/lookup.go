package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
)

const (
	workerVariable = "VYRE_WORKER"
	runnerName     = "vyre-runtime"
	runnerPackage  = "github.com/vyre-runtime/vyre/cmd/" + runnerName
)

// WorkerFix says how to get a worker.
const WorkerFix = "install the " + runnerName + " of this release (`go install " + runnerPackage + "`, without -tags nocuda), " +
	"and put it on PATH or name it in " + workerVariable + "; or ask for a CPU device (--device cpu)"

// AnyWorkerFix says how to get a worker for any kind of device.
const AnyWorkerFix = "put the " + runnerName + " of this release on PATH, or name it in " + workerVariable

// Worker is the program that hosts devices.
type Worker struct {
	Path string
	// Explicit means that the configuration or the environment names the program, so it was not searched
	// for.
	Explicit bool
}

// Lookup holds the inputs of the search for a worker program.
type Lookup struct {
	// Named is the program that the configuration or the environment names.
	Named string
	// Self is this process's executable, or "" if that is unknown.
	Self string
	// SelfIsRunner means that this process is the runner, however it was built.
	SelfIsRunner bool
	// SelfIsWorker means that this process is the runner, and has a binding of the CUDA driver.
	SelfIsWorker bool
}

// NewLookup returns the Lookup for this process. configured is the worker that the configuration names, or
// "".
func NewLookup(configured string) Lookup {
	l := Lookup{Named: configured}
	if l.Named == "" {
		l.Named = os.Getenv(workerVariable)
	}
	l.Self, _ = os.Executable()
	if info, ok := debug.ReadBuildInfo(); ok && info.Path == runnerPackage {
		l.SelfIsRunner = true
		l.SelfIsWorker = cuapi.Open != nil
	}
	return l
}

// Find returns a worker for GPUs. It takes the named program if there is one, or else this program if it is
// the runner built with CUDA, or else a runner beside this program or on PATH.
func (l Lookup) Find() (Worker, error) { return l.find("CUDA worker", WorkerFix) }

// FindAny is Find for a device that any build of the runner can host.
func (l Lookup) FindAny() (Worker, error) {
	l.SelfIsWorker = l.SelfIsRunner
	return l.find("worker", AnyWorkerFix)
}

func (l Lookup) find(what, fix string) (Worker, error) {
	if l.Named != "" {
		path, err := exec.LookPath(l.Named)
		if err == nil {
			path, err = filepath.Abs(path) // the service may change its folder
		}
		if err != nil {
			return Worker{Explicit: true}, &gpu.Error{
				Message: "the " + what + " cannot be run",
				Detail:  fmt.Sprintf("%q: %v", l.Named, rootCause(err)),
				Fix:     fix,
				Err:     err,
			}
		}
		return Worker{Path: path, Explicit: true}, nil
	}
	if l.SelfIsWorker && l.Self != "" {
		return Worker{Path: l.Self}, nil
	}

	missing := &gpu.Error{
		Message: "no " + what + " was found",
		Detail:  workerVariable + " is not set, and there is no " + runnerName + " beside this program or on PATH",
		Fix:     fix,
	}
	for _, folder := range append([]string{filepath.Dir(l.Self)}, filepath.SplitList(os.Getenv("PATH"))...) {
		if !filepath.IsAbs(folder) {
			continue // as os/exec does, never run what the working folder happens to hold
		}
		path, err := exec.LookPath(filepath.Join(folder, runnerName))
		switch {
		case err != nil:
		case sameFile(path, l.Self):
			missing.Detail = "this " + runnerName + " was built without CUDA, " + workerVariable + " is not set, and there is no other on PATH"
		default:
			return Worker{Path: path}, nil
		}
	}
	return Worker{}, missing
}

// rootCause drops the wrappers that repeat the path.
func rootCause(err error) error {
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		return inPath.Err
	}
	if inExec, ok := errors.AsType[*exec.Error](err); ok {
		return inExec.Err
	}
	return err
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
