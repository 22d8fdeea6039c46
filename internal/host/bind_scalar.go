package host

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"reflect"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ir"
	"github.com/vyre-runtime/vyre/internal/requests"
)

func (b *Binding) addValue(r *Runtime, p *engine.Param, arg any) *argError {
	v := reflect.ValueOf(arg)
	switch {
	case !v.IsValid():
		return mismatch("nil", *p)
	case v.Kind() == reflect.Slice:
		return newArgError(fmt.Sprintf("is a bare %s", v.Type()), "wrap it in vyre.In, vyre.Out or vyre.InOut")
	case v.Kind() == reflect.Struct && isTyped(arg):
		return newArgError("is a typed argument, which only generated launch functions take",
			"wrap a slice in vyre.In, vyre.Out or vyre.InOut, pass a scalar as it is, or call vyre.Untyped")
	case p.Kind == engine.Raw && !isPlain(v.Type()):
		return b.addStruct(r, p, v)
	case p.Kind == engine.Buffer || !isPlain(v.Type()):
		return mismatch(valueName(v.Type()), *p)
	}
	have := typeOf(v.Type())
	size := int(v.Type().Size())
	switch constant := arg.(type) {
	case int:
		if takesInt(p) {
			return b.addInt(p, int64(constant))
		}
	case float64:
		if p.Type == ir.Float32 || (p.Kind == engine.Raw && p.Type == 0 && p.Size == 4) {
			return b.addFloat32(p, constant)
		}
	}
	fits := p.Accepts(v.Type())
	if p.Kind == engine.Raw {
		fits = size == p.Size && (p.Type == 0 || isFloat(have) == isFloat(p.Type))
	}
	switch {
	case !fits:
		return mismatch(valueName(v.Type()), *p)
	case v.CanInt():
		b.addWord(uint64(v.Int()), size)
	case v.CanUint():
		b.addWord(v.Uint(), size)
	default:
		b.args = append(b.args, requests.Arg{Data: bytesOf(v)})
	}
	return nil
}

// Typed is embedded in the arguments of generated launch functions, such as the result of vyre.Host.
// It lets a plain dispatch recognise one, and say what to pass instead.
type Typed struct{}

func (Typed) typed() {}

func isTyped(arg any) bool {
	_, ok := arg.(interface{ typed() })
	return ok
}

func takesInt(p *engine.Param) bool {
	if p.Kind == engine.Raw {
		return p.Size <= 8 && bits.OnesCount(uint(p.Size)) == 1
	}
	return p.Type != 0 && p.Type != ir.Bool && p.Type != ir.Float16 && p.Type != ir.BFloat16
}

// addInt binds a Go int, such as an untyped constant, to any number parameter that can hold its exact value.
func (b *Binding) addInt(p *engine.Param, n int64) *argError {
	word := uint64(n)
	unusedBits := 64 - 8*p.Size
	fitsSigned := n<<unusedBits>>unusedBits == n
	fitsUnsigned := n >= 0 && word<<unusedBits>>unusedBits == word
	var fits bool
	switch {
	case p.Type == ir.Float32:
		word = uint64(math.Float32bits(float32(n)))
		fits = significantBits(n) <= 24
	case p.Type == ir.Float64:
		word = math.Float64bits(float64(n))
		fits = significantBits(n) <= 53
	case p.Kind == engine.Raw: // nvcc declares a C int as .u32.
		fits = fitsSigned || fitsUnsigned
	case p.Type == ir.Int8 || p.Type == ir.Int16 || p.Type == ir.Int32 || p.Type == ir.Int64:
		fits = fitsSigned
	default:
		fits = fitsUnsigned
	}
	if !fits {
		return outOfRange(n, *p)
	}
	b.addWord(word, p.Size)
	return nil
}

func significantBits(n int64) int {
	size := uint64(max(n, -n))
	return bits.Len64(size) - bits.TrailingZeros64(size)
}

func (b *Binding) addFloat32(p *engine.Param, f float64) *argError {
	narrow := float32(f)
	if math.IsInf(float64(narrow), 0) && !math.IsInf(f, 0) {
		return outOfRange(f, *p)
	}
	b.addWord(uint64(math.Float32bits(narrow)), 4)
	return nil
}

func (b *Binding) addWord(word uint64, size int) {
	start := len(b.words)
	b.words = binary.LittleEndian.AppendUint64(b.words, word)
	b.next().Data = b.words[start : start+size]
}
