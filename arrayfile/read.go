package arrayfile

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"sync"
	"unsafe"

	"github.com/vyre-runtime/vyre/engine/kernel"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/dtype"
)

// Element is the Go type of an array's elements.
type Element interface {
	int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64 | kernel.Float16 | kernel.BFloat16 | float32 | float64 | bool
}

func typeOf[E Element]() dtype.Type {
	switch any(*new(E)).(type) {
	case int8:
		return dtype.I8
	case uint8:
		return dtype.U8
	case int16:
		return dtype.I16
	case uint16:
		return dtype.U16
	case int32:
		return dtype.I32
	case uint32:
		return dtype.U32
	case int64:
		return dtype.I64
	case uint64:
		return dtype.U64
	case kernel.Float16:
		return dtype.F16
	case kernel.BFloat16:
		return dtype.BF16
	case float32:
		return dtype.F32
	case float64:
		return dtype.F64
	}
	return dtype.Bool
}

// Load opens a file, reads one array, and closes the file. The name may be empty if the
// file holds only one.
func Load[E Element](path, name string) (data []E, shape []int, err error) {
	f, err := Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	return Read[E](f, name)
}

// Read reads one array of an open file.
func Read[E Element](f *File, name string) (data []E, shape []int, err error) {
	t := typeOf[E]()
	raw, shape, err := f.ReadBytes(name, string(t))
	if err != nil || len(raw) == 0 {
		return nil, shape, err
	}
	return unsafe.Slice((*E)(unsafe.Pointer(&raw[0])), len(raw)/t.Size()), shape, nil
}

// ReadBytes is [Read] for a type that is known only at run time, spelled as in
// [Array.Type]. The elements are little-endian.
func (f *File) ReadBytes(name, elementType string) (data []byte, shape []int, err error) {
	s, err := f.open(name)
	if err != nil {
		return nil, nil, err
	}
	data, problem := s.read(dtype.Type(elementType), cmp.Or(f.MaxBytes, defaultMaxBytes()))
	if problem != nil {
		return nil, nil, f.arrayError(s.Name, problem)
	}
	return data, s.Shape, nil
}

// defaultMaxBytes is half of the machine's or the container's memory. It is read from the CPU device's profile,
// since that device has the same limit.
var defaultMaxBytes = sync.OnceValue(func() int64 {
	host, err := cpu.New(cpu.Options{Engine: cpu.Interpreter}).Open(context.Background())
	if err != nil {
		return math.MaxInt
	}
	defer host.Close()
	return host.Profile().MemoryBytes
})

// storedArray is an array as its file holds it.
type storedArray struct {
	Array
	bigEndian, columnMajor bool
	// data holds size bytes. That size has not yet been checked against the shape.
	data io.Reader
	size int64
}

func (s storedArray) read(want dtype.Type, maxBytes int64) ([]byte, *diag.Error) {
	if problem := cmp.Or(s.checkType(want), s.checkSize(want, maxBytes)); problem != nil {
		return nil, problem
	}
	data := make([]byte, s.size)
	if _, err := io.ReadFull(s.data, data); err != nil {
		return nil, unreadable(err)
	}
	// A zip archive verifies its checksum only when the end of the data is read.
	if _, err := io.Copy(io.Discard, s.data); err != nil {
		return nil, unreadable(err)
	}
	if s.bigEndian {
		for element := range slices.Chunk(data, want.Size()) {
			slices.Reverse(element)
		}
	}
	if s.columnMajor {
		data = toRowMajor(data, s.Shape, want.Size())
	}
	if want != dtype.Bool {
		return data, nil
	}
	if i := slices.IndexFunc(data, func(b byte) bool { return b > 1 }); i >= 0 {
		return nil, diag.New(fmt.Sprintf("element %d is %d, but a bool is 0 or 1", i, data[i]), "save the array as uint8")
	}
	return data, nil
}

