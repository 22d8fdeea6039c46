package generate

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// typeWriter writes the types of kernels' parameters as the generated file has to name them.
type typeWriter struct {
	// own is the package of the kernel at hand, and ownPath is its import path.
	own     *types.Package
	ownPath string
	// names holds the file's package-level names and the names of its imports.
	names scope
	// imports holds the name of each imported package, by its path.
	imports map[string]string
	// argumentStructs are the types that stand for the kernels' named structs of slices.
	argumentStructs []argumentStruct
}

// argumentStruct has the fields of a kernel's struct, with a vyre.Memory for each slice.
type argumentStruct struct {
	Name string
	// Original is the kernel's type, and Definition is the struct type that stands for it.
	Original, Definition string
	// key identifies the kernel's type.
	key string
}

var sizes = types.SizesFor("gc", "amd64")

// importName imports a package into the file, and returns its name there.
func (w *typeWriter) importName(importPath, name string) string {
	if w.imports[importPath] == "" {
		w.imports[importPath] = w.names.take(name)
	}
	return w.imports[importPath]
}

// holdsSlice reports whether a value of a type is or contains a slice.
func holdsSlice(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Slice:
		return true
	case *types.Array:
		return holdsSlice(t.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(field *types.Var) bool { return holdsSlice(field.Type()) })
	}
	return false
}

// argumentType returns the type of the argument for a parameter, in which each slice is a vyre.Memory.
func (w *typeWriter) argumentType(t types.Type) string {
	if !holdsSlice(t) {
		return w.plainType(t)
	}
	switch under := t.Underlying().(type) {
	case *types.Slice:
		return fmt.Sprintf("%s.Memory[%s]", w.imports[vyrePath], w.plainType(under.Elem()))
	case *types.Array:
		return fmt.Sprintf("[%d]%s", under.Len(), w.argumentType(under.Elem()))
	}
	if named, isNamed := types.Unalias(t).(*types.Named); isNamed {
		return w.argumentStructOf(named)
	}
	return structType(t.Underlying().(*types.Struct), w.argumentType)
}

// argumentStructOf returns the name of the type that stands for a struct of slices, and declares it if it is new.
func (w *typeWriter) argumentStructOf(named *types.Named) string {
	key := types.TypeString(named, nil)
	for _, known := range w.argumentStructs {
		if known.key == key {
			return known.Name
		}
	}
	unqualified := types.TypeString(named, func(*types.Package) string { return "" })
	s := argumentStruct{
		key:        key,
		Name:       w.names.take(exportedName(unqualified) + "Arg"),
		Original:   unqualified,
		Definition: structType(named.Underlying().(*types.Struct), w.argumentType),
	}
	w.argumentStructs = append(w.argumentStructs, s)
	return s.Name
}

// plainType writes a type that holds no slice. If the generated file cannot name the type, plainType writes
// another with the same layout, which the runtime accepts as well.
func (w *typeWriter) plainType(t types.Type) string {
	if w.canName(t) {
		return w.exactType(t)
	}
	switch under := t.Underlying().(type) {
	case *types.Array:
		return fmt.Sprintf("[%d]%s", under.Len(), w.plainType(under.Elem()))
	case *types.Struct:
		return structType(under, w.plainType)
	}
	return t.Underlying().String()
}

func (w *typeWriter) exactType(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == w.own {
			return ""
		}
		return w.importName(p.Path(), p.Name())
	})
}

// canName reports whether the generated file can write a type as it is.
func (w *typeWriter) canName(t types.Type) bool {
	switch t := t.(type) {
	case *types.Basic:
		return true
	case *types.Array:
		return w.canName(t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			if !w.canName(field.Type()) || (!field.Exported() && field.Pkg() != w.own) {
				return false
			}
		}
		return true
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}: // a named type or an alias
		for argument := range t.TypeArgs().Types() {
			if !w.canName(argument) {
				return false
			}
		}
		home := t.Obj().Pkg()
		return home == nil || home == w.own || (t.Obj().Exported() && canImport(w.ownPath, home.Path()))
	}
	return false
}

// canImport applies Go's rule for internal packages.
func canImport(from, importPath string) bool {
	at := strings.LastIndex("/"+importPath+"/", "/internal/")
	return at < 0 || strings.HasPrefix(from+"/", importPath[:at])
}

// structType writes a struct whose fields are exported, and have the types that fieldType gives.
func structType(s *types.Struct, fieldType func(types.Type) string) string {
	text := "struct {\n"
	for i, name := range fieldNames(s) {
		text += name + " " + fieldType(s.Field(i).Type()) + "\n"
	}
	return text + "}"
}

// fieldNames returns the names of the fields in [structType].
func fieldNames(s *types.Struct) (names []string) {
	taken := newScope()
	for field := range s.Fields() {
		names = append(names, taken.take(exportedName(field.Name())))
	}
	return names
}

// untypedArguments returns the arguments of Pipeline.Dispatch for one typed argument. The
// compiler makes a parameter of each part of a struct or an array that holds slices.
func (w *typeWriter) untypedArguments(expression string, t types.Type) (arguments []string) {
	if !holdsSlice(t) {
		return []string{expression}
	}
	addPart := func(expression string, t types.Type) {
		if holdsSlice(t) || sizes.Sizeof(t) > 0 {
			arguments = append(arguments, w.untypedArguments(expression, t)...)
		}
	}
	switch under := t.Underlying().(type) {
	case *types.Slice:
		return []string{w.untyped(expression)}
	case *types.Array:
		for i := range under.Len() {
			addPart(fmt.Sprintf("%s[%d]", expression, i), under.Elem())
		}
	case *types.Struct:
		for i, name := range fieldNames(under) {
			addPart(expression+"."+name, under.Field(i).Type())
		}
	}
	return arguments
}

func (w *typeWriter) untyped(expression string) string {
	return fmt.Sprintf("%s.Untyped(%s)", w.imports[vyrePath], expression)
}
