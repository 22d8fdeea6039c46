package integration

import (
	"strings"
	"testing"
)

func TestGraphPublicCasesOnTheTestDriver(t *testing.T) {
	cases := publicGraphCases(t)
	newTestDriver(t).runner(t, "").traverseEveryWay(cases, 3, "cuda:0")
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
	r := runnerAt(t, realWorker(t))
	r.traverseEveryWay(ringCases(t), 0, "cuda:0")
	r.traverseEveryWay(publicGraphCases(t), 0, "cuda:0")
}

func TestGraphOutlivesItsWorker(t *testing.T) {
	r := newRunner(t)
	for i, flags := range []string{"--inject kill@3", "--inject hang@2 --heartbeat-limit 1s", "--inject dead@3 --device cpu --isolate"} {
		if got := r.traverse(ringCases(t)[i], strings.Fields("--device cpu "+flags)...); got.Restarts == 0 && i < 2 {
			t.Errorf("%s: %+v", flags, got)
		}
	}
}
