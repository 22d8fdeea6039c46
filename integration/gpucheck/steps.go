package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// step is some tests of one package, or the benchmarks.
type step struct {
	name string
	// pkg is the folder of the tests. It is empty for the benchmarks.
	pkg   string
	tests []string
	// alone means that the step needs the GPU to itself: for its memory, or for its timing.
	alone bool
	// needsNVRTC means that the step needs NVRTC. The other steps need only the driver.
	needsNVRTC bool
}

// realGPU is the package of the end-to-end tests that need a GPU.
const realGPU = "integration/realgpu"

// steps are run for each binding. To add a feature, name its test here.
var steps = []step{
	{name: "chaos", pkg: realGPU, tests: []string{"TestChaosOnARealGPU"}},
	{name: "jobs", pkg: realGPU, tests: []string{"TestCUDAJobsOnARealGPU"}},
	{name: "device", pkg: realGPU, tests: []string{"TestCUDADeviceOnARealGPU"}},
	{name: "language", pkg: "engine", tests: []string{
		"TestLanguageAgreesWithGo", "TestTrapsAgreeWithGo", "TestCornersOfConstantsAndSyntax", "TestTheTrapReportedIsThatOfOneThread",
		"TestOperatorsAgreeWithGoOnEdgeValues", "TestTypesAgreeWithGo", "TestLibraryAgreesWithGo", "TestTrapsInHelpersAgreeWithGo",
		"TestMathIsWithinAFewUlpsOfGo", "TestSincosKeepsItsDigitsNearZeros",
	}},
	{name: "functions", pkg: "engine", tests: []string{"TestFunctionValuesAgreeWithGo", "TestComplexNumbersAgreeWithGo"}},
	{name: "go-tensor-cores", pkg: "engine", tests: []string{
		"TestMatrixProductsAgreeWithGo", "TestTheTensorCoreProductIsRight", "TestMatchesAndDotProductsAgreeWithGo",
		"TestDynamicSharedMemoryHasTheSizeOfTheLaunch", "TestSmallScalarsMoveSixteenBytesAtATime",
	}},
	{name: "random-kernels", pkg: "engine", tests: []string{"TestRandomGoKernelsOnARealGPU", "TestRandomIRAgreesWithItsModel"}},
	// These include warp operations, and threads that return before a grid barrier.
	{name: "capabilities", pkg: realGPU, tests: []string{"TestCapabilitiesOnARealGPU"}},
	{name: "megakernels-waves", pkg: realGPU, tests: []string{"TestMixesOnARealGPU"}},
	{name: "tensor-cores", pkg: realGPU, tests: []string{"TestTensorCoresOnARealGPU"}},
	// These include cuda::barrier, cuda::pipeline, labeled_partition and a bulk copy.
	{name: "idioms", pkg: realGPU, tests: []string{"TestIdiomsOnARealGPU"}},
	{name: "views-sequences-variables", pkg: realGPU, tests: []string{"TestCUDAStateOnARealGPU"}},
	{name: "algorithms", pkg: realGPU, tests: []string{"TestAlgorithmsOnARealGPU"}},
	{name: "cuda-c++", pkg: realGPU, tests: []string{"TestCUDACppOnARealGPU"}, needsNVRTC: true},
	{name: "graphs", pkg: realGPU, tests: []string{"TestGraphOnARealGPU"}},
	// These make a real illegal access, kill the worker, and pass a time limit.
	{name: "faults", pkg: realGPU, tests: []string{"TestCUDAMishapsOnARealGPU", "TestCUDABlameOnARealGPU"}},
	{name: "chains", pkg: realGPU, tests: []string{"TestCUDAChainsOnARealGPU"}, alone: true},
	{name: "stacks", pkg: realGPU, tests: []string{"TestCUDAStacksOnARealGPU"}, alone: true},
	{name: "benchmarks", alone: true},
}

// stepLimit keeps one step that hangs from taking the time of all the others.
const stepLimit = 3 * time.Minute

// stepsForThisMachine returns the steps to run. If NVRTC is not installed, it leaves out the steps that need
// it, and the report names them as not checked. If NVRTC is installed but broken, they run and fail.
func (c *check) stepsForThisMachine(ctx context.Context) (possible []step) {
	// The doctor's verdict on other things does not matter here.
	text, _ := exec.CommandContext(ctx, c.runner(bindings[0]), "doctor", "--json", "--device", "cpu").Output()
	type finding struct{ Name, Status string }
	var doctor struct{ Checks []finding }
	isAbsent := json.Unmarshal(text, &doctor) == nil && slices.Contains(doctor.Checks, finding{"nvrtc", "skipped"})
	for _, s := range steps {
		if s.needsNVRTC && isAbsent {
			c.report.NotChecked = append(c.report.NotChecked, s.name)
		} else {
			possible = append(possible, s)
		}
	}
	return possible
}

