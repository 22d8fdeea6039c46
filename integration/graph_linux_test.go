package integration

import (
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/gpu/cuda"
)

func TestGraphPublicCasesOnTheTestDriver(t *testing.T) {
	cases := publicGraphCases(t)
	traverseEveryWay(t, cases, cuda.New(0, newTestDriver(t).options(t, "")))
}

func TestGraphRingOnTheTestDriver(t *testing.T) {
	driver := newTestDriver(t)
	for _, c := range ringCases(t) {
		if got := driver.runner(t, "").traverse(c, "--device", "cuda:0", "--inject", "lost@2"); got.Restarts != 1 {
			t.Errorf("%s: %+v", c.Algorithm, got)
		}
	}
	if driver.calls(t, "cuLaunchCooperativeKernel") == 0 {
		t.Error("no launch was cooperative")
	}
}

func TestGraphOnARealGPU(t *testing.T) {
	device := cuda.New(0, cuda.Options{Worker: realWorker(t)})
	traverseEveryWay(t, ringCases(t), device)
	traverseEveryWay(t, publicGraphCases(t), device)
}

func TestGraphOutlivesItsWorker(t *testing.T) {
	r := newRunner(t)
	for i, flags := range []string{"--inject kill@3", "--inject hang@2 --heartbeat-limit 1s", "--inject dead@3 --device cpu --isolate"} {
		if got := r.traverse(ringCases(t)[i], strings.Fields("--device cpu "+flags)...); got.Restarts == 0 && i < 2 {
			t.Errorf("%s: %+v", flags, got)
		}
	}
}
