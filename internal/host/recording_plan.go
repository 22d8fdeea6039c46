package host

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/codecache"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/sequence"
	"github.com/vyre-runtime/vyre/internal/span"
)

// sequencePlan is a recording compiled for one pattern of alignment and overlap among Run's arguments.
// That pattern decides which code each step needs, and which steps may run at the same time.
type sequencePlan struct {
	form
	// lastArgs are added to the end of each run's arguments. They are the memory of the Temps, and the
	// variables of PTX modules.
	lastArgs  []requests.Arg
	timeLimit time.Duration
	// waits means that a run waits for room in the queue. It is false if any step's shape has NoWait.
	waits bool
}

// planFor finds or compiles the plan for the arguments of a request.
func (s *Recording) planFor(ctx context.Context, args []requests.Arg) (*codecache.Entry[string, *sequencePlan], error) {
	relocations := make([]*relocation, len(s.modules))
	key := make([]byte, 0, 64)
	for i, m := range s.modules {
		relocations[i] = m.current.Load()
		key = binary.AppendUvarint(key, uint64(len(relocations[i].variables)))
	}
	for param := range s.params {
		key = s.describeParam(key, args, param, relocations)
	}
	return s.plans.GetDetached(ctx, &s.runtime.Compiles, string(key), func(ctx context.Context) (*sequencePlan, error) {
		return s.compilePlan(ctx, args, relocations)
	})
}

// describeParam appends to a plan's cache key everything that the plan assumes about one of Run's arguments.
func (s *Recording) describeParam(key []byte, args []requests.Arg, param int, relocations []*relocation) []byte {
	const (
		scalar = iota
		writable
		readOnly
	)
	slot := s.memorySlot(param)
	arg := &args[slot]
	kind := byte(scalar)
	switch {
	case arg.Buffer != 0 && !arg.Written && s.mayWrite(slot):
		kind = readOnly
	case isPointer(arg):
		kind = writable
	}
	// All the offsets at which no step is aligned get the same code.
	offset := byte(arg.Offset % sequence.Alignment)
	if s.alignsAt[param]&(1<<offset) == 0 {
		offset = sequence.Alignment
	}
	key = append(key, kind, offset)
	for i := 0; i < slot && arg.Buffer != 0; i++ {
		if args[i].Buffer != arg.Buffer {
			continue
		}
		if overlap := sequence.Overlap(slotOf(&args[i]), slotOf(arg)); overlap != engine.Disjoint {
			key = binary.AppendUvarint(append(key, byte(overlap)), uint64(i))
		}
	}
	key = append(key, byte(engine.Disjoint))

	// A step uses its module's variables without being given them, and the argument may be one.
	var variable requests.ID
	if slices.ContainsFunc(relocations, func(r *relocation) bool { return r.has(arg.Buffer) }) {
		variable = arg.Buffer
	}
	return binary.AppendUvarint(key, uint64(variable))
}

// mayWrite reports whether some step may write the argument in a slot. It ignores whether a run's buffer is read-only.
func (s *Recording) mayWrite(slot int) bool {
	return slices.ContainsFunc(s.inputs, func(in input) bool { return in.param.Written && s.memorySlot(in.runArg) == slot })
}

// planBuilder builds one plan.
type planBuilder struct {
	*Recording
	relocations []*relocation
	// args has the arguments of the run that the plan is made for, followed by the plan's lastArgs.
	// A slot is an index into args. The Temps are at tempSlot.
	args     []requests.Arg
	slots    sequence.Slots
	tempSlot int

	steps    []requests.Step
	operands [][]sequence.Operand
	// forms has the code that the steps so far need.
	forms map[kernelForm]*form
}

type kernelForm struct {
	*Kernel
	formKey
}

func (s *Recording) compilePlan(ctx context.Context, args []requests.Arg, relocations []*relocation) (*sequencePlan, error) {
	p := &planBuilder{Recording: s, relocations: relocations, tempSlot: len(args), forms: map[kernelForm]*form{}}
	for i, arg := range args {
		p.addSlot(arg)
		p.slots[i].Varies = i >= len(s.captured)
	}
	p.addSlot(requests.Arg{IsSlice: true, Size: s.tempBytes})

	plan := &sequencePlan{form: form{runtime: s.runtime, id: s.runtime.nextID()}, waits: true}
	limits := make([]time.Duration, len(s.steps))
	for i, recorded := range s.steps {
		if err := p.addStep(recorded); err != nil {
			return nil, recorded.origin.Wrap(err)
		}
		limits[i] = recorded.shape.TimeLimit
		plan.waits = plan.waits && !recorded.shape.NoWait
	}
	for i, after := range p.slots.Order(p.operands) {
		p.steps[i].After = after
	}
	plan.lastArgs = slices.Clone(p.args[p.tempSlot:])
	plan.timeLimit = s.runtime.TotalTimeLimit(limits)

	return plan, s.runtime.load(ctx, &requests.Compile{
		ID: plan.id, Sequence: &requests.Sequence{Name: s.name, Steps: p.steps},
	})
}

