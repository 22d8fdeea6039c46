package gofront

import (
	"go/ast"
	"go/token"
	"maps"
	"slices"
)

// maxInferred bounds the parts of a type that inference builds, call by call.
const maxInferred = 1 << 12

// generics estimates how much larger an instance of a generic type can be than its type arguments.
type generics struct {
	specs  map[string][]*ast.TypeSpec
	counts map[string]float64
	// growth is, for each function, method and field, the most times that one of
	// its results names a type parameter.
	growth map[string]float64
	// enlarged counts the type arguments, on the path to the current type, that mention type parameters more
	// than once. open holds the generic types being measured, each with the value of enlarged when it was
	// entered. Reaching an open type again with a higher count means that it grows without bound.
	open     map[string]int
	enlarged int
}

func findGenerics(files []*source) generics {
	g := generics{specs: map[string][]*ast.TypeSpec{}, counts: map[string]float64{}, growth: map[string]float64{}, open: map[string]int{}}
	for _, f := range files {
		for node := range ast.Preorder(f.syntax) {
			if spec, ok := node.(*ast.TypeSpec); ok && spec.TypeParams != nil {
				g.specs[spec.Name.Name] = append(g.specs[spec.Name.Name], spec)
			}
		}
	}
	return g
}

// instance returns the name and the type arguments if node instantiates a generic type. Otherwise the name is
// "".
func (g *generics) instance(node ast.Node) (name string, args []ast.Expr) {
	var generic ast.Expr
	switch node := node.(type) {
	case *ast.IndexExpr:
		generic = node.X
		args = []ast.Expr{node.Index}
	case *ast.IndexListExpr:
		generic, args = node.X, node.Indices
	}
	if ident := nameOf(generic); ident != nil && g.specs[ident.Name] != nil {
		return ident.Name, args
	}
	return "", nil
}

// copies returns how many times a generic type's definition mentions its type parameters, when written out in
// full.
func (g *generics) copies(name string) float64 {
	before, cycle := g.open[name]
	switch {
	case cycle && g.enlarged > before, len(g.open) > maxSyntaxDepth:
		return 2 * maxExpansion // it holds ever larger instances of itself
	case g.counts[name] == 0:
		// These are set first, since a type can refer to itself.
		g.counts[name] = 1
		g.open[name] = g.enlarged
		for _, spec := range g.specs[name] {
			g.counts[name] = max(g.counts[name], g.mentions(spec.Type, namesIn(spec.TypeParams), true))
		}
		delete(g.open, name)
	}
	return g.counts[name]
}

func namesIn(list *ast.FieldList) map[string]bool {
	names := map[string]bool{}
	if list != nil {
		for _, field := range list.List {
			for _, name := range field.Names {
				names[name.Name] = true
			}
		}
	}
	return names
}

// mentions counts how often a type mentions any of the names. If writtenOut is set, the generic types in it
// count as their definitions. Generic aliases always do.
func (g *generics) mentions(root ast.Node, names map[string]bool, writtenOut bool) (total float64) {
	ast.Inspect(root, func(node ast.Node) bool {
		if name, args := g.instance(node); name != "" {
			count, outer := 0.0, g.enlarged
			enlarged := outer
			for _, arg := range args {
				inArg := g.mentions(arg, names, writtenOut)
				count += inArg
				if inArg > 1 {
					enlarged++
				}
			}
			g.enlarged = enlarged
			if count > 0 && (writtenOut || g.specs[name][0].Assign.IsValid()) {
				count *= g.copies(name)
			}
			g.enlarged = outer
			total = min(total+count, 2*maxExpansion)
			return false
		}
		switch node := node.(type) {
		case *ast.Ident:
			if names[node.Name] {
				total++
			}
		case *ast.Field:
			total = min(total+float64(max(len(node.Names), 1))*g.mentions(node.Type, names, writtenOut), 2*maxExpansion)
			return false
		}
		return true
	})
	return total
}