func (s storedArray) checkType(want dtype.Type) *diag.Error {
	have := dtype.Type(s.Type)
	switch {
	case !want.Valid():
		return diag.New(fmt.Sprintf("there is no element type %.40q", want), fmt.Sprintf("use one of %v", dtype.All))
	case have == want, have == dtype.U16 && want == dtype.BF16: // NumPy has no bfloat16, so it is saved as its bits.
		return nil
	}
	convert := conversionFix(s.Type, want)
	if have.Valid() {
		return diag.New(fmt.Sprintf("the array's dtype is %s, not %s", have, want), fmt.Sprintf("read it with the type %q, or %s", have, convert))
	}
	return diag.New(fmt.Sprintf("the array's dtype is %.40q, which cannot be read", have), convert)
}

var (
	// eightBitFloat matches the 8-bit floats of safetensors, and those of ml_dtypes in a .npy file.
	eightBitFloat = regexp.MustCompile(`^(F8_\w+|[<>|=]?[Vf]1)$`)
	complexNumber = regexp.MustCompile(`^(C64|[<>|=]?c\d+)$`)
)

// conversionFix returns advice on converting an array from one type to another, without losing its data.
func conversionFix(have string, want dtype.Type) string {
	convert := fmt.Sprintf(".astype('%s')", npyCodes[want])
	if want == dtype.BF16 {
		convert = ".astype(ml_dtypes.bfloat16)"
	}
	switch {
	case complexNumber.MatchString(have):
		return "save its real and imaginary parts side by side, with numpy.stack([a.real, a.imag], -1)" + convert
	case eightBitFloat.MatchString(have) && (want == dtype.U8 || want == dtype.I8):
		return fmt.Sprintf("save its bits with .view('%s')", npyCodes[want])
	}
	return "convert the array with " + convert
}

// checkSize compares the shape with the data's size. It must come before any memory is allocated,
// since a header can claim any shape.
func (s storedArray) checkSize(t dtype.Type, maxBytes int64) *diag.Error {
	size, ok := dataBytes(s.Shape, t.Size())
	switch {
	case !ok:
		return diag.New(fmt.Sprintf("the header claims shape %s, more data than any file holds", tuple(s.Shape)), fixSaveAgain)
	case size > s.size:
		return diag.New(fmt.Sprintf("the file is truncated: shape %s of %s needs %d bytes of data, and it holds %d", tuple(s.Shape), t, size, s.size), fixCopyAgain)
	case size < s.size:
		return diag.New(fmt.Sprintf("%d bytes follow the data of shape %s", s.size-size, tuple(s.Shape)), "save one array to a .npy file, or several with numpy.savez")
	case size > min(maxBytes, math.MaxInt):
		return diag.New(fmt.Sprintf("the array has %d bytes, over the limit of %d", size, maxBytes), "use a smaller array, or a machine with more memory")
	}
	return nil
}

// dataBytes returns the size of an array's data. It reports false if that overflows.
func dataBytes(shape []int, elementBytes int) (size int64, ok bool) {
	if slices.Contains(shape, 0) {
		return 0, true
	}
	size = int64(elementBytes)
	for _, n := range shape {
		if size > math.MaxInt64/int64(n) {
			return 0, false
		}
		size *= int64(n)
	}
	return size, true
}

// toRowMajor reorders data whose first axis varies fastest.
func toRowMajor(data []byte, shape []int, elementBytes int) []byte {
	strides := make([]int, len(shape))
	stride := elementBytes
	for axis, n := range shape {
		strides[axis] = stride
		stride *= n
	}
	out := make([]byte, 0, len(data))
	index := make([]int, len(shape))
	for from := 0; len(out) < len(data); {
		out = append(out, data[from:from+elementBytes]...)
		for axis := len(shape) - 1; axis >= 0; axis-- {
			from += strides[axis]
			index[axis]++
			if index[axis] < shape[axis] {
				break
			}
			from -= shape[axis] * strides[axis]
			index[axis] = 0
		}
	}
	return out
}
