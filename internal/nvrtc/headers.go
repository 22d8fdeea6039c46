package nvrtc

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/textfile"
)

// The limits on a source and the headers that it takes from the caller.
const (
	MaxSourceBytes = 256 << 20
	maxHeaders     = 10_000
)

// NVRTC also looks for headers on the disk, beside the including file, and the store's key would not cover
// what it found there. To prevent that, the files that NVRTC is given are named as if they were in these
// folders, which do not exist.
const (
	sourcePrefix = "vyre-source/"
	headerPrefix = "vyre-headers-"
)

// standardHeaders holds the parts of the C and C++ standard headers that kernels use, since NVRTC lacks
// them.
//
//go:embed include
var standardHeaders embed.FS

// includes matches a directive or a test that names a header. Its group is the name, with its quotes or brackets.
var includes = regexp.MustCompile(`(?m)(?:^[ \t]*#[ \t]*include|\b__has_include[ \t]*\()[ \t]*("[^"\n]+"|<[^>\n]+>)`)

// location is a file in one of the file systems that are searched. root is that file system's index.
type location struct {
	root int
	path string
}

// bundle is a source file together with all the caller's headers that it may include.
//
// NVRTC finds a header in memory only by the exact text of its #include. So each header gets one
// name, and every #include that leads to it is rewritten to that name. No line moves.
type bundle struct {
	roots []fs.FS
	// folder is where the source is, in the first root.
	folder string

	source    File
	headers   []File
	names     map[location]string
	locations map[string]location
	bytes     int
}

// newBundle reads the headers that a source includes. It does not run the preprocessor, so it also reads
// those that an #if leaves out. A header that it cannot find is left for NVRTC, which either
// finds it among the toolkit's or reports it.
func newBundle(in *Input) (*bundle, error) {
	library, _ := fs.Sub(standardHeaders, "include") // The name is valid.
	b := &bundle{folder: in.Folder, names: map[location]string{}, locations: map[string]location{}, bytes: len(in.Source)}
	b.roots = append(slices.Clone(in.Headers), library)
	text, err := decodeText(in.File, in.Source)
	if err != nil {
		return nil, err
	}
	b.source.Name = sourcePrefix + path.Base(in.File)
	b.source.Text, err = b.resolve(text, b.sourceLocation())
	return b, err
}

// decodeText converts a file's content to UTF-8 with LF line endings.
func decodeText(file string, saved []byte) ([]byte, error) {
	text := textfile.Text(saved)
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, diag.At(file, 1+bytes.Count(text[:at], []byte("\n")), "the file has a zero byte, so it is not text", "save it as UTF-8")
	}
	return text, nil
}

// resolve reads the headers that a text includes, and returns it with their names rewritten.
func (b *bundle) resolve(text []byte, from location) ([]byte, error) {
	var rewritten []byte
	done := 0
	for _, match := range includes.FindAllSubmatchIndex(text, -1) {
		start, end := match[2], match[3]
		written := string(text[start+1 : end-1])
		name, err := b.find(written, from, text[start] == '"')
		if err != nil {
			return nil, err
		}
		if name == "" && path.IsAbs(written) {
			name = sourcePrefix + written // This keeps NVRTC from reading the path from the disk.
		}
		if name != "" {
			rewritten = append(rewritten, text[done:start]...)
			rewritten = append(rewritten, `"`+name+`"`...)
			done = end
		}
	}
	return append(rewritten, text[done:]...), nil
}

// find returns the name of the header that an #include leads to, or "" if the caller has none.
// It looks beside the including file for a quoted name, then beside the source, then in each root.
func (b *bundle) find(written string, from location, isQuoted bool) (string, error) {
	written = strings.ReplaceAll(written, `\`, "/")
	var candidates []location
	if isQuoted {
		candidates = append(candidates, location{from.root, path.Join(path.Dir(from.path), written)})
	}
	candidates = append(candidates, location{0, path.Join(b.folder, written)})
	for root := range b.roots {
		candidates = append(candidates, location{root, path.Clean(written)})
	}
	if path.IsAbs(written) {
		candidates = []location{{0, path.Clean(written)}}
	}
	for _, at := range candidates {
		if name, isKnown := b.names[at]; isKnown {
			return name, nil
		}
		info, err := fs.Stat(b.roots[at.root], at.path)
		if errors.Is(err, fs.ErrPermission) {
			return "", cannotRead(at, err)
		}
		if err == nil && info.Mode().IsRegular() {
			return b.add(at)
		}
	}
	return "", nil
}

// add reads a header and those that it includes, and returns the name that NVRTC will know it by.
func (b *bundle) add(at location) (string, error) {
	if len(b.names) == maxHeaders {
		return "", diag.New(fmt.Sprintf("the source includes more than %d headers", maxHeaders), "include fewer, and look for a link that leads back to its own folder")
	}
	saved, err := ReadFile(b.roots[at.root], at.path, MaxSourceBytes-b.bytes)
	if err != nil {
		return "", cannotRead(at, err)
	}
	b.bytes += len(saved)
	text, err := decodeText(at.path, saved)
	if err != nil {
		return "", err
	}
	// The root's number keeps the name apart from a header of the same path in another root.
	name := fmt.Sprintf("%s%d/%s", headerPrefix, at.root, strings.ReplaceAll(at.path, `"`, "'"))
	b.names[at] = name
	b.locations[name] = at
	if text, err = b.resolve(text, at); err != nil {
		return "", err
	}
	b.headers = append(b.headers, File{name, text})
	return name, nil
}

func (b *bundle) sourceLocation() location {
	return location{0, path.Join(b.folder, path.Base(b.source.Name))}
}

// addMissed adds a header that NVRTC reported missing, and reports whether the caller has a header of that
// name. newBundle misses a header if a macro names it, or if one of the toolkit's headers includes it.
func (b *bundle) addMissed(written, includer string) (bool, error) {
	if strings.HasPrefix(written, sourcePrefix) || slices.ContainsFunc(b.headers, func(f File) bool { return f.Name == written }) {
		return false, nil
	}
	from, isHeader := b.locations[includer]
	if !isHeader {
		from = b.sourceLocation()
	}
	name, err := b.find(written, from, true)
	if name != "" {
		b.headers = append(b.headers, File{written, []byte(`#include "` + name + "\"\n")})
	}
	return name != "", err
}

func cannotRead(at location, err error) error {
	return &diag.Error{File: at.path, Message: "cannot read the header: " + err.Error(), Fix: "make it a readable file of source code", Err: err}
}

// ReadFile reads a file of at most limit bytes.
func ReadFile(fsys fs.FS, name string, limit int) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err == nil && len(text) > limit {
		err = fmt.Errorf("a source and its headers may have %d MiB in all", MaxSourceBytes>>20)
	}
	return text, err
}
