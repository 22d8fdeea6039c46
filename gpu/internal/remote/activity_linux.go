package remote

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
	"time"
)

func (p *process) activity() activity {
	return activityOf(fmt.Sprintf("/proc/%d/task/", p.cmd.Process.Pid))
}

// activityOf reads the states of the threads in a process's task folder. The process
// is running if any thread is, and stopped only once they all are.
func activityOf(folder string) activity {
	threads, _ := os.ReadDir(folder)
	halted, inKernel := 0, false
	for _, thread := range threads {
		// The state comes after the program's name, which is in parentheses and may itself contain them.
		stat, _ := os.ReadFile(folder + thread.Name() + "/stat")
		state := bytes.TrimSpace(stat[bytes.LastIndexByte(stat, ')')+1:])
		switch {
		case len(state) == 0:
		case state[0] == 'R':
			return running
		case state[0] == 'D':
			inKernel = true
		case state[0] == 'T' || state[0] == 't':
			halted++
		}
	}
	switch {
	case halted > 0 && halted == len(threads):
		return stopped
	case halted == 0 && inKernel:
		return blocked
	default:
		return waiting
	}
}

// freeze stops the process with SIGSTOP, and waits up to exitTimeout for it to stop or exit.
func (p *process) freeze() {
	_ = p.cmd.Process.Signal(syscall.SIGSTOP) // fails only if it has already ended
	const step = 200 * time.Microsecond
	for waited := step; waited < exitTimeout; waited += step {
		if p.activity() == stopped || p.exitsWithin(step) {
			return
		}
	}
}
