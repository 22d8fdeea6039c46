package gofront

import (
	"fmt"
	"go/ast"
	"go/token"
)

// go/types trusts its input. A short file can make it recurse deeply, or take exponential time over constants or
// types that each double the one before. These limits refuse such a file first.
const (
	maxSyntaxDepth = 2000
	maxExpansion   = 1 << 24
)

// limitTypeChecking refuses a package that go/types should not be given.
func (u *unit) limitTypeChecking(entry entryName) {
	e := expansion{unit: u, sizes: map[string]float64{}, unsized: map[string][]ast.Node{}}
	for _, f := range u.files {
		for _, d := range f.syntax.Decls {
			if decl, ok := d.(*ast.GenDecl); ok {
				definitions(decl, func(name string, definition ast.Node) { e.unsized[name] = append(e.unsized[name], definition) })
			}
		}
	}
	e.generics = findGenerics(u.files)
	for _, f := range u.files {
		e.size(f.syntax)
	}
	if entry.instance != nil {
		e.size(entry.instance)
	}
	e.limitInference()
}

func (u *unit) limitSyntaxDepth(file *ast.File) {
	depth := 0
	ast.Inspect(file, func(node ast.Node) bool {
		if node == nil {
			depth--
			return true
		}
		depth++
		if depth > maxSyntaxDepth {
			refuse(u.position(node.Pos()), fmt.Sprintf("the code nests more than %d deep", maxSyntaxDepth), "split it into shorter statements")
		}
		return true
	})
}

// expansion measures the size that syntax would have with each constant and type replaced by its definition. It
// matches by name and ignores scopes, so it overestimates.
type expansion struct {
	*unit
	generics
	sizes   map[string]float64
	unsized map[string][]ast.Node // declarations of the package, which come in any order
	depth   int
}

func definitions(decl *ast.GenDecl, visit func(name string, definition ast.Node)) {
	var values []ast.Expr // A constant with no values repeats the previous ones.
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			visit(spec.Name.Name, spec.Type)
		case *ast.ValueSpec:
			if len(spec.Values) > 0 {
				values = spec.Values
			}
			for i, name := range spec.Names {
				if decl.Tok == token.CONST && i < len(values) {
					visit(name.Name, values[i])
				}
			}
		}
	}
}

func (e *expansion) limit(node ast.Node, size float64) {
	if size > maxExpansion || e.depth > maxSyntaxDepth {
		refuse(e.position(node.Pos()), "the file's constants and types are too large when written out in full",
			"define fewer of them in terms of each other")
	}
}

func (e *expansion) size(root ast.Node) (total float64) {
	e.depth++
	add := func(node ast.Node, size float64) {
		total += size
		e.limit(node, total)
	}
	ast.Inspect(root, func(node ast.Node) bool {
		if name, args := e.instance(node); name != "" {
			add(node, e.sizeOfName(name))
			for _, arg := range args {
				add(node, e.copies(name)*e.size(arg))
			}
			return false
		}
		switch node := node.(type) {
		case nil:
		case *ast.BasicLit:
			add(node, float64(len(node.Value)))
		case *ast.InterfaceType:
			add(node, 64) // go/types walks every embedded interface in full.
		case *ast.Ident:
			add(node, 1+e.sizeOfName(node.Name))
		case *ast.Field:
			add(node, float64(max(len(node.Names), 1))*e.size(node.Type))
			return false
		case *ast.GenDecl:
			definitions(node, func(name string, definition ast.Node) {
				size := e.size(definition)
				e.sizes[name] = max(e.sizeOfName(name), size)
				add(definition, size)
			})
			return node.Tok == token.VAR
		default:
			add(node, 1)
		}
		return true
	})
	e.depth--
	return total
}

func (e *expansion) sizeOfName(name string) float64 {
	definitions := e.unsized[name]
	delete(e.unsized, name) // first, since a type can refer to itself
	for _, definition := range definitions {
		e.sizes[name] = max(e.sizes[name], e.size(definition))
	}
	return e.sizes[name]
}
