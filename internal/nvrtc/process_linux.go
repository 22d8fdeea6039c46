package nvrtc

import (
	"os/exec"
	"syscall"
)

// confine puts the worker in a process group of its own, so that cancelling the command also kills the
// worker's children. It also makes the worker die if the service does.
func confine(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return nil
}
