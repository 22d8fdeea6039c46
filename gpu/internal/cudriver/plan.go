package cudriver

import (
	"context"
	"errors"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// maxUpdates is the most driver calls that a run should need to update its arguments. A changed
// direct argument costs one call for each step that takes it. All indirect arguments together cost one.
const maxUpdates = 1

// planArguments is called before each run. If more arguments have been found to vary, it compiles kernel
// variants that read those arguments from the table. Scalars are assumed to vary from the first run.
func (d *device) planArguments(ctx context.Context, s *sequence, c *gpu.Command) error {
	if !s.hasRun {
		var scalars []int
		for i, arg := range c.Launch.Args {
			if arg.Memory == 0 && temporaryAt(c, i) < 0 {
				scalars = append(scalars, i)
			}
		}
		if len(s.stepsTaking(nil, scalars)) > maxUpdates {
			s.markVarying(scalars)
		}
		s.hasRun = true
	}
	if !s.replan {
		return nil
	}
	if err := d.exclusively(ctx, func() error { return d.destroyGraph(s) }); err != nil {
		return err
	}
	// If this loop fails, the steps' places in the table are not valid. s.replan then stays set, so the
	// next run repeats the loop.
	s.tableBytes = 0
	for i := range s.steps {
		if err := d.planStep(ctx, s, &s.steps[i]); err != nil {
			return err
		}
	}
	s.replan = false
	return nil
}

// planStep gives a step its place in the table, and loads the variant of its kernel that it needs.
func (d *device) planStep(ctx context.Context, s *sequence, st *step) error {
	wanted := variant{guarded: st.variant.guarded, indirect: s.indirectParams(st)}
	offsets, size := st.source.tableLayout(wanted)
	if s.tableBytes+size > maxTableBytes {
		wanted.indirect = nil
		size = 0
	}
	st.tableOffsets = offsets
	st.tableStart = s.tableBytes
	s.tableBytes += size
	if wanted.equal(st.variant) {
		return nil
	}
	k, _, err := d.acquireKernel(ctx, st.source.module(wanted), nil)
	if errors.As(err, new(*diag.Error)) && wanted.usesTable() {
		// The driver refuses the variant, so this kernel's arguments stay direct.
		clear(st.source.canBeIndirect)
		s.tableBytes = st.tableStart
		return d.planStep(ctx, s, st)
	}
	if err != nil {
		return err
	}
	old := st.kernel
	st.kernel, st.variant = k, wanted
	return d.releaseKernel(ctx, old)
}

// indirectParams marks the parameters of a step that vary and can be read from the table.
// It returns nil if there are none.
func (s *sequence) indirectParams(st *step) []bool {
	// A variant may need more registers, which could keep a large block from launching, or a
	// cooperative grid from being resident.
	if st.Cooperative || !st.source.fitsAnyRegisters(st.Block) {
		return nil
	}
	marks := make([]bool, len(st.source.canBeIndirect))
	for param, arg := range st.Args {
		if arg.Field != nil {
			param = arg.Field.Arg
		}
		varies := arg.Value == nil && s.varying[arg.From]
		if varies && param >= 0 && param < len(marks) && st.source.canBeIndirect[param] {
			marks[param] = true
		}
	}
	if !slices.Contains(marks, true) {
		return nil
	}
	return marks
}

func (s *sequence) markVarying(args []int) {
	for _, arg := range args {
		if !s.varying[arg] && len(s.users[arg]) > 0 {
			s.replan = true
		}
		s.varying[arg] = true
	}
}

// stepsTaking appends the steps that take any of the given arguments, each step once.
func (s *sequence) stepsTaking(to, args []int) []int {
	for _, arg := range args {
		to = append(to, s.users[arg]...)
	}
	slices.Sort(to)
	return slices.Compact(to)
}
