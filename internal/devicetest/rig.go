package devicetest

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/vyre-runtime/vyre/gpu"
)

// Rig wraps a device for a test. Its methods end the test if a call to the device fails.
type Rig struct {
	T      testing.TB
	Device gpu.Batcher
}

var one = [3]int{1, 1, 1}

// Bytes returns values in little-endian order.
func Bytes(values ...uint32) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return data
}

func (r Rig) must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// Load loads a module.
func (r Rig) Load(m gpu.Module) gpu.Pipeline {
	r.T.Helper()
	pipeline, err := r.Device.Load(r.T.Context(), m)
	r.must(err)
	return pipeline
}

// Upload returns new memory that holds values.
func (r Rig) Upload(values ...uint32) gpu.Memory {
	r.T.Helper()
	memory, err := r.Device.Alloc(r.T.Context(), int64(4*len(values)))
	r.must(err)
	r.must(r.Device.Write(r.T.Context(), memory, 0, Bytes(values...)))
	return memory
}

// Expect fails the test unless memory starts with want.
func (r Rig) Expect(memory gpu.Memory, want ...uint32) {
	r.T.Helper()
	data := make([]byte, 4*len(want))
	got := make([]uint32, len(want))
	r.must(r.Device.Read(r.T.Context(), memory, 0, data))
	_, err := binary.Decode(data, binary.LittleEndian, got)
	r.must(err)
	if !slices.Equal(got, want) {
		r.T.Fatalf("the memory holds %v, want %v", got, want)
	}
}

// Submit runs one command, and returns its error.
func (r Rig) Submit(c *gpu.Command) error {
	r.T.Helper()
	r.must(r.Device.Submit(r.T.Context(), []*gpu.Command{c}))
	if c.Err == nil && c.Stage != gpu.Done {
		r.T.Fatalf("the command ended in stage %d with no error", c.Stage)
	}
	return c.Err
}

// Launch returns a command that launches one block.
func Launch(p gpu.Pipeline, threads int, args ...gpu.Arg) *gpu.Command {
	return &gpu.Command{Launch: gpu.Launch{Pipeline: p, Grid: one, Block: [3]int{threads, 1, 1}, Args: args}}
}

// Run returns a command that runs a sequence. It appends an argument and a temporary for the status.
func Run(p gpu.Pipeline, args []gpu.Arg, temporaries ...gpu.Temporary) *gpu.Command {
	c := Launch(p, 1, append(slices.Clone(args), gpu.Arg{})...)
	status := gpu.Temporary{Arg: len(args), Size: gpu.SequenceStatusBytes, Out: make([]byte, gpu.SequenceStatusBytes), Status: true}
	c.Temporaries = append(slices.Clone(temporaries), status)
	return c
}

// CheckStep is a step that launches [Check], which must be the sequence's first kernel.
func CheckStep(x, code gpu.StepArg, after ...int) gpu.Step {
	return gpu.Step{Grid: one, Block: one, Args: []gpu.StepArg{x, code}, StatusBytes: 80, CanTrap: true, After: after}
}