// runSteps first runs the steps that can share the GPU, several at a time, and then the others one by one.
// Sharing saves time because a step spends most of it starting workers and in the driver's compiler.
func (c *check) runSteps(ctx context.Context) {
	steps := c.stepsForThisMachine(ctx)
	c.report.Steps = make([]outcome, len(steps)*len(bindings))
	for _, alone := range []bool{false, true} {
		var running errgroup.Group
		running.SetLimit(1)
		if !alone {
			running.SetLimit(max(len(bindings), runtime.NumCPU()/3))
		}
		for i := range c.report.Steps {
			s, binding := steps[i/len(bindings)], bindings[i%len(bindings)]
			if s.alone == alone {
				running.Go(func() error {
					c.report.Steps[i] = c.runStep(ctx, s, binding)
					return nil
				})
			}
		}
		_ = running.Wait() // The outcomes hold the errors.
	}
}

func (c *check) runStep(ctx context.Context, s step, binding string) outcome {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	o := outcome{Name: s.name, Binding: binding, Log: filepath.Join("logs", s.name+"-"+binding+".log")}
	start := time.Now()
	var log []byte
	var err error
	if s.pkg == "" {
		log, o.Figures, err = c.runBenchmarks(ctx, binding)
	} else {
		log, err = c.runTests(ctx, s, binding)
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("it was stopped: %w", context.Cause(ctx))
	}
	err = errors.Join(err, os.WriteFile(filepath.Join(c.output, o.Log), log, 0o644))
	o.Seconds = time.Since(start).Seconds()
	o.Passed = err == nil
	if err != nil {
		o.Error = err.Error()
	}
	fmt.Printf("%s, %s: %s\n", s.name, binding, o.verdict())
	return o
}

func (c *check) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, filepath.Join(c.root, "bin", program), args...)
	// The driver's own cache would hide what a compile costs, and would litter the machine.
	command.Env = append(os.Environ(), "CUDA_CACHE_DISABLE=1", "TMPDIR="+c.root)
	command.WaitDelay = time.Second
	return command
}

func (c *check) runTests(ctx context.Context, s step, binding string) ([]byte, error) {
	command := c.command(ctx, filepath.Base(s.pkg)+".test", "-test.v", "-test.run", "^("+strings.Join(s.tests, "|")+")$")
	command.Dir = filepath.Join(c.root, "src", s.pkg)
	command.Env = append(command.Env, "VYRE_TEST_GPU_WORKER="+c.runner(binding))
	if c.report.Rehearsal {
		command.Env = append(command.Env, "VYRE_TEST_GPU_REHEARSAL=1")
	}
	log, err := command.CombinedOutput()
	if err != nil {
		return log, err
	}
	return log, requirePasses(string(log), s.tests)
}

// requirePasses returns an error unless a test program's log shows that each of the tests passed, and that
// none skipped. The exit code is not enough, since a program that runs no test also succeeds.
func requirePasses(log string, tests []string) error {
	if strings.Contains(log, "--- SKIP: ") {
		return errors.New("a test was skipped")
	}
	if i := slices.IndexFunc(tests, func(name string) bool { return !strings.Contains(log, "--- PASS: "+name+" ") }); i >= 0 {
		return errors.New(tests[i] + " did not run")
	}
	return nil
}

// runBenchmarks fails on a wrong result, or on a benchmark that did not run. A missed target
// only shows in its row.
func (c *check) runBenchmarks(ctx context.Context, binding string) (log []byte, figures []figure, err error) {
	file := filepath.Join(c.output, "benchmarks-"+binding+".json")
	args := []string{"-run", "^gpu/", "-worker", c.runner(binding), "-json", file}
	if c.report.Rehearsal {
		args = append(args, "-quick")
	}
	log, failure := c.command(ctx, "vyre-bench", args...).CombinedOutput()
	figures, err = readFigures(file)
	for _, f := range figures {
		// On the test driver a benchmark checks its results, and then skips so as to report no figures.
		isWithheld := c.report.Rehearsal && strings.Contains(f.Note, "were right")
		if f.Status == "not run" && !isWithheld {
			err = fmt.Errorf("%s did not run: %s", f.Measure, f.Note)
		}
	}
	return log, figures, errors.Join(failure, err)
}
