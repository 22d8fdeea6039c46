package gofront

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// secondaryError is a second place that a type error concerns.
type secondaryError struct {
	pos     token.Pos
	problem types.Error
}

// requireValid refuses a declaration that has a type error, or that uses a package whose source is not available. It
// does the same for each declaration that this one refers to. The rest of the package only has to parse.
func (u *unit) requireValid(root types.Object) {
	seen := map[ast.Node]bool{}
	for pending := []types.Object{root}; len(pending) > 0; pending = pending[1:] {
		object := pending[0]
		if f, ok := object.(*types.Func); ok {
			object = f.Origin()
		}
		if u.validated[object] {
			continue
		}
		u.validated[object] = true
		for _, declaration := range u.declarations[object] {
			if seen[declaration] {
				continue
			}
			seen[declaration] = true
			for node := range ast.Preorder(declaration) {
				switch node := node.(type) {
				case *ast.Ident:
					if used := u.info.Uses[node]; used != nil && u.ownPackages[used.Pkg()] {
						pending = append(pending, used)
					}
				case *ast.SelectorExpr:
					u.refuseUnavailablePackage(node)
				}
			}
			u.refuseTypeErrorIn(declaration)
		}
	}
}

func (u *unit) refuseTypeErrorIn(node ast.Node) {
	var problem types.Error
	i, _ := slices.BinarySearchFunc(u.typeErrors, node.Pos(), func(e types.Error, pos token.Pos) int { return int(e.Pos - pos) })
	j, _ := slices.BinarySearchFunc(u.secondaryErrors, node.Pos(), func(e secondaryError, pos token.Pos) int { return int(e.pos - pos) })
	switch {
	case i < len(u.typeErrors) && u.typeErrors[i].Pos < node.End():
		problem = u.typeErrors[i]
	case j < len(u.secondaryErrors) && u.secondaryErrors[j].pos < node.End():
		problem = u.secondaryErrors[j].problem
	default:
		return
	}
	fix := "correct the code, which has to build as Go"
	if strings.HasPrefix(problem.Msg, "undefined: ") {
		fix = "declare it, or compile the file that declares it together with this one"
		if u.skipped != nil {
			cause := strings.TrimSuffix(diag.WithoutFix(u.skipped), ".")
			fix = "declare it, or correct the file that was left out (" + brief(cause) + ")"
		}
	}
	refuse(u.position(problem.Pos), brief(problem.Msg), fix)
}
