package integration

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestSettingsReachARun(t *testing.T) {
	dir := filepath.Dir(writeFiles(t, map[string]string{"vyre.toml": "devices = ['cpu:1']\nstore.root = 'kept'\nrecovery.retry = false\netcd.password = 'hunter2'"}))
	file := filepath.Join(dir, "vyre.toml")
	r := newRunner(t).withEnv("VYRE_PTX_SOURCE_CACHE_DIR=", "VYRE_CONFIG="+file)
	fromEnv := r.withEnv("VYRE_DEVICES=cpu:2")
	for want, got := range map[string]report{
		"cpu:1": r.runJob(0, cudaHistogramJob),
		"cpu:2": fromEnv.runJob(0, cudaHistogramJob),
		"cpu:3": fromEnv.runJob(0, cudaHistogramJob, "--device", "cpu:3", "--isolate"),
	} {
		if got.Device != want {
			t.Errorf("ran on %s, not %s", got.Device, want)
		}
	}
	r.runJob(1, cudaHistogramJob, "--inject", "lost@1")
	r.runJob(0, cudaHistogramJob, "--inject", "lost@1", "--no-retry=false")
	if got := r.run("cache", "list"); !strings.Contains(got.stdout, "1 entry") || !strings.Contains(got.stdout, filepath.Join(dir, "kept")) {
		t.Error(got)
	}
	shown := strings.Join(strings.Fields(fromEnv.run("config", "--standby").stdout), " ")
	for _, want := range []string{"devices cpu:2 VYRE_DEVICES", "standby true --standby", "recovery.retry false " + file + ":3", "etcd.password [redacted]"} {
		if !strings.Contains(shown, want) {
			t.Errorf("no %q in %s", want, shown)
		}
	}
	if got := r.runJob(2, cudaHistogramJob, "--config", "missing.toml"); !strings.Contains(got.Error, "missing.toml: cannot read") {
		t.Error(got)
	}
}

// onTerminal returns what a command writes to a terminal.
func onTerminal(t *testing.T, r runner, args ...string) string {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("this machine has no terminals:", err)
	}
	defer screen.Close()
	number, _ := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	_ = unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0) // The open fails if this has.
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	command := r.command(args...)
	command.Stdout, command.Stderr = terminal, terminal
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	terminal.Close()
	shown, _ := io.ReadAll(screen) // It ends in EIO.
	if err := command.Wait(); err != nil {
		t.Fatalf("%v: %s", err, shown)
	}
	return string(shown)
}

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	r := newRunner(t).withEnv("TERM=xterm", "NO_COLOR=", "CUDA_VISIBLE_DEVICES=-1")
	for _, args := range [][]string{{"doctor"}, {"run", cudaHistogramJob}} {
		piped := r.run(args...)
		for where, text := range map[string]string{
			"a terminal": onTerminal(t, r, args...), "a pipe": piped.stdout + piped.stderr,
			"NO_COLOR": onTerminal(t, r.withEnv("NO_COLOR=1"), args...), "TERM=dumb": onTerminal(t, r.withEnv("TERM=dumb"), args...),
		} {
			if strings.Contains(text, "\x1b[") != (where == "a terminal") {
				t.Errorf("%s with %s: %.300q", args[0], where, text)
			}
		}
	}
}

// marked finds the processes that have inherited a variable.
func marked(variable string) (found []string) {
	all, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range all {
		if environment, _ := os.ReadFile(path); strings.Contains(string(environment), variable+"\x00") {
			found = append(found, filepath.Dir(path))
		}
	}
	return found
}

func TestCtrlCEndsEveryCommandCleanly(t *testing.T) {
	const endless = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry k(.param .u64 p)\n{\nagain: bra again;\n}\n"
	job := writeFiles(t, map[string]string{"k.ptx": endless, "job.toml": "kernel = 'k.ptx'\ngrid = [1]\nblock = [1]\n[[arg]]\ntype = 'u8'\nlen = 1\nsave = 'out'"})
	dir := filepath.Dir(job)
	// A command that reads the pipe is known to be waiting once the pipe opens.
	for _, test := range []struct{ line, awaited string }{
		{"run " + job + " --device cpu --isolate --standby", "running: 0 of 1 launches done"},
		{"chaos --dispatches 100000000 --callers 2 --device cpu", "of 100000000 dispatches made"},
		{"doctor --worker " + script(t, `: >"$PIPE"; read -r _ <&3`), ""},
		{"devices --device cuda:0 --worker " + script(t, `: >"$PIPE"; read -r _ <&3`), ""},
		{"classify PIPE", ""},
		{"plan PIPE", ""},
		{"graph components PIPE --save " + filepath.Join(dir, "out"), ""},
		{"cache list --config PIPE", ""},
	} {
		t.Run(strings.Fields(test.line)[0], func(t *testing.T) {
			t.Parallel()
			pipe := filepath.Join(t.TempDir(), "pipe")
			if err := unix.Mkfifo(pipe, 0o600); err != nil {
				t.Fatal(err)
			}
			command := newRunner(t).withEnv("PIPE=" + pipe).command(strings.Fields(strings.ReplaceAll(test.line, "PIPE", pipe))...)
			command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			stderr, _ := command.StderrPipe()
			if err := command.Start(); err != nil {
				t.Fatal(err)
			}
			log := bufio.NewScanner(stderr)
			if test.awaited == "" {
				mode := map[bool]int{true: os.O_WRONLY, false: os.O_RDONLY}[strings.Contains(test.line, "PIPE")]
				end, err := os.OpenFile(pipe, mode, 0)
				if err != nil {
					t.Fatal(err)
				}
				defer end.Close()
			}
			for test.awaited != "" && log.Scan() {
				if strings.Contains(log.Text(), test.awaited) {
					break
				}
			}
			_ = syscall.Kill(-command.Process.Pid, syscall.SIGINT) // A terminal signals the whole group.
			defer time.AfterFunc(time.Minute, func() { _ = command.Process.Kill() }).Stop()
			var rest strings.Builder
			for log.Scan() {
				fmt.Fprintln(&rest, log.Text())
			}
			if _ = command.Wait(); command.ProcessState.ExitCode() != 1 {
				t.Errorf("%v: %s", command.ProcessState, &rest)
			}
			checkFailure(t, result{stderr: rest.String()}, "interrupted")
			if files, _ := os.ReadDir(dir); len(files) != 2 || len(marked("PIPE="+pipe)) > 0 {
				t.Errorf("left behind: %v and %v", files, marked("PIPE="+pipe))
			}
		})
	}
}
