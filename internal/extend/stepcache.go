package extend

import (
	"bytes"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/native"
)

// stepCache remembers which steps a [native.Stepper] device has bound to their arguments, so that a run
// binds again only the steps whose arguments have changed.
type stepCache struct {
	native.Steps[gpu.Launch]
	states []stepState
	// last is a copy of the last run's arguments. users maps an argument's index to the steps that take it.
	last  []gpu.Arg
	users map[int][]int
}

// stepState says how much of a step's binding is still valid. A lower state needs more work.
type stepState uint8

const (
	unbound stepState = iota
	// hasOldValues means that the pointers are still bound, but some scalar values have changed, or the
	// device has asked to bind the step again.
	hasOldValues
	bound
)

// newStepCache returns nil unless the device is a stepper.
func newStepCache(d gpu.Device, steps []gpu.Step) *stepCache {
	stepper, isStepper := d.(native.Stepper[gpu.Launch])
	if !isStepper {
		return nil
	}
	c := &stepCache{Steps: stepper.NewSteps(len(steps)), states: make([]stepState, len(steps)), users: map[int][]int{}}
	for i := range steps {
		for _, arg := range steps[i].Args {
			if arg.Value == nil {
				c.users[arg.From] = append(c.users[arg.From], i)
			}
		}
	}
	return c
}

// invalidate compares a run's arguments with the last run's, and marks the steps that take a changed one.
func (c *stepCache) invalidate(args []gpu.Arg) {
	if len(args) != len(c.last) {
		c.last = make([]gpu.Arg, len(args))
		clear(c.states)
	}
	for i := range args {
		arg, last := &args[i], &c.last[i]
		state := unbound
		samePointer := arg.Memory == last.Memory && arg.Offset == last.Offset && arg.Size == last.Size && arg.ReadOnly == last.ReadOnly
		if samePointer {
			if bytes.Equal(arg.Value, last.Value) {
				continue
			}
			state = hasOldValues
		}
		*last = gpu.Arg{Memory: arg.Memory, Offset: arg.Offset, Size: arg.Size, ReadOnly: arg.ReadOnly, Value: append(last.Value[:0], arg.Value...)}
		for _, step := range c.users[i] {
			c.states[step] = min(c.states[step], state)
		}
	}
}

// allAreBound reports whether every step can run as it is.
func (c *stepCache) allAreBound() bool {
	return !slices.ContainsFunc(c.states, func(state stepState) bool { return state != bound })
}

// bind binds a step to a launch. It returns false if the launch has to be made as a plain call.
func (c *stepCache) bind(step int, l gpu.Launch) (bool, error) {
	isBound, err := c.Bind(step, l, c.states[step] == hasOldValues)
	c.states[step] = unbound
	if isBound {
		c.states[step] = bound
	}
	return isBound, err
}
