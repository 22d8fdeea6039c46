package placement

import (
	"errors"
	"testing"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ir"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/messages"
)

// fixture is a table with one GPU, and the requests that it has sent.
type fixture struct {
	*Table
	sent    []any
	lowered int
}

func (f *fixture) Validate(m *protocol.Validate) { f.sent = append(f.sent, m) }
func (f *fixture) Lower(m *protocol.Lower)       { f.sent = append(f.sent, m) }
func (f *fixture) ToDevice(_ int, m any)         { f.sent = append(f.sent, m) }

func newFixture(t *testing.T) (*fixture, *engine.Program) {
	f := new(fixture)
	f.Table = NewTable(f)
	f.AddDevice(0, "gpu")
	f.DeviceOpened(0, devices.Profile{Generation: 90, Limits: testLimits})
	kernel, _ := ir.NewBuilder("k").Build()
	program, err := engine.FromIR(kernel)
	if err != nil {
		t.Fatal(err)
	}
	return f, program
}

// nextLoad lets a compile succeed, and returns the load that follows, or nil.
func (f *fixture) nextLoad(c *Code, allowFirstLoads bool) *protocol.Load {
	f.RequestLoad(c, 0)
	for f.SendLoads(0, allowFirstLoads); len(f.sent) > 0; f.SendLoads(0, allowFirstLoads) {
		next := f.sent[0]
		f.sent = f.sent[1:]
		switch m := next.(type) {
		case *protocol.Validate:
			f.Validated(&protocol.Validated{Placement: m.Placement})
		case *protocol.Lower:
			f.lowered++
			f.Lowered(&protocol.Lowered{Placement: m.Placement})
		case *protocol.Load:
			return m
		}
	}
	return nil
}

func TestOnlyTheFirstLoadIsHeldBackAndNeedsALowering(t *testing.T) {
	f, program := newFixture(t)
	c := f.Add(&requests.Compile{ID: 1, Program: program})
	if f.nextLoad(c, false) != nil || f.nextLoad(c, true) == nil || f.FirstLoads(0) != 1 {
		t.Fatal("the first load did not wait until it was allowed")
	}
	f.LoadEnded(&protocol.Loaded{Pipeline: 1, Handle: 5})
	f.DeviceClosed(0)
	if c.IsLoaded(0) || f.nextLoad(c, false) == nil || f.FirstLoads(0) != 0 || f.lowered != 1 {
		t.Errorf("the reload took %d lowerings", f.lowered)
	}
}

func TestCodeThatKeepsLosingTheDeviceIsRefusedUntilItsLoadIsRetried(t *testing.T) {
	f, program := newFixture(t)
	c := f.Add(&requests.Compile{ID: 1, Program: program})
	lost := protocol.Fault{Err: errors.New("lost"), Class: gpu.Lost}
	attempts := 0
	for f.nextLoad(c, true) != nil {
		attempts++
		f.LoadEnded(&protocol.Loaded{Pipeline: 1, Fault: lost})
		_ = f.LoadFailed(c, 0, LoadFailure{Fault: lost})
	}
	if attempts != 2 || !errors.Is(c.Refusal(0), lost.Err) {
		t.Fatalf("%d attempts gave %v", attempts, c.Refusal(0))
	}
	f.RetryRefusedLoads(c)
	if f.nextLoad(c, true) == nil {
		t.Error("it was not tried again")
	}
}

func TestASequenceIsCompiledOnceForEachKernelAndBlock(t *testing.T) {
	f, program := newFixture(t)
	sequence := new(requests.Sequence)
	for i, threads := range []int{32, 64, 32, 2048} {
		shape := requests.LaunchConfig{Size: [3]int{1, 1, 1}, Block: [3]int{threads, 1, 1}, HasBlock: true}
		sequence.Steps = append(sequence.Steps, requests.Step{Program: program, Shape: shape, Origin: requests.Origin{Step: i}})
	}
	tooWide := f.Add(&requests.Compile{ID: 1, Sequence: sequence})
	f.RequestLoad(tooWide, 0)
	if step, ok := errors.AsType[*messages.StepError](tooWide.Refusal(0)); !ok || step.Step != 3 || !errors.Is(step, requests.ErrShape) {
		t.Errorf("got %v", tooWide.Refusal(0))
	}
	load := f.nextLoad(f.Add(&requests.Compile{ID: 2, Sequence: &requests.Sequence{Steps: sequence.Steps[:3]}}), true)
	if got := load.Module.Sequence; len(got.Kernels) != 2 || got.Steps[1].Kernel != 1 || got.Steps[2].Kernel != 0 {
		t.Errorf("got %+v", got)
	}
}
