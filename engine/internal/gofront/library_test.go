package gofront

import (
	"fmt"
	"go/build"
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// exports describes everything of a package that another can name.
func exports(pkg *types.Package) map[string]string {
	described := map[string]string{}
	show := func(t types.Type) string { return types.TypeString(t, types.RelativeTo(pkg)) }
	signature := func(s *types.Signature) (text string) {
		for _, tuple := range []*types.Tuple{s.Params(), s.Results()} {
			for v := range tuple.Variables() {
				text += show(v.Type()) + ","
			}
			text += ";"
		}
		return text
	}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			described[name] = show(object.Type()) + " " + constant.ToFloat(object.Val()).ExactString()
		case *types.Func:
			described[name] = signature(object.Signature())
		case *types.TypeName:
			described[name] = "type"
			for method := range object.Type().(*types.Named).Methods() {
				if method.Exported() {
					described[name+"."+method.Name()] = signature(method.Signature())
				}
			}
			fields, ok := object.Type().Underlying().(*types.Struct)
			if !ok {
				described[name] = show(object.Type().Underlying())
				continue
			}
			for i, field := range slices.Collect(fields.Fields()) {
				if field.Exported() {
					described[name+"."+field.Name()] = fmt.Sprint(i, show(field.Type()))
				}
			}
		default:
			described[name] = show(object.Type())
		}
	}
	return described
}

func TestLibraryMatchesTheRealPackages(t *testing.T) {
	if build.Default.GOROOT == "" { // as under -trimpath
		root, err := exec.Command("go", "env", "GOROOT").Output()
		if err != nil {
			t.Fatal(err)
		}
		build.Default.GOROOT = strings.TrimSpace(string(root))
	}
	sources := importer.ForCompiler(token.NewFileSet(), "source", nil)
	for path, library := range libraries {
		if !isImportable(path) {
			continue
		}
		pkg, err := sources.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		got, want := exports(library().pkg), exports(pkg)
		names := maps.Clone(got)
		maps.Copy(names, want)
		for name := range names {
			if got[name] != want[name] {
				t.Errorf("%s.%s is %q, want %q", path, name, got[name], want[name])
			}
		}
	}
}
