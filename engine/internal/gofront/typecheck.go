package gofront

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// check type-checks the unit, and builds its index.
func (u *unit) check() {
	u.info = &types.Info{
		Types:      map[ast.Expr]types.TypeAndValue{},
		Defs:       map[*ast.Ident]types.Object{},
		Uses:       map[*ast.Ident]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{},
		Instances:  map[*ast.Ident]types.Instance{},
	}
	u.checkPackage(u.root)
	u.pkg = u.root.types
	slices.SortStableFunc(u.typeErrors, func(a, b types.Error) int { return int(a.Pos - b.Pos) })
	slices.SortStableFunc(u.secondaryErrors, func(a, b secondaryError) int { return int(a.pos - b.pos) })
	u.buildIndex()
}

func (u *unit) checkPackage(p *userPackage) {
	var syntax []*ast.File
	siblings := token.Pos(u.fset.Base()) // the position at which the sibling files start
	for _, f := range u.files {
		if f.pkg != p {
			continue
		}
		syntax = append(syntax, f.syntax)
		if f.Sibling {
			siblings = min(siblings, f.syntax.FileStart)
		}
	}
	var last types.Error
	config := types.Config{Importer: u, Sizes: types.SizesFor("gc", "amd64"), Error: func(err error) {
		var e types.Error
		switch {
		case !errors.As(err, &e):
		case !strings.HasPrefix(e.Msg, "\t"):
			last = e
			u.typeErrors = append(u.typeErrors, e)
		case last.Pos < siblings || e.Pos >= siblings:
			// The error has a second place, as a name that is declared twice has.
			if u.fset.File(e.Pos) != nil {
				u.secondaryErrors = append(u.secondaryErrors, secondaryError{e.Pos, last})
			}
		}
	}}
	p.checking = true
	p.types, _ = config.Check(p.path, u.fset, syntax, u.info) // every error went to config.Error
	p.checking = false
	u.ownPackages[p.types] = true
}

// objectOf returns what a name or a selector refers to, or nil.
func (u *unit) objectOf(e ast.Expr) types.Object { return u.info.Uses[nameOf(e)] }

// nameOf returns the last name of a name or a selector, or nil.
func nameOf(e ast.Expr) *ast.Ident {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		return e.Sel
	default:
		return nil
	}
}

// signature returns a function's signature, or nil if its name was already declared.
func (u *unit) signature(decl *ast.FuncDecl) (signature *types.Signature) {
	if f := u.info.Defs[decl.Name]; f != nil {
		signature, _ = f.Type().(*types.Signature)
	}
	return signature
}

// typeOf returns the type of an expression. An untyped expression gets its default type.
func (u *unit) typeOf(e ast.Expr) types.Type {
	if t := u.info.TypeOf(e); t != nil {
		return types.Default(t)
	}
	return types.Typ[types.Invalid]
}
