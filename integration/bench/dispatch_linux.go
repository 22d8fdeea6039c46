package main

import (
	"os"
	"os/exec"
	"syscall"
	"unsafe"
)

func init() {
	childRoles["echo"] = func([]string) {
		for oneByte(syscall.SYS_READ, 3) && oneByte(syscall.SYS_WRITE, 3) { //nolint:revive // the work is in the condition
		}
	}
}

var theByte byte

// oneByte reads or writes one byte, and reports whether it succeeded. It blocks in the system call
// without telling Go's scheduler, as a C program would.
func oneByte(call, fd uintptr) bool {
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&theByte)), 1)
		if errno != syscall.EINTR {
			return errno == 0 && n == 1
		}
	}
}

// socketRoundTrip returns a function that sends a byte to another process, and waits for it to come back.
func (s *session) socketRoundTrip() func() {
	pair := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	ours := os.NewFile(uintptr(pair[0]), "ours")
	theirs := os.NewFile(uintptr(pair[1]), "theirs")
	defer theirs.Close()
	echo := exec.CommandContext(s.ctx, must(os.Executable()))
	echo.Env, echo.ExtraFiles = append(os.Environ(), childVariable+"=echo"), []*os.File{theirs}
	s.cleanup(func() { _, _ = ours.Close(), echo.Wait() })
	check(echo.Start())
	return func() {
		if fd := uintptr(pair[0]); !oneByte(syscall.SYS_WRITE, fd) || !oneByte(syscall.SYS_READ, fd) {
			failf("the other process hung up")
		}
	}
}
