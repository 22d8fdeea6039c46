package nvrtc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/vyre-runtime/vyre/gpu/cuda"
	"github.com/vyre-runtime/vyre/internal/diag"
)

const (
	maxReplyBytes = 1 << 30
	// maxOutputBytes is how much of what a worker prints is kept, to say why it died.
	maxOutputBytes = 4 << 10
	// outputTimeout bounds the wait for a dead worker's pipes. A child of the worker may be holding them
	// open.
	outputTimeout = 200 * time.Millisecond

	fixWorker = "put the vyre-runtime of this release, built without -tags nocuda, on PATH or name it in VYRE_WORKER"
	fixNVRTC  = "install it, as part of NVIDIA's CUDA toolkit or as conda-forge's cuda-nvrtc, and set CUDA_HOME to the folder " +
		"that has its lib or lib64, or put libnvrtc.so on LD_LIBRARY_PATH; it needs no GPU"
)

// Error means that a compile gave no verdict on the source, because the worker crashed or ran out of time.
type Error struct{ Message, Fix string }

func (e *Error) Error() string { return diag.WithFix(e.Explain()) }

// Explain implements [diag.Explainer].
func (e *Error) Explain() (problem, fix string) { return e.Message, e.Fix }

func unavailable(message, fix string) error {
	return &diag.Error{Message: message, Fix: fix, Err: ErrUnavailable}
}

// runWorker starts a worker, sends it one request, and returns the reply. The process has ended when
// runWorker returns.
func runWorker(ctx context.Context, worker string, request *Request, limit time.Duration) (*Reply, error) {
	path, err := cuda.FindWorker(cuda.Options{Worker: worker})
	if err != nil {
		return nil, unavailable("NVRTC runs in a worker, and "+diag.WithoutFix(err), fixWorker)
	}
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	command := exec.CommandContext(limited, path, "worker")
	// NVRTC would otherwise keep a second copy of each result in the driver's cache.
	command.Env = append(os.Environ(), taskVariable+"="+protocol, "CUDA_CACHE_DISABLE=1")
	output := new(firstBytes)
	command.Stdin = bytes.NewReader(input)
	command.Stdout = output
	command.Stderr = output
	command.WaitDelay = outputTimeout
	if err := confine(command); err != nil {
		return nil, err
	}

	reply, err := run(command)
	switch {
	case err == nil && reply.NotBuilt:
		return nil, unavailable("NVRTC cannot be loaded: the worker was built without CUDA", fixWorker)
	case err == nil && reply.Unavailable != "":
		return nil, unavailable("NVRTC, which compiles CUDA C++, cannot be loaded: "+reply.Unavailable, fixNVRTC)
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, &Error{fmt.Sprintf("NVRTC did not finish within %v, and was stopped", limit),
			"look for templates or macros that expand without end, or allow more time with vyre.CompileTimeout or a job's compile_timeout"}
	case request.Source == nil:
		return nil, unavailable(fmt.Sprintf("the worker %s did not load NVRTC: %v%s", path, err, output.quote()), fixWorker+"; if it is, reinstall NVRTC")
	}
	return nil, &Error{fmt.Sprintf("NVRTC crashed on %s: %v%s", filepath.Base(request.Source.Name), err, output.quote()),
		"check that the machine has memory to spare; if it recurs, simplify the source or try another release of NVRTC"}
}

// run starts the worker, and reads its reply while it waits for it to end.
func run(command *exec.Cmd) (*Reply, error) {
	replyReader, replyWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer replyReader.Close()
	command.ExtraFiles = []*os.File{replyWriter}

	// The worker is killed when the thread that started it ends, so hold on to that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = command.Start()
	_ = replyWriter.Close() // nothing was written to it
	if err != nil {
		return nil, err
	}
	reply := new(Reply)
	decoded := make(chan error, 1)
	go func() {
		decoded <- json.NewDecoder(io.LimitReader(replyReader, maxReplyBytes)).Decode(reply)
		_ = replyReader.Close() // If the worker writes more, it must fail and not block.
	}()
	exit := command.Wait()
	if exit != nil {
		_ = replyReader.Close() // This ends the read.
	}
	switch err := <-decoded; {
	case err == nil:
		return reply, nil
	case exit != nil:
		return nil, exit
	}
	return nil, errors.New("it ended with no answer")
}

// firstBytes keeps the start of what a worker prints.
type firstBytes struct{ kept []byte }

func (f *firstBytes) Write(p []byte) (int, error) {
	f.kept = append(f.kept, p[:min(len(p), maxOutputBytes-len(f.kept))]...)
	return len(p), nil
}

// quote returns the first line of the output as a suffix for an error message, or "" if there is none.
func (f *firstBytes) quote() string {
	line, _, _ := strings.Cut(strings.TrimSpace(string(f.kept)), "\n")
	if line == "" {
		return ""
	}
	return fmt.Sprintf(", after printing %.200q", diag.ForeignText(line))
}
