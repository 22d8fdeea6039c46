package remote

import (
	"context"
	"os"
	"sync"

	"github.com/vyre-runtime/vyre/internal/standby"
)

// Program remembers the worker executable that a device first started. The device's restarts then run the
// same program, even if a deploy has since removed or replaced the file. The zero Program is ready for use,
// and a nil one remembers nothing.
type Program struct {
	mu    sync.Mutex
	first *executable
	// runtimes counts the runtimes that have opened the device and are not yet closed.
	runtimes int
}

// executable is a program's absolute path, and the file that the path once named.
type executable struct {
	path string
	file *os.File
}

// Path returns the remembered worker's path. Until there is one, it calls find.
func (p *Program) Path(find func() (Worker, error)) (string, error) {
	if first := p.remembered(); first != nil {
		return first.path, nil
	}
	worker, err := find()
	return worker.Path, err
}

func (p *Program) remembered() *executable {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.first
}

// open returns the remembered worker, or else the file that is at path now.
// The caller passes the result to closeUnlessRemembered.
func (p *Program) open(path string) (*executable, error) {
	if first := p.remembered(); first != nil {
		return first, nil
	}
	file, err := openExecutable(path)
	if err != nil {
		return nil, err
	}
	return &executable{path, file}, nil
}

// remember keeps a program for later starts. It is called only once the program has proved
// to be a worker, so that a wrong program can still be replaced while the service runs.
func (p *Program) remember(e *executable) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.first == nil {
		p.first = e
	}
}

func (p *Program) closeUnlessRemembered(e *executable) {
	if e != p.remembered() {
		_ = e.file.Close() // nothing was written to it
	}
}

// holdFor keeps the worker's file open until the runtime that is opening the device closes.
// If no runtime is opening it, the garbage collector closes the file.
func (p *Program) holdFor(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if standby.AfterClose(ctx, p, p.release) {
		p.runtimes++
	}
}

func (p *Program) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runtimes--
	if p.runtimes == 0 && p.first != nil {
		_ = p.first.file.Close() // nothing was written to it
		p.first = nil
	}
}

// moved reports whether the path no longer names the file.
func (e *executable) moved() bool {
	now, err := os.Stat(e.path)
	if err != nil {
		return true
	}
	then, err := e.file.Stat()
	return err != nil || !os.SameFile(then, now)
}
