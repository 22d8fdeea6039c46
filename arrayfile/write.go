package arrayfile

import (
	"archive/zip"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/dtype"
)

var writers = map[string]func(io.Writer, Array, []byte) error{
	".npy":         writeNPY,
	".npz":         writeNPZ,
	".safetensors": writeSafetensors,
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// HasExtension reports whether a path ends in .npy, .npz or .safetensors, in any case.
func HasExtension(path string) bool { return writers[extension(path)] != nil }

// Write writes a file of one array, in the format that the extension of path names.
// The data is little-endian and row-major, as from [File.ReadBytes].
func Write(w io.Writer, path string, a Array, data []byte) error {
	if w == nil || !HasExtension(path) {
		return diag.At(path, 0, "the writer is nil, or the name's extension is not a known format", "pass a writer, and a name that ends in .npy, .npz or .safetensors")
	}
	t := dtype.Type(a.Type)
	isShape := len(a.Shape) <= maxAxes && !slices.ContainsFunc(a.Shape, func(n int) bool { return n < 0 })
	size, fits := dataBytes(a.Shape, t.Size())
	if !t.Valid() || !isShape || !fits || size != int64(len(data)) {
		return diag.At(path, 0, fmt.Sprintf("%d bytes do not make an array of shape %s and type %.40q", len(data), tuple(a.Shape), a.Type), "correct the type or the shape")
	}
	a.Name = cmp.Or(a.Name, "arr_0") // as NumPy names an array that has no name
	return writers[extension(path)](w, a, data)
}

func writeNPY(w io.Writer, a Array, data []byte) error {
	return writeHeaderAndData(w, npyHeader(dtype.Type(a.Type), a.Shape), data)
}

func writeNPZ(w io.Writer, a Array, data []byte) error {
	archive := zip.NewWriter(w)
	member, err := archive.CreateHeader(&zip.FileHeader{Name: a.Name + ".npy", Method: zip.Store})
	if err != nil {
		return err
	}
	if err := writeNPY(member, a, data); err != nil {
		return err
	}
	return archive.Close()
}

func writeSafetensors(w io.Writer, a Array, data []byte) error {
	if a.Name == metadataKey {
		return diag.New("a .safetensors file cannot have an array named "+metadataKey, "give the array another name")
	}
	entry := tensor{
		DType:   strings.ToUpper(a.Type),
		Shape:   append([]int{}, a.Shape...), // A nil shape would be written as null.
		Offsets: []int64{0, int64(len(data))},
	}
	header, err := json.Marshal(map[string]tensor{a.Name: entry})
	if err != nil {
		return err
	}
	for len(header)%8 != 0 { // the data is aligned, for readers that map it
		header = append(header, ' ')
	}
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	return writeHeaderAndData(w, append(length, header...), data)
}

func writeHeaderAndData(w io.Writer, header, data []byte) error {
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}
