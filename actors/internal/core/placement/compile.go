package placement

import (
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
)

// maxCrashes is how many validation or store actors may crash over one request before its code is refused.
const maxCrashes = 8

// build is the compile of some code for one device. Its programs are validated and lowered in turn.
type build struct {
	programs []*engine.Program
	// lowered has a module for each program that is done.
	lowered []gpu.Module
	// steps are those of a sequence, fitted to the device.
	steps        []gpu.Step
	isRepeatable bool

	// These are set once every program is done.
	module  gpu.Module
	kernel  protocol.Kernel
	canTrap bool
}

func (b *build) current() *engine.Program { return b.programs[len(b.lowered)] }

// RequestLoad takes the next step towards loading code on a device that is up, unless a step is already
// under way. The load itself is sent by [Table.SendLoads]. It reports false if the code is refused at once.
func (t *Table) RequestLoad(c *Code, device int) bool {
	at := c.on(device)
	d := t.devices[device]
	switch at.stage {
	case unchecked:
		at.build = &build{programs: []*engine.Program{c.program}}
		if c.sequence != nil {
			at.build, at.refusal = fitSequence(c.sequence, d)
		}
		if at.refusal != nil {
			at.stage = refusedByCompiler
			return false
		}
		t.ask(c, device, validating)
	case ready:
		if !slices.Contains(d.requested, c) {
			d.requested = append(d.requested, c)
		}
	}
	return true
}

// ask moves code to the validating or the lowering stage, and sends its current program to that stage's actor.
func (t *Table) ask(c *Code, device int, next stage) {
	at := c.on(device)
	profile := t.devices[device].profile
	at.stage = next
	where := protocol.Placement{Pipeline: c.ID, Device: device}
	if next == validating {
		t.sender.Validate(&protocol.Validate{Placement: where, Program: at.build.current(), Profile: profile})
	} else {
		t.sender.Lower(&protocol.Lower{Placement: where, Program: at.build.current(), Profile: profile})
	}
}

// awaiting returns the code that an answer is for. It returns nil if the code has been removed, or has left that stage.
func (t *Table) awaiting(where protocol.Placement, want stage) *Code {
	if c := t.codes[where.Pipeline]; c != nil && c.on(where.Device).stage == want {
		return c
	}
	return nil
}

// Validated takes the validator's answer. It returns the code, or nil if nothing was waiting.
func (t *Table) Validated(m *protocol.Validated) *Code {
	c := t.awaiting(m.Placement, validating)
	device := m.Placement.Device
	if c == nil {
		return nil
	}
	if text, isPTX := c.on(device).build.current().PTX(); isPTX || m.Err != nil {
		t.gotPTX(c, device, text, m.Err)
	} else {
		t.ask(c, device, lowering)
	}
	return c
}

// Lowered takes the store's answer. It returns the code, or nil if nothing was waiting.
func (t *Table) Lowered(m *protocol.Lowered) *Code {
	c := t.awaiting(m.Placement, lowering)
	if c != nil {
		t.gotPTX(c, m.Placement.Device, m.PTX, m.Err)
	}
	return c
}

func (t *Table) gotPTX(c *Code, device int, text string, err error) {
	at := c.on(device)
	b := at.build
	program := at.build.current()
	if err != nil {
		if c.sequence != nil {
			step := slices.IndexFunc(b.steps, func(s gpu.Step) bool { return s.Kernel == len(b.lowered) })
			err = c.sequence.Steps[step].Origin.Wrap(err)
		}
		at.stage = refusedByCompiler
		at.refusal = err
		return
	}
	b.lowered = append(b.lowered, gpu.Module{File: program.File(), PTX: text, Entry: program.Entry()})
	switch {
	case len(b.lowered) < len(b.programs):
		t.ask(c, device, validating)
		return
	case c.sequence != nil:
		b.finishSequence(c.sequence)
	default:
		b.module = b.lowered[0]
		b.kernel = program
		b.canTrap = engine.CanTrap(text)
	}
	at.stage = ready
	t.RequestLoad(c, device)
}

// Refused names code that has been refused on a device.
type Refused struct {
	Code   *Code
	Device int
}

// ValidationCrashed sends the new validation actor the requests that the crashed one had not answered.
func (t *Table) ValidationCrashed(cause error) []Refused { return t.askAgain(validating, cause) }

// StoreCrashed sends the new store actor the requests that the crashed one had not answered.
func (t *Table) StoreCrashed(cause error) []Refused { return t.askAgain(lowering, cause) }

// askAgain repeats every request of a stage. Code that has met too many crashes is refused instead, and returned.
func (t *Table) askAgain(waitingFor stage, cause error) (refused []Refused) {
	for _, c := range t.all() {
		for device := range t.devices {
			at := c.on(device)
			if at.stage != waitingFor {
				continue
			}
			at.crashes++
			if at.crashes < maxCrashes {
				t.ask(c, device, waitingFor)
			} else {
				at.stage = refusedByCompiler
				at.refusal = cause
				refused = append(refused, Refused{c, device})
			}
		}
	}
	return refused
}