func (p *planBuilder) addSlot(arg requests.Arg) {
	p.args = append(p.args, arg)
	p.slots = append(p.slots, slotOf(&arg))
}

// locate returns where a step's argument comes from, and its memory if it is a pointer.
func (p *planBuilder) locate(arg stepArg) (gpu.StepArg, *sequence.Operand) {
	var slot int
	switch arg.source {
	case constant:
		return gpu.StepArg{Value: arg.value}, nil
	case paramLength:
		return gpu.StepArg{From: p.lengthSlot(arg.index)}, nil
	case inputValue:
		slot = p.memorySlot(p.inputs[arg.index].runArg)
		if !isPointer(&p.args[slot]) {
			return gpu.StepArg{From: p.valueSlot(arg.index)}, nil
		}
	case paramMemory:
		slot = p.memorySlot(arg.index)
	case temporary:
		slot = p.tempSlot
	case captured:
		slot = arg.index
	}
	// PTX writes to no buffer that Run was given as read-only.
	written := arg.written && (p.args[slot].Written || p.args[slot].IsSlice)
	pointer := gpu.StepArg{From: slot, ReadOnly: !written, Field: arg.field}
	if arg.span != sequence.Whole && arg.source != captured {
		pointer.Offset = arg.span.Start
		pointer.Size = arg.span.Len()
	}
	return pointer, &sequence.Operand{Slot: slot, Span: arg.span, Written: written}
}

func (p *planBuilder) locateAll(args []stepArg) (located []gpu.StepArg, operands []sequence.Operand) {
	for _, arg := range args {
		where, operand := p.locate(arg)
		located = append(located, where)
		if operand != nil {
			operands = append(operands, *operand)
		}
	}
	return located, operands
}

func (p *planBuilder) addStep(recorded step) error {
	k := recorded.kernel
	_, operands := p.locateAll(recorded.args)
	key := formKey{layout: p.slots.Layout(operands)}
	if recorded.isCopy && key.layout.Overlap == engine.Overlapping {
		return p.addOverlappingCopy(recorded)
	}
	if k.module != nil {
		key = formKey{relocation: p.relocations[slices.Index(p.modules, k.module)]}
	}
	f := p.forms[kernelForm{k, key}]
	if f == nil {
		var err error
		f, err = k.newForm(key)
		if err != nil {
			return err
		}
		p.forms[kernelForm{k, key}] = f
	}

	variables := make([]stepArg, len(f.variables))
	for i, variable := range f.variables {
		variables[i] = stepArg{source: captured, index: p.slotFor(variable), span: sequence.Whole, written: variable.Written}
	}
	args, operands := p.locateAll(slices.Concat(recorded.args, variables, recorded.fields))
	p.steps = append(p.steps, requests.Step{Program: f.program, Shape: recorded.shape.LaunchConfig, Args: args, Repeatable: k.declaredRepeatable, Origin: recorded.origin})
	p.operands = append(p.operands, operands)
	return nil
}

// slotFor finds or adds the slot of a module's variable.
func (p *planBuilder) slotFor(variable requests.Arg) int {
	for slot := p.tempSlot + 1; slot < len(p.args); slot++ {
		if arg := &p.args[slot]; arg.Buffer == variable.Buffer {
			arg.Written = arg.Written || variable.Written
			return slot
		}
	}
	p.addSlot(variable)
	return len(p.args) - 1
}

// addOverlappingCopy adds a copy between overlapping views as two steps, through a temporary. One launch
// would not be safe, since its threads run in no fixed order.
func (p *planBuilder) addOverlappingCopy(recorded step) error {
	const dst, src = 0, 2 // Each is followed by its length.
	size := recorded.args[dst].span.Len()
	var offset int64
	offset, p.args[p.tempSlot].Size = addTemp(p.args[p.tempSlot].Size, size)

	save, restore := recorded, recorded
	save.args = slices.Clone(recorded.args)
	restore.args = slices.Clone(recorded.args)
	save.args[dst] = stepArg{source: temporary, span: span.Of(offset, size), written: true}
	restore.args[src] = stepArg{source: temporary, span: span.Of(offset, size)}
	if err := p.addStep(save); err != nil {
		return err
	}
	return p.addStep(restore)
}
