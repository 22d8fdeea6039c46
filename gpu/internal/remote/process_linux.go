package remote

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vyre-runtime/vyre/gpu/internal/wire"
)

// The descriptors that a worker inherits.
const (
	socketFD = 3
	sharedFD = 4
	batchFD  = 5
	// programFD is the worker's own program, if that is no longer at its path.
	programFD = 6
)

// outputTimeout bounds the wait for a dead worker's output. A child of the worker may be holding the pipe
// open.
const outputTimeout = 200 * time.Millisecond

// openExecutable opens a program with O_PATH, which needs no permission to read it. For this process's
// own path it opens the running program, which the path may no longer name.
func openExecutable(path string) (*os.File, error) {
	if self, _ := os.Executable(); path == self {
		path = "/proc/self/exe"
	}
	return os.OpenFile(path, unix.O_PATH, 0)
}

// spawn starts a worker process with its two sockets and its shared memory. The worker's output goes to
// out.
func spawn(program *executable, command Command, out *output) (_ *process, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	// The service closes its copy of the worker's end, or it would not see the socket close when the worker dies.
	workerSocket := os.NewFile(uintptr(pair[1]), "worker socket")
	defer workerSocket.Close()

	p := &process{exited: make(chan struct{})}
	if p.socket, err = pollable(pair[0]); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = p.socket.Close()
			_ = p.batches.Close()
			unmap(p.shared)
		}
	}()
	if pair, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	p.batches = os.NewFile(uintptr(pair[0]), "worker batches")
	workerBatches := os.NewFile(uintptr(pair[1]), "worker batches")
	defer workerBatches.Close()
	memory, err := newSharedMemory()
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	if p.shared, err = mapShared(int(memory.Fd())); err != nil {
		return nil, err
	}

	p.cmd = exec.Command(program.path, command.Args...)
	p.cmd.Env = append(os.Environ(), command.Env...)
	p.cmd.ExtraFiles = []*os.File{workerSocket, memory, workerBatches}
	// Start the program by its path if that still works, since ps shows the path and a wrapper script may
	// depend on it.
	if program.moved() {
		p.cmd.Path = "/proc/self/fd/" + strconv.Itoa(programFD)
		p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, program.file)
	}
	p.cmd.Stdout, p.cmd.Stderr = out, out
	p.cmd.WaitDelay = outputTimeout
	// In a group of its own, the worker does not get the terminal's Ctrl-C.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}

	started := make(chan error)
	go func() {
		// Pdeathsig fires when the forking thread ends, so keep this thread for as long as the worker
		// lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // the outcome is in ProcessState
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// newSharedMemory creates the memory that a service shares with its worker. The size is sealed, so that a
// worker cannot shrink the file and make the service fault on its mapping.
func newSharedMemory() (*os.File, error) {
	fd, err := unix.MemfdCreate("vyre-worker", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "worker memory")
	err = file.Truncate(wire.SharedBytes)
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func mapShared(fd int) ([]byte, error) {
	shared, err := unix.Mmap(fd, 0, wire.SharedBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return shared, os.NewSyscallError("mmap", err)
}

func unmap(shared []byte) {
	if shared != nil {
		_ = unix.Munmap(shared) // fails only for what Mmap did not return
	}
}

// pollable makes a File whose reads and writes Close can interrupt.
func pollable(fd int) (*os.File, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	return os.NewFile(uintptr(fd), "worker socket"), nil
}

// hangUp shuts down the batch socket, which ends any blocked read or write. Data that has already arrived
// can still be read.
func (p *process) hangUp() {
	if raw, err := p.batches.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) })
	}
}

// inherit runs in the worker, and opens the sockets and the shared memory that spawn passed down.
func inherit() (c channels, err error) {
	var stat unix.Stat_t
	if unix.Fstat(socketFD, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return c, errors.New("it was given no socket")
	}
	unix.CloseOnExec(socketFD)
	if c.shared, err = mapShared(sharedFD); err != nil {
		return c, err
	}
	_ = unix.Close(sharedFD)
	// A service of another protocol version may pass no such socket. It must still get the
	// greeting, so that it can report the mismatch.
	if unix.Fstat(batchFD, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
		unix.CloseOnExec(batchFD)
		c.batches = os.NewFile(batchFD, "worker batches")
	}
	c.socket, err = pollable(socketFD)
	return c, err
}

func yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
