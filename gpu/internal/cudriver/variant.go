package cudriver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/ptx"
	"github.com/vyre-runtime/vyre/internal/statuschain"
)

// variant says how a kernel is changed to be a step of a graph. The zero value changes nothing.
//
// A parameter is direct if its value is stored in the graph's node, and indirect if the kernel reads it
// from a table in device memory. The changed kernel takes its original parameters, then a status record if
// it is guarded, and then its part of the table if it has indirect parameters.
type variant struct {
	// guarded makes the kernel return at once if its status record is marked, as a chained kernel does by itself.
	guarded bool
	// indirect marks the parameters that are read from a table in device memory, so that one copy
	// can change them for any number of steps. It is nil if there are none.
	indirect []bool
}

func (v variant) usesTable() bool { return v.indirect != nil }

func (v variant) isUnchanged() bool { return !v.guarded && !v.usesTable() }

func (v variant) isIndirect(param int) bool { return param < len(v.indirect) && v.indirect[param] }

func (v variant) equal(other variant) bool {
	return v.guarded == other.guarded && slices.Equal(v.indirect, other.indirect)
}

// TableParam begins the name of the parameter that points into the table. The rest of the name
// is the size of the kernel's part.
const TableParam = "vyre_argument_table_"

// kernelSource is the PTX of a sequence's kernel, with the facts about it that building a graph needs.
type kernelSource struct {
	gpu.Module
	entry   *ptx.Func
	chained bool
	// mayWait means that the kernel's threads may wait for each other's stores.
	mayWait bool
	// canBeIndirect marks the parameters that the kernel only reads with a plain ld.param by name. Such
	// loads can be rewritten to read the table.
	canBeIndirect []bool
}

func readKernelSource(m gpu.Module) (_ *kernelSource, err error) {
	if m.PTX, err = ptx.Clean(m.File, m.PTX); err != nil {
		return nil, err
	}
	entry, err := findEntry(m, m.PTX)
	if err != nil {
		return nil, err
	}
	s := &kernelSource{Module: m, entry: entry, chained: statuschain.IsChained(entry)}
	isReadable := true
	_, funcs := entry.Reach()
	for _, f := range funcs {
		for i := range f.Body {
			in := &f.Body[i]
			s.mayWait = s.mayWait || isPollingLoad(in.Name)
			isReadable = isReadable && in.Unreadable == nil
		}
	}
	s.canBeIndirect = slices.Repeat([]bool{isReadable}, len(entry.Params))
	entry.EachOperand(func(in *ptx.Instr, o *ptx.Operand) {
		if o.Kind != ptx.Symbol {
			return
		}
		if param := slices.Index(entry.Params, o.Var); param >= 0 && s.paramLoadedBy(in) != param {
			s.canBeIndirect[param] = false
		}
	})
	return s, nil
}

// isPollingLoad reports whether an instruction is a load of the kinds that a spin loop uses.
func isPollingLoad(name string) bool {
	return strings.HasPrefix(name, "ld.") &&
		(strings.Contains(name, ".acquire") || strings.Contains(name, ".relaxed") || strings.Contains(name, ".volatile"))
}

// paramLoadedBy returns the index of the parameter that a plain ld.param reads by name, or -1.
func (s *kernelSource) paramLoadedBy(in *ptx.Instr) int {
	if !strings.HasPrefix(in.Name, "ld.param.") || len(in.Operands) != 2 {
		return -1
	}
	address, text := &in.Operands[1], s.PTX[in.Start:in.End]
	isByName := address.Kind == ptx.Address && len(address.Elems) == 1 && address.Elems[0].Kind == ptx.Symbol
	// The instruction is rewritten as text, which a comment in it or a blank in its name would break.
	if !isByName || strings.ContainsAny(text, "/#") || !strings.Contains(text, in.Name) {
		return -1
	}
	return slices.Index(s.entry.Params, address.Elems[0].Var)
}

// fitsAnyRegisters reports whether a block can be launched however many registers a variant takes.
func (s *kernelSource) fitsAnyRegisters(block [3]int) bool {
	const alwaysFit = 256 // this many threads fit even with the maximum of 255 registers each
	return block[0]*block[1]*block[2] <= alwaysFit || s.entry.MaxThreads > 0 || s.entry.RequiredBlock[0] > 0
}

