package gofront

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"
)

// go/types takes more than linear time in the number of these declarations, so they are bounded.
const (
	maxFunctions = 1000 // that have to be checked
	maxMethods   = 2000 // of one type
	maxVariables = 5000 // at package level
)

// qualifiedName is a package-level name. If pkg is nil, it is the name of a method of any type.
type qualifiedName struct {
	pkg  *userPackage
	name string
}

// located is a piece of syntax, with the file whose imports it sees.
type located struct {
	ast.Node
	file *source
}

// pruner is the state of finding what a kernel can reach.
type pruner struct {
	*unit
	declared  map[qualifiedName][]located
	functions []*ast.FuncDecl
	// methods counts the methods of each type, and variables holds the package-level variables.
	methods   map[qualifiedName]int
	variables map[qualifiedName]bool

	named   map[qualifiedName]bool
	pending []located
}

// prune parses the imported packages that the kernel can reach, and removes the bodies of the functions that it
// cannot. Host code then costs no time, and counts towards no limit. It goes by names and ignores scopes, so it
// keeps more than is needed. It also keeps any function that names a variable which the kernel may read, since that
// function could change the variable.
func (u *unit) prune(entry entryName) {
	p := &pruner{
		unit: u, declared: map[qualifiedName][]located{}, methods: map[qualifiedName]int{},
		variables: map[qualifiedName]bool{}, named: map[qualifiedName]bool{},
	}
	p.declare(u.files)
	for _, f := range u.files {
		for _, decl := range functions([]*source{f}) {
			mayBeKernel := decl.Name.IsExported() && decl.Type.Params.NumFields() > 0
			if decl.Name.Name == entry.name || (entry.name == "" && mayBeKernel) {
				p.addRoot(decl, f, entry)
			}
		}
	}
	reached := map[ast.Node]bool{}
	for ; len(p.pending) > 0; p.pending = p.pending[1:] {
		if next := p.pending[0]; !reached[next.Node] {
			reached[next.Node] = true
			p.follow(next)
		}
	}

	read := map[string]bool{}
	for variable := range p.variables {
		read[variable.name] = read[variable.name] || p.named[variable]
	}
	kept := 0
	unused := slices.DeleteFunc(p.functions, func(decl *ast.FuncDecl) bool {
		keep := reached[decl] || mentionsName(decl, func(name string) bool { return read[name] })
		if keep {
			kept++
			u.limitCount(decl, kept, maxFunctions, "functions that a kernel may use")
		}
		return keep || decl.Body == nil
	})
	for _, decl := range unused {
		decl.Body.List = nil
	}
}

// addRoot starts the search from a function that may be the kernel, and from its type arguments and its block
// directive.
func (p *pruner) addRoot(decl *ast.FuncDecl, f *source, entry entryName) {
	p.pending = append(p.pending, located{decl, f})
	if entry.instance != nil {
		p.pending = append(p.pending, located{entry.instance, f})
	}
	if directive := p.blockOf(decl); directive != nil && directive.axes != nil {
		p.pending = append(p.pending, located{directive.axes, f})
	}
}

func (p *pruner) declare(files []*source) {
	for _, f := range files {
		for _, d := range f.syntax.Decls {
			switch d := d.(type) {
			case *ast.FuncDecl:
				p.declareFunction(d, f)
			case *ast.GenDecl:
				for _, name := range declaredNames(d) {
					p.add(qualifiedName{f.pkg, name}, located{d, f})
					if d.Tok == token.VAR {
						p.variables[qualifiedName{f.pkg, name}] = true
						p.limitCount(d, len(p.variables), maxVariables, "package-level variables")
					}
				}
			}
		}
	}
}

func (p *pruner) declareFunction(decl *ast.FuncDecl, f *source) {
	p.functions = append(p.functions, decl)
	receiver := qualifiedName{f.pkg, receiverName(decl)}
	if receiver.name == "" {
		p.add(qualifiedName{f.pkg, decl.Name.Name}, located{decl, f})
		return
	}
	p.add(qualifiedName{name: decl.Name.Name}, located{decl, f})
	p.methods[receiver]++
	p.limitCount(decl, p.methods[receiver], maxMethods, "methods of one type")
}

func (p *pruner) add(name qualifiedName, declaration located) {
	p.declared[name] = append(p.declared[name], declaration)
	if p.named[name] {
		p.pending = append(p.pending, declaration)
	}
}

func (p *pruner) follow(code located) {
	for node := range ast.Preorder(code.Node) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if qualifier, ok := node.X.(*ast.Ident); ok {
				p.reachImported(code.file, qualifier.Name, node.Sel.Name)
			}
		case *ast.Ident:
			p.reach(qualifiedName{code.file.pkg, node.Name})
			p.reach(qualifiedName{name: node.Name})
			p.reachImported(code.file, ".", node.Name)
		}
	}
}

func (p *pruner) reachImported(from *source, qualifier, name string) {
	for _, imported := range p.importsOf(from, qualifier) {
		p.declare(p.open(imported))
		p.reach(qualifiedName{imported, name})
	}
}

func (p *pruner) reach(name qualifiedName) {
	if !p.named[name] {
		p.named[name] = true
		p.pending = append(p.pending, p.declared[name]...)
	}
}

func (u *unit) limitCount(at ast.Node, count, limit int, what string) {
	if count > limit {
		refuse(u.position(at.Pos()), fmt.Sprintf("the package has more than %d %s", limit, what), "keep the kernels in a package of their own")
	}
}

func mentionsName(root ast.Node, matches func(string) bool) bool {
	for node := range ast.Preorder(root) {
		if name, ok := node.(*ast.Ident); ok && matches(name.Name) {
			return true
		}
	}
	return false
}

func receiverName(decl *ast.FuncDecl) (name string) {
	if decl.Recv.NumFields() > 0 {
		mentionsName(decl.Recv.List[0].Type, func(first string) bool {
			name = first
			return true
		})
	}
	return name
}

func declaredNames(decl *ast.GenDecl) (names []string) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			names = append(names, spec.Name.Name)
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				if name.Name != "_" {
					names = append(names, name.Name)
				}
			}
		}
	}
	return names
}
