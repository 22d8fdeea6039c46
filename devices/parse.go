package devices

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/spelling"
	"github.com/vyre-runtime/vyre/internal/textfile"
	"github.com/vyre-runtime/vyre/internal/tomlfile"
)

// field is a key of a signature file.
type field struct {
	key      string
	optional bool
	// read stores a valid value and returns "". For an invalid value it returns a description of what is
	// allowed.
	read func(value tomlfile.Value) (want string)
}

func (s *Signature) fields() []field {
	const maxKiB = math.MaxUint32 / kiB
	anything := rule{"a whole number from 0 to 4294967295", func(uint32) bool { return true }}
	positive := rule{"a whole number from 1 to 4294967295", func(n uint32) bool { return n > 0 }}
	powerOfTwo := rule{"a power of two, such as 32", func(n uint32) bool { return bits.OnesCount32(n) == 1 }}
	wholeWords := rule{"a positive multiple of 32", func(n uint32) bool { return n > 0 && n%32 == 0 }}
	size := rule{fmt.Sprintf("a whole number of KiB from 0 to %d, so that its bytes fit 32 bits", maxKiB), func(n uint32) bool { return n <= maxKiB }}
	return []field{
		{key: "id", read: readText(&s.ID)},
		{key: "family", read: readText(&s.Family)},
		{key: "architecture_generation", read: anything.into(&s.Generation), optional: true},
		{key: "device_name_contains", read: readTexts(&s.NameContains), optional: true},
		{key: "max_sm", read: anything.into(&s.ComputeUnits)},
		{key: "warp_size", read: powerOfTwo.into(&s.WarpSize)},
		{key: "regs_per_thread_max", read: anything.into(&s.RegistersPerThread)},
		{key: "shared_mem_per_sm_kb", read: size.into(&s.SharedKiBPerUnit)},
		{key: "l1_kb", read: size.into(&s.L1KiB)},
		{key: "l2_kb", read: size.into(&s.L2KiB)},
		{key: "mem_bw_gbps", read: anything.into(&s.MemoryGBps)},
		{key: "tensor_core_supported", read: readBool(&s.TensorCores)},
		{key: "tensor_core_dtypes", read: readTexts(&s.TensorCoreTypes), optional: true},
		{key: "ideal_unroll_depth", read: anything.into(&s.UnrollDepth)},
		{key: "ideal_vector_pack_bits", read: wholeWords.into(&s.VectorPackBits)},
		{key: "ideal_workgroup_tile", read: positive.intoAxes(&s.Tile)},
		{key: "bank_count", read: positive.into(&s.Banks)},
		{key: "bank_width_bytes", read: positive.into(&s.BankBytes)},
	}
}

// rule says which numbers a field allows. want describes them for an error message.
type rule struct {
	want   string
	allows func(uint32) bool
}

// into returns a field's read function, which stores an allowed number in *to.
func (r rule) into(to *uint32) func(tomlfile.Value) string {
	return func(value tomlfile.Value) string {
		n, ok := value.Int()
		if !ok || n < 0 || n > math.MaxUint32 || !r.allows(uint32(n)) {
			return r.want
		}
		*to = uint32(n)
		return ""
	}
}

func (r rule) intoAxes(to *[3]uint32) func(tomlfile.Value) string {
	return func(value tomlfile.Value) string {
		items := slices.Collect(value.Items())
		for axis := range to {
			if len(items) != len(to) || r.into(&to[axis])(items[axis]) != "" {
				return "three numbers such as [32, 8, 1], each " + r.want
			}
		}
		return ""
	}
}

func readText(to *string) func(tomlfile.Value) string {
	return func(value tomlfile.Value) string {
		*to = value.Text
		if value.Kind != tomlfile.String || strings.TrimSpace(*to) == "" {
			return "text in quotes that is not blank"
		}
		return ""
	}
}

func readBool(to *bool) func(tomlfile.Value) string {
	return func(value tomlfile.Value) string {
		*to = value.Text == "true"
		if value.Kind != tomlfile.Bool {
			return "true or false"
		}
		return ""
	}
}

func readTexts(to *[]string) func(tomlfile.Value) string {
	return func(value tomlfile.Value) string {
		var ok bool
		*to, ok = value.Strings()
		if !ok {
			return `a list of texts, such as ["a", "b"]`
		}
		return ""
	}
}

func parseSignature(file string, text []byte) (s Signature, warnings []error, _ error) {
	top, problem := decode(text)
	if problem != nil {
		problem.File = file
		return s, nil, problem
	}
	s = Signature{File: file, NameContains: []string{}, TensorCoreTypes: []string{}}
	fields := s.fields()
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	misspelt := map[string]string{}
	for _, key := range top.Keys {
		if !slices.Contains(keys, key) {
			meant := spelling.Nearest(key, keys)
			misspelt[meant] = key
			warning := diag.At(file, top.Values[key].Line, fmt.Sprintf("the unknown key %.80q is ignored", key),
				"remove it, or write "+meant+" if that was meant")
			warnings = append(warnings, warning)
		}
	}
	for _, f := range fields {
		value, present := top.Values[f.key]
		switch typo, hasTypo := misspelt[f.key]; {
		case present:
			if want := f.read(value); want != "" {
				return s, nil, diag.At(file, value.Line, f.key+" is "+value.Describe(), "make it "+want)
			}
		case f.optional:
		case hasTypo:
			return s, nil, diag.At(file, top.Values[typo].Line, fmt.Sprintf("%s is missing, and %.80q is not a known key", f.key, typo), "write "+f.key+", above any [table]")
		default:
			want := f.read(tomlfile.Value{}) // No field allows the zero Value.
			return s, nil, diag.At(file, 0, f.key+" is missing", "add it, as "+want)
		}
	}
	return s, warnings, nil
}

// decode parses a signature file. A syntax error quotes its line, which is safe because a
// signature holds no secrets.
func decode(saved []byte) (*tomlfile.Table, *diag.Error) {
	text := textfile.Text(saved)
	top, problem := tomlfile.Parse(text)
	if problem != nil && problem.Line > 0 {
		problem.Message += fmt.Sprintf(", in %+.80q", tomlfile.Line(text, problem.Line))
	}
	return top, problem
}