// tableLayout returns the offset of each indirect parameter in the kernel's part of the table, and the size of that part.
func (s *kernelSource) tableLayout(v variant) (offsets []int64, size int64) {
	for i, param := range s.entry.Params {
		offsets = append(offsets, size)
		if v.isIndirect(i) {
			size += ptx.AlignUp(param.Size(), argAlignment)
		}
	}
	return offsets, size
}

// module returns the PTX of a variant. Every line keeps its number.
func (s *kernelSource) module(v variant) gpu.Module {
	if v.isUnchanged() {
		return s.Module
	}
	offsets, size := s.tableLayout(v)
	table := fmt.Sprint(TableParam, size)
	var added []string
	if v.guarded {
		added = append(added, ".param .u64 vyre_guard")
	}
	if v.usesTable() {
		added = append(added, ".param .u64 "+table)
	}

	var out strings.Builder
	copied := s.appendParams(&out, strings.Join(added, ", "))
	for i := range s.entry.Body {
		in := &s.entry.Body[i]
		out.WriteString(s.PTX[copied:in.Start])
		copied = int(in.End)
		if i == 0 && v.guarded {
			fmt.Fprintf(&out, guardCode, statuschain.SkipAt)
		}
		text := s.PTX[in.Start:in.End]
		if param := s.paramLoadedBy(in); param >= 0 && v.isIndirect(param) {
			address := &in.Operands[1]
			bracket := strings.LastIndexByte(text, '[')
			load := strings.Replace(text[:bracket], "ld.param.", "ld.global.nc.", 1)
			offset := offsets[param] + int64(address.Bits+address.Elems[0].Bits)
			lineBreaks := strings.Repeat("\n", strings.Count(text[bracket:], "\n"))
			text = fmt.Sprintf(tableLoadCode, table, load, offset) + lineBreaks
		}
		out.WriteString(text)
	}
	out.WriteString(s.PTX[copied:])
	return gpu.Module{File: s.File, PTX: out.String(), Entry: s.entry.Name}
}

const (
	guardCode = "{ .reg .b64 %%vyre_record; .reg .b32 %%vyre_skip; .reg .pred %%vyre_skips; ld.param.u64 %%vyre_record, [vyre_guard]; " +
		"cvta.to.global.u64 %%vyre_record, %%vyre_record; ld.global.nc.u32 %%vyre_skip, [%%vyre_record+%d]; " +
		"setp.ne.u32 %%vyre_skips, %%vyre_skip, 0; @%%vyre_skips ret; } "
	tableLoadCode = "{ .reg .b64 %%vyre_table; ld.param.u64 %%vyre_table, [%s]; cvta.to.global.u64 %%vyre_table, %%vyre_table; %s[%%vyre_table+%d]; }"
)

// appendParams writes the PTX up to the end of the parameter list, with params added to that list.
// It returns how many bytes of the PTX it has consumed.
func (s *kernelSource) appendParams(out *strings.Builder, params string) int {
	end := s.entry.ParamsEnd
	switch {
	case len(s.entry.Params) > 0:
		out.WriteString(s.PTX[:end-1] + ", " + params + ")")
	case s.PTX[end-1] == ')':
		out.WriteString(s.PTX[:end-1] + params + ")")
	default:
		out.WriteString(s.PTX[:end] + "(" + params + ")")
	}
	return end
}

// relayModule is a kernel that marks the later status records if its own record holds a trap. It
// follows each kernel that can trap but is not chained, since such a kernel does not mark them itself.
var relayModule = gpu.Module{File: "relay.ptx", Entry: "relay", PTX: fmt.Sprintf(`.version 6.0
.target sm_50
.address_size 64
.visible .entry relay(.param .u64 record)
{
	.reg .pred %%done;
	.reg .b32 %%trap, %%left;
	.reg .b64 %%record;
	ld.param.u64 %%record, [record];
	cvta.to.global.u64 %%record, %%record;
	ld.global.u32 %%trap, [%%record];
	setp.eq.u32 %%done, %%trap, 0;
	@%%done ret;
	ld.global.u32 %%left, [%%record+%d];
next:
	setp.eq.u32 %%done, %%left, 0;
	@%%done ret;
	add.u64 %%record, %%record, %d;
	st.global.u32 [%%record+%d], %%trap;
	sub.u32 %%left, %%left, 1;
	bra next;
}
`, statuschain.FollowersAt, statuschain.RecordBytes, statuschain.SkipAt)}
