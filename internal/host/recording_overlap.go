package host

import (
	"fmt"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/sequence"
	"github.com/vyre-runtime/vyre/internal/span"
)

// separation is a rule that two views must not overlap. The first is part of an argument of Run, so the
// rule can be checked only when the sequence runs.
type separation struct {
	first, second *View
	// allowsSame lets the two be exactly the same memory.
	allowsSame bool
	origin     requests.Origin
}

const fixOverlap = "pass buffers or views that share no memory, or copy one of them first"

// AddSeparation makes every run check that two views do not overlap.
func (r *Recorder) AddSeparation(a, b *View, allowsSame bool) error {
	for _, v := range []*View{a, b} {
		if v.err != nil {
			return v.err
		}
	}
	if a.Overlaps(b) && (!allowsSame || a.span() != b.span()) {
		return diag.New("two buffers overlap, and the steps need them to be separate", fixOverlap)
	}
	if !r.isArgument(a) {
		a, b = b, a
	}
	if r.isArgument(a) && (r.isArgument(b) || b.recorded == nil) {
		r.separations = append(r.separations, separation{first: a, second: b, allowsSame: allowsSame, origin: r.origin})
	}
	return nil
}

// isArgument reports whether a view is part of an argument of this recording's runs.
func (r *Recorder) isArgument(v *View) bool {
	return v.recorded != nil && v.recorded.recorder == r && v.recorded.isParam()
}

// checkSeparations checks the rules against the arguments of a request.
func (s *Recording) checkSeparations(args []requests.Arg) error {
	for _, rule := range s.separations {
		overlap := sequence.Overlap(s.memoryOf(rule.first, args), s.memoryOf(rule.second, args))
		if overlap == engine.Disjoint || overlap == engine.Identical && rule.allowsSame {
			continue
		}
		other := "a buffer that was recorded"
		if m := rule.second.recorded; m != nil {
			other = fmt.Sprintf("argument %d", m.param+1)
		}
		problem := newArgError("overlaps "+other+", and the steps need them to be separate", fixOverlap)
		return rule.origin.Wrap(problem.asError(rule.first.recorded.param, s.name))
	}
	return nil
}

// memoryOf returns the part of a buffer that a view stands for in a run. A slice is in no buffer.
func (s *Recording) memoryOf(v *View, args []requests.Arg) sequence.Slot {
	if v.recorded == nil {
		return sequence.Slot{Buffer: v.id, Span: v.span()}
	}
	arg := &args[s.memorySlot(v.recorded.param)]
	return sequence.Slot{Buffer: arg.Buffer, Span: span.Of(arg.Offset+v.offset, v.bytes())}
}
