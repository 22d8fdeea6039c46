package gofront

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

const blockFix = "write it as in //vyre:block 256 or //vyre:block 16, 16, with numbers, constants or fixed parameters"

// blockDirective is a line such as "//vyre:block 16, 16" in a kernel's comment.
type blockDirective struct {
	pos token.Pos
	// axes holds the sizes as the arguments of a call. It is nil if there is a problem.
	axes    *ast.CallExpr
	problem string
}

// blockOf returns a function's //vyre:block directive, or nil if it has none.
func (u *unit) blockOf(decl *ast.FuncDecl) *blockDirective {
	if known, found := u.blocks[decl]; found || decl.Doc == nil {
		return known
	}
	var directive *blockDirective
	for _, line := range decl.Doc.List {
		words, isOurs := strings.CutPrefix(strings.TrimLeft(line.Text, "/ \t"), "vyre:")
		if !isOurs || strings.HasPrefix(words, " ") {
			continue
		}
		isSecond := directive != nil
		directive = &blockDirective{pos: line.Pos()}
		name, sizes, _ := strings.Cut(strings.ReplaceAll(words, "\t", " "), " ")
		sizes, _, _ = strings.Cut(sizes, "//")
		call, _ := u.parseFragment(u.position(line.Pos()).File, "_("+sizes+")").(*ast.CallExpr)
		switch {
		case name != "block":
			directive.problem = fmt.Sprintf("//vyre:%s is not a directive", brief(name))
		case isSecond:
			directive.problem = "the kernel declares its block twice"
		case call == nil || len(call.Args) < 1 || len(call.Args) > 3:
			directive.problem = "the block needs one to three sizes, with commas between them"
		default:
			directive.axes = call
			continue
		}
		break
	}
	u.blocks[decl] = directive
	return directive
}

// declaredBlock returns the block of a kernel's directive, or zero if it has none.
func (u *unit) declaredBlock(decl *ast.FuncDecl, constants map[string]any) (block [3]int) {
	u.refuseStrayDirective(decl)
	directive := u.blockOf(decl)
	if directive == nil {
		return block
	}
	at := u.position(directive.pos)
	if directive.axes == nil {
		refuse(at, directive.problem, blockFix)
	}
	block = [3]int{1, 1, 1}
	for axis, e := range directive.axes.Args {
		text := types.ExprString(e)
		size, isWhole := constantOf(constants[text], tree.I32)
		if !isWhole && types.CheckExpr(u.fset, u.pkg, decl.Pos(), e, u.info) == nil && u.info.Types[e].Value != nil {
			u.requireValidNamesIn(e)
			size, isWhole = constant.Uint64Val(constant.ToInt(u.info.Types[e].Value))
		}
		if !isWhole || size < 1 || size > uint64(tree.MaxBlock[axis]) {
			described := brief(text)
			if value, isFixed := constants[text]; isFixed {
				described += fmt.Sprintf(" = %v", value)
			} else if value := u.info.Types[e].Value; value != nil && value.String() != text {
				described += " = " + brief(value.String())
			}
			fix := blockFix
			if _, isFixed := constants[text]; !isFixed && hasParameter(decl, text) {
				fix = "fix the parameter, with vyre.Constant or with --constant " + brief(text) + "=VALUE"
			}
			refuse(at, fmt.Sprintf("the block's size along %c, %s, is not a constant from 1 to %d", "xyz"[axis], described, tree.MaxBlock[axis]), fix)
		}
		block[axis] = int(size)
	}
	if threads := block[0] * block[1] * block[2]; threads > tree.MaxBlockThreads {
		refuse(at, fmt.Sprintf("the block has %d threads, over the limit of %d", threads, tree.MaxBlockThreads), "use a smaller block, and more of them")
	}
	return block
}

func hasParameter(decl *ast.FuncDecl, name string) bool {
	return slices.ContainsFunc(decl.Type.Params.List, func(field *ast.Field) bool {
		return slices.ContainsFunc(field.Names, func(param *ast.Ident) bool { return param.Name == name })
	})
}

var blockComment = regexp.MustCompile(`^/[/*]\s*vyre:block\b`)

// refuseStrayDirective refuses a directive that would have no effect: one that is inside a kernel, or
// after the function before it, but is not a line of the kernel's own comment.
func (u *unit) refuseStrayDirective(decl *ast.FuncDecl) {
	for _, f := range u.files {
		if decl.Pos() < f.syntax.FileStart || decl.Pos() >= f.syntax.FileEnd {
			continue
		}
		start := f.syntax.FileStart
		for _, other := range functions([]*source{f}) {
			if other.Pos() < decl.Pos() {
				start = other.End()
			}
		}
		for _, group := range f.syntax.Comments {
			for _, line := range group.List {
				isInPlace := group == decl.Doc && strings.HasPrefix(line.Text, "//")
				if !isInPlace && line.Pos() >= start && line.Pos() < decl.End() && blockComment.MatchString(line.Text) {
					refuse(u.position(line.Pos()), "//vyre:block is not in the comment of kernel "+brief(decl.Name.Name),
						"put it in a // comment right above the func, with no blank line between them")
				}
			}
		}
	}
}
