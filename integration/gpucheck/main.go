// Command gpucheck runs the tests and benchmarks that need a real GPU, on both of vyre's bindings of
// the CUDA driver. scripts/build-gpu-check.sh puts it in a folder, beside an archive of the programs
// and files that it needs.
//
// It keeps going after a failure, prints a table last, and writes results.json and a log
// of each step to the folder that its argument names. It exits with 0 only if every step
// passed. A step does not pass if one of its tests skips, or if there was no time left for it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// timeLimit bounds the whole check.
const timeLimit = 7*time.Minute + 40*time.Second

var bindings = []string{"purego", "gorgonia"}

// check is one run of the command.
type check struct {
	// root holds the unpacked archive, and output the results.
	root, output string
	report       report
}

func main() {
	if len(os.Args) != 2 || strings.HasPrefix(os.Args[1], "-") {
		fmt.Fprintln(os.Stderr, "usage: run FOLDER\n\nChecks the first GPU, and writes results.json and logs to FOLDER.")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "gpucheck:", err)
		os.Exit(1)
	}
}

func run(output string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	start := time.Now()

	c := new(check)
	if c.output, err = filepath.Abs(output); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(c.output, "logs"), 0o755); err != nil {
		return fmt.Errorf("%w. Fix: name a folder that can be written", err)
	}
	if c.root, err = os.MkdirTemp("", "vyre-gpu-check"); err != nil {
		return fmt.Errorf("%w. Fix: set TMPDIR to a folder that can be written", err)
	}
	defer os.RemoveAll(c.root)
	if err := c.unpack(ctx); err != nil {
		return err
	}

	err = c.findGPU(ctx)
	if err == nil {
		c.runSteps(ctx)
	} else {
		c.report.Error = err.Error()
	}
	c.report.Seconds = time.Since(start).Seconds()
	c.report.Passed = err == nil && c.report.failures() == 0
	if err := c.report.save(filepath.Join(c.output, "results.json")); err != nil {
		return err
	}
	if err != nil {
		return err
	}
	c.report.print(os.Stdout)
	if !c.report.Passed {
		return fmt.Errorf("%d steps did not pass. Fix: see their logs in %s", c.report.failures(), filepath.Join(c.output, "logs"))
	}
	return nil
}

func (c *check) unpack(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	archive := filepath.Join(filepath.Dir(self), "check.tar.gz")
	if log, err := exec.CommandContext(ctx, "tar", "-xzf", archive, "-C", c.root).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot unpack %s: %w: %s Fix: copy the whole folder, and put tar and gzip on PATH", archive, err, log)
	}
	return nil
}

func (c *check) runner(binding string) string {
	return filepath.Join(c.root, "bin", binding, "vyre-runtime")
}

// findGPU records the model of the first GPU in the report. Every step uses that GPU.
func (c *check) findGPU(ctx context.Context) error {
	var complaint strings.Builder
	list := exec.CommandContext(ctx, c.runner(bindings[0]), "devices", "--json", "--device", "cuda:0")
	list.Stderr = &complaint
	text, err := list.Output()
	if err != nil {
		return errors.New("there is no GPU to check: " + strings.TrimSpace(complaint.String()))
	}
	var listed struct{ Devices []struct{ Model string } }
	if json.Unmarshal(text, &listed) != nil || len(listed.Devices) == 0 || listed.Devices[0].Model == "" {
		return fmt.Errorf("there is no GPU to check: the runner listed %s", text)
	}
	c.report.GPU = listed.Devices[0].Model
	c.report.Rehearsal = strings.Contains(c.report.GPU, "test driver")
	return nil
}