// limitInference refuses values whose inferred types keep doubling, as in
// b := pair(a, a); c := pair(b, b).
func (e *expansion) limitInference() {
	note := func(name string, results *ast.FieldList, params map[string]bool) {
		for _, field := range results.List {
			count := e.mentions(field.Type, params, false)
			if name != "" {
				e.growth[name] = max(e.growth[name], count)
				continue
			}
			for _, member := range field.Names {
				e.growth[member.Name] = max(e.growth[member.Name], count)
			}
		}
	}
	for _, specs := range e.specs {
		for _, spec := range specs {
			for node := range ast.Preorder(spec.Type) {
				if members, ok := node.(*ast.StructType); ok {
					note("", members.Fields, namesIn(spec.TypeParams))
				}
			}
		}
	}
	in := inference{expansion: e, global: map[string]float64{}, pending: map[string][]ast.Expr{}}
	var decls []ast.Decl
	for _, f := range e.files {
		decls = append(decls, f.syntax.Decls...)
	}
	for _, d := range decls {
		switch d := d.(type) {
		case *ast.FuncDecl:
			if d.Type.Results != nil {
				note(d.Name.Name, d.Type.Results, e.typeParams(d))
			}
			e.growth[d.Name.Name] = max(e.growth[d.Name.Name], e.builtByConstraints(d.Type.TypeParams))
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				if spec, ok := spec.(*ast.ValueSpec); ok && d.Tok == token.VAR {
					for _, name := range spec.Names {
						in.pending[name.Name] = spec.Values
					}
				}
			}
		}
	}
	maps.DeleteFunc(e.growth, func(_ string, count float64) bool { return count <= 1 })
	if len(e.growth) == 0 {
		return
	}
	for _, d := range decls {
		in.local = map[string]float64{}
		in.parts(d)
	}
}

// builtByConstraints returns the factor by which a type can grow when inference builds one type parameter from
// others, as in [T any, U struct{ a, b T }].
func (g *generics) builtByConstraints(params *ast.FieldList) float64 {
	growth, names := 1.0, namesIn(params)
	for i := 0; len(names) > 0 && i < len(params.List); i++ {
		constraint := params.List[i].Type
		name, _ := g.instance(constraint)
		if !hasOnlyMethods(constraint) && (name == "" || !hasOnlyMethods(g.specs[name][0].Type)) {
			growth = min(growth*max(1, g.mentions(constraint, names, true)), 2*maxExpansion)
		}
	}
	return growth
}

func hasOnlyMethods(t ast.Expr) bool {
	set, ok := t.(*ast.InterfaceType)
	return ok && !slices.ContainsFunc(set.Methods.List, func(member *ast.Field) bool { return member.Names == nil })
}

func (g *generics) typeParams(decl *ast.FuncDecl) map[string]bool {
	names := namesIn(decl.Type.TypeParams)
	if decl.Recv == nil {
		return names
	}
	for node := range ast.Preorder(decl.Recv) {
		_, args := g.instance(node)
		for _, arg := range args {
			if name, ok := arg.(*ast.Ident); ok {
				names[name.Name] = true
			}
		}
	}
	return names
}

// inference follows the size of inferred types through variables.
type inference struct {
	*expansion
	local, global map[string]float64
	pending       map[string][]ast.Expr
}

// parts estimates the size of the largest type that inference gives within root.
func (in inference) parts(root ast.Node) (most float64) {
	in.depth++
	in.limit(root, 0)
	most = 1
	largest := func(list ...ast.Expr) (size float64) {
		for _, e := range list {
			size = max(size, in.parts(e))
		}
		most = max(most, size)
		return size
	}
	define := func(size float64, name ast.Expr) {
		if name, ok := name.(*ast.Ident); ok {
			in.local[name.Name] = max(in.local[name.Name], size)
		}
	}
	ast.Inspect(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Ident:
			if values := in.pending[node.Name]; values != nil {
				delete(in.pending, node.Name)
				in.global[node.Name] = largest(values...)
			}
			most = max(most, in.local[node.Name], in.global[node.Name])
		case *ast.SelectorExpr:
			most = max(most, largest(node.X)*in.growth[node.Sel.Name], largest(node.Sel))
		case *ast.CallExpr:
			size := max(largest(node.Args...), largest(node.Fun))
			if name := nameOf(withoutTypeArguments(node.Fun)); name != nil {
				most = max(most, size*in.growth[name.Name])
			}
		case *ast.AssignStmt:
			size := largest(node.Rhs...)
			for _, target := range node.Lhs {
				largest(target)
				if node.Tok == token.DEFINE {
					define(size, target)
				}
			}
		case *ast.ValueSpec:
			size := largest(node.Values...)
			for _, name := range node.Names {
				define(size, name)
			}
		case *ast.RangeStmt:
			size := largest(node.X)
			define(size, node.Key)
			define(size, node.Value)
			in.parts(node.Body)
		default:
			return true
		}
		in.limit(node, most*maxExpansion/maxInferred)
		return false
	})
	in.depth--
	return most
}

// withoutTypeArguments turns f[T] into f.
func withoutTypeArguments(e ast.Expr) ast.Expr {
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		return ast.Unparen(e.X)
	case *ast.IndexListExpr:
		return ast.Unparen(e.X)
	default:
		return e
	}
}
