// Command bench runs every benchmark beside its peer, checks the results, and
// prints a table. docs/performance.md holds the figures.
//
//	go run ./integration/bench                          # everything
//	go run ./integration/bench -run cpu/matmul -peers=false
//
// The benchmarks under gpu/ run where there is an NVIDIA GPU. For a machine with no
// Go or no headers, scripts/build-cuda.sh --bench makes one program that needs
// only the driver.
//
// The command exits with 1 if a result was wrong or a benchmark failed. A missed target
// only shows in its row, because a busy machine can cause one.
//
// # Terms
//
//   - A benchmark is a named function, such as cpu/matmul, that runs some work, checks the result and
//     reports rows. To add one, add a file whose init calls [register].
//   - A [session] is one run of one benchmark. It plays the part of a testing.B.
//   - A peer is the baseline that vyre is compared with, such as PoCL, cuBLAS or plain Go. It can also be
//     vyre itself, used another way. "Ours" is vyre's side of the comparison.
//   - A [contender] is one side of a comparison, as a function that returns a time.
//     [session.bestTimes] runs contenders in turns.
//   - A [row] is one line of the table: our figure, the peer's, and a target. The table and the JSON
//     give its name under "measure".
//   - A [workload] is a kernel with its data, and a plain Go version that gives the expected output.
//   - The [suite] is the set of workloads on which the CPU device is compared with PoCL.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu"
)

// options are the flags that apply to every benchmark.
type options struct {
	peers  bool
	quick  bool
	engine cpu.Engine
	worker string
}

func main() {
	serveChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (exitCode int) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	pattern := flags.String("run", "", "run only the benchmarks whose names match this `regexp`")
	list := flags.Bool("list", false, "print the names of the benchmarks, and run none")
	jsonFile := flags.String("json", "", "also write the rows and the hardware as JSON to this `file`; - prints it in place of the table")
	profileFile := flags.String("cpuprofile", "", "write a CPU profile of this process to this `file`")
	flags.BoolVar(&o.peers, "peers", true, "run the peers too")
	flags.BoolVar(&o.quick, "quick", false, "check the results at small sizes; the figures mean little, and no target is judged")
	flags.StringVar((*string)(&o.engine), "cpu-engine", os.Getenv("VYRE_CPU_ENGINE"), "the CPU device's `engine`: jit, avx2 or interpreter")
	flags.StringVar(&o.worker, "worker", os.Getenv("VYRE_WORKER"), "the vyre-runtime `program` to use (default: the one beside this program, else one built from source)")
	if flags.Parse(args) != nil {
		return 2
	}
	usageError := func(problem any, fix string) int {
		fmt.Fprintf(stderr, "bench: %v. Fix: %s.\n", problem, fix)
		return 2
	}
	if flags.NArg() > 0 {
		return usageError(fmt.Sprintf("%q is not a flag", flags.Arg(0)), "choose benchmarks with -run")
	}
	matcher, err := regexp.Compile(*pattern)
	if err != nil {
		return usageError(err, "give -run a regular expression")
	}
	chosen := slices.DeleteFunc(slices.Clone(benchmarks), func(m benchmark) bool { return !matcher.MatchString(m.name) })
	if len(chosen) == 0 {
		return usageError(fmt.Sprintf("no benchmark matches %q", *pattern), "see their names with -list")
	}
	if *list {
		for _, m := range chosen {
			fmt.Fprintln(stdout, m.name)
		}
		return 0
	}

	table, jsonOutput := stdout, io.Discard
	if *jsonFile == "-" {
		table, jsonOutput = io.Discard, stdout
	} else if *jsonFile != "" {
		file, err := os.Create(*jsonFile)
		if err != nil {
			return usageError(err, "give -json a file that can be written")
		}
		defer file.Close()
		jsonOutput = file
	}
	if *profileFile != "" {
		file, err := os.Create(*profileFile)
		if err == nil {
			defer file.Close()
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return usageError(err, "give -cpuprofile a file that can be written")
		}
		defer pprof.StopCPUProfile()
	}

	r := runBenchmarks(ctx, o, chosen, stderr)
	r.writeTable(table)
	if err := r.writeJSON(jsonOutput); err != nil {
		return usageError(err, "give -json a file that can be written")
	}
	if ctx.Err() != nil || slices.ContainsFunc(r.Rows, func(l printedRow) bool { return l.Status == failed }) {
		return 1
	}
	return 0
}
