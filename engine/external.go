package engine

import (
	"fmt"

	"github.com/zeebo/blake3"

	"github.com/vyre-runtime/vyre/engine/ir"
	"github.com/vyre-runtime/vyre/internal/ptx"
)

// externalPTX is PTX that another compiler made, and the requirements that it declares.
type externalPTX struct {
	text       string
	generation int
	target     string
	maxThreads int
}

// FromPTX reads one kernel from a PTX module. The entry is the kernel's name, and can be empty if the module
// has only one. The file's name is used only in messages.
func FromPTX(file string, text []byte, entry string) (*Program, error) {
	clean, err := ptx.Clean(file, string(text))
	if err != nil {
		return nil, err
	}
	module, err := ptx.Parse(file, clean)
	if err != nil {
		return nil, err
	}
	f, err := module.Entry(entry)
	if err != nil {
		return nil, err
	}
	p := &Program{
		name: f.Name, file: file, entry: f.Name,
		fingerprint: blake3.Sum256(fmt.Appendf(nil, "vyre-ptx 1\x00%s\x00%s", f.Name, clean)),
		block:       f.RequiredBlock,
		sharedBytes: module.StaticSharedBytes(f),
		external:    &externalPTX{clean, module.Target, module.TargetName, f.MaxThreads},
	}
	for _, v := range f.Params {
		param := Param{Name: v.Name, Kind: Raw, Size: int(v.Size())}
		if !v.IsArray && v.Lanes <= 1 {
			param.Type = rawTypes[v.Type]
		}
		// PTX does not say which parameters are addresses. Assume that anything large enough can hold one,
		// including a struct.
		param.Written = param.Size >= 8 && param.Type != ir.Float64
		p.params = append(p.params, param)
	}
	return p, nil
}

// FromCompiledPTX is [FromPTX] for a kernel whose name in its source differs from its entry, as with a mangled
// C++ name. The program is called name, unless that is empty.
func FromCompiledPTX(file string, text []byte, entry, name string) (*Program, error) {
	p, err := FromPTX(file, text, entry)
	if err == nil && name != "" {
		p.name = name
	}
	return p, err
}

var rawTypes = map[ptx.Type]ir.Type{
	ptx.S8: ir.Int8, ptx.S16: ir.Int16, ptx.S32: ir.Int32, ptx.S64: ir.Int64,
	ptx.U8: ir.Uint8, ptx.U16: ir.Uint16, ptx.U32: ir.Uint32, ptx.U64: ir.Uint64,
	ptx.F32: ir.Float32, ptx.F64: ir.Float64,
}

// PTX returns the text of a program that came as PTX, and needs no lowering.
func (p *Program) PTX() (text string, ok bool) {
	if p.external == nil {
		return "", false
	}
	return p.external.text, true
}
