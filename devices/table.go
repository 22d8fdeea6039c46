package devices

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/vyre-runtime/vyre/internal/diag"
)

const maxFileBytes = 256 << 10

// Table is a set of signatures in the order of their ids, which is the order in
// which lookups try them. It never changes, and is safe for concurrent use.
type Table struct {
	signatures []Signature
	warnings   []error
}

//go:embed signatures/*.toml
var embedded embed.FS

var builtin = sync.OnceValues(func() (*Table, error) {
	files, err := fs.Sub(embedded, "signatures")
	if err != nil {
		return nil, err
	}
	table, err := readFolder(files, "")
	if err != nil {
		return nil, err
	}
	for i := range table.signatures {
		table.signatures[i].File = ""
	}
	return table, nil
})

// Load returns the built-in signatures together with every *.toml in a folder, where a file replaces the
// built-in signature with the same id. If folder is "", only the built-in signatures are returned.
func Load(folder string) (*Table, error) {
	shipped, err := builtin()
	if err != nil || folder == "" {
		return shipped, err
	}
	table, err := readFolder(os.DirFS(folder), folder)
	if err != nil {
		return nil, err
	}
	for _, s := range shipped.signatures {
		if _, overridden := table.ByID(s.ID); !overridden {
			table.signatures = append(table.signatures, s)
		}
	}
	table.sort()
	return table, nil
}

func (t *Table) sort() {
	slices.SortFunc(t.signatures, func(a, b Signature) int { return strings.Compare(a.ID, b.ID) })
}

func readFolder(files fs.FS, folder string) (*Table, error) {
	entries, err := fs.ReadDir(files, ".")
	if err != nil {
		return nil, unreadable(folder, err, "name a folder that holds signature files, each ending in .toml")
	}
	table := &Table{}
	fileOf := map[string]string{}
	for _, entry := range entries {
		// As in a shell, * skips the hidden files that editors and macOS leave.
		name := entry.Name()
		if entry.IsDir() || name[0] == '.' || !strings.EqualFold(path.Ext(name), ".toml") {
			continue
		}
		file := filepath.Join(folder, name)
		text, err := readFile(files, name)
		if err != nil {
			return nil, unreadable(file, err, "make it a readable text file of at most 256 KiB, or move it out of the folder")
		}
		s, warnings, err := parseSignature(file, text)
		if err != nil {
			return nil, err
		}
		if first, taken := fileOf[s.ID]; taken {
			return nil, diag.At(file, 0, fmt.Sprintf("the id %.80q is also that of %s", s.ID, first), "give each signature its own id, or remove one of the files")
		}
		fileOf[s.ID] = file
		table.signatures = append(table.signatures, s)
		table.warnings = append(table.warnings, warnings...)
	}
	table.sort()
	return table, nil
}

func readFile(files fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(files, name)
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeNamedPipe != 0: // opening it would block
		return nil, errors.New("it is a pipe")
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("its %d bytes are over the limit of %d (256 KiB)", info.Size(), maxFileBytes)
	}
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("it runs on past the limit of %d bytes (256 KiB)", maxFileBytes)
	}
	return text, err
}

func unreadable(file string, err error, fix string) error {
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = inPath.Err
	}
	return &diag.Error{File: file, Message: "signatures cannot be read from here: " + err.Error(), Fix: fix, Err: err}
}

// All returns every signature.
func (t *Table) All() []Signature {
	all := make([]Signature, len(t.signatures))
	for i, s := range t.signatures {
		all[i] = s.clone()
	}
	return all
}

// UnknownKeys returns an error for each unknown key in the files. Those keys were ignored.
func (t *Table) UnknownKeys() []error { return slices.Clone(t.warnings) }

// Warnings returns the text of each of [Table.UnknownKeys].
func (t *Table) Warnings() []string {
	var texts []string
	for _, warning := range t.warnings {
		texts = append(texts, warning.Error())
	}
	return texts
}

func (t *Table) first(matches func(*Signature) bool) (Signature, bool) {
	for i := range t.signatures {
		if matches(&t.signatures[i]) {
			return t.signatures[i].clone(), true
		}
	}
	return Signature{}, false
}

// ByID returns the signature with an id.
func (t *Table) ByID(id string) (Signature, bool) {
	return t.first(func(s *Signature) bool { return s.ID == id })
}

// ByGeneration returns the first signature that has the generation, as its
// Generation or as the digits after the last "_" of its id.
func (t *Table) ByGeneration(generation int) (Signature, bool) {
	return t.first(func(s *Signature) bool { return s.hasGeneration(generation) })
}

// ByName returns the first signature whose NameContains has a substring of the device's name, ignoring
// case.
func (t *Table) ByName(name string) (Signature, bool) {
	return t.first(func(s *Signature) bool { return s.hasName(name) })
}

// For returns the signature of a live device. It looks for the device's name first, and then,
// for a GPU, for its generation. Product names are reused across generations, so a built-in
// signature matches a GPU by name only if the generation matches too.
func (t *Table) For(p Profile) (Signature, bool) {
	isGPU := !p.IsCPU
	s, found := t.first(func(s *Signature) bool {
		isBuiltin := s.File == ""
		needsGeneration := isGPU && isBuiltin
		return s.hasName(p.Model) && (!needsGeneration || s.hasGeneration(p.Generation))
	})
	if found || !isGPU {
		return s, found
	}
	return t.ByGeneration(p.Generation)
}
