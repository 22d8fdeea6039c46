package gofront

import (
	"go/ast"
	"go/token"
	"go/types"
)

// index is what the compiler looks up about a package.
type index struct {
	// declarations holds the declaration of each method and package-level name. For a constant that implicitly
	// repeats the values of an earlier one, it holds that earlier declaration too.
	declarations map[types.Object][]ast.Node
	// mutable holds the variables that are assigned to, or pointed at.
	mutable map[types.Object]bool
	// changes holds the first place that may change each package-level variable.
	changes         map[types.Object]token.Pos
	secondaryErrors []secondaryError
	validated       map[types.Object]bool
}

func (u *unit) buildIndex() {
	u.declarations = map[types.Object][]ast.Node{}
	u.mutable = map[types.Object]bool{}
	u.changes = map[types.Object]token.Pos{}
	u.validated = map[types.Object]bool{}
	for _, f := range u.files {
		for _, d := range f.syntax.Decls {
			isInitOrMain := false
			switch d := d.(type) {
			case *ast.FuncDecl:
				u.declarations[u.info.Defs[d.Name]] = []ast.Node{d}
				isInitOrMain = d.Recv == nil && (d.Name.Name == "init" || d.Name.Name == "main")
			case *ast.GenDecl:
				u.indexSpecs(d)
			}
			u.indexWrites(d, isInitOrMain)
		}
	}
	delete(u.declarations, nil)
}

func (u *unit) indexSpecs(d *ast.GenDecl) {
	var repeated *ast.ValueSpec
	for _, spec := range d.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			u.declarations[u.info.Defs[spec.Name]] = []ast.Node{spec}
		case *ast.ValueSpec:
			nodes := []ast.Node{spec}
			if len(spec.Values) > 0 || d.Tok == token.VAR {
				repeated = spec
			} else if repeated != nil {
				nodes = append(nodes, repeated)
			}
			for _, name := range spec.Names {
				u.declarations[u.info.Defs[name]] = nodes
			}
		}
	}
}

// indexWrites records the variables that a declaration may change. isInitOrMain is true for those two
// functions, which are assumed to change whatever they take the address of.
func (u *unit) indexWrites(d ast.Decl, isInitOrMain bool) {
	const changes = true
	for node := range ast.Preorder(d) {
		switch node := node.(type) {
		case *ast.AssignStmt:
			for _, target := range node.Lhs {
				u.noteWrite(target, changes)
			}
		case *ast.IncDecStmt:
			u.noteWrite(node.X, changes)
		case *ast.RangeStmt:
			u.noteWrite(node.Key, changes)
			u.noteWrite(node.Value, changes)
		case *ast.UnaryExpr:
			if node.Op == token.AND {
				u.noteWrite(node.X, isInitOrMain)
			}
		case *ast.SliceExpr:
			u.noteWrite(node, isInitOrMain)
		case *ast.SelectorExpr:
			if s := u.info.Selections[node]; s != nil && s.Kind() == types.MethodVal && hasPointerReceiver(s.Obj().(*types.Func)) {
				u.noteWrite(node, isInitOrMain)
			}
		case *ast.CallExpr:
			if f, ok := u.objectOf(node.Fun).(*types.Builtin); ok && len(node.Args) > 0 && (f.Name() == "copy" || f.Name() == "clear") {
				u.noteWrite(node.Args[0], changes)
			}
		}
	}
}

func hasPointerReceiver(f *types.Func) bool {
	receiver := f.Signature().Recv()
	return receiver != nil && is[*types.Pointer](receiver.Type())
}

func is[T types.Type](t types.Type) bool {
	_, ok := t.Underlying().(T)
	return ok
}

func isPackageLevel(object types.Object) bool {
	return object != nil && object.Pkg() != nil && object.Parent() == object.Pkg().Scope()
}

// noteWrite records that e is assigned to, or has its address taken. The variable that e starts from is marked
// as mutable, unless e reaches through a pointer or a slice. If changes is set and the variable is at package
// level, the position is recorded in u.changes.
func (u *unit) noteWrite(e ast.Expr, changes bool) {
	for direct := true; ; {
		switch outer := e.(type) {
		case *ast.Ident:
			v, ok := u.info.Uses[outer].(*types.Var)
			if ok && direct {
				u.mutable[v] = true
			}
			if ok && changes && isPackageLevel(v) && !u.changes[v].IsValid() {
				u.changes[v] = outer.Pos()
			}
			return
		case *ast.ParenExpr:
			e = outer.X
			continue
		case *ast.SelectorExpr:
			e = outer.X
			if isPackageLevel(u.info.Uses[outer.Sel]) {
				e = outer.Sel
				continue
			}
		case *ast.IndexExpr:
			e = outer.X
		case *ast.SliceExpr:
			e = outer.X
		case *ast.StarExpr:
			e = outer.X
		default:
			return
		}
		direct = direct && !is[*types.Pointer](u.typeOf(e)) && !is[*types.Slice](u.typeOf(e))
	}
}
