package gofront

import (
	"go/token"
	"go/types"
	"maps"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// cell is a Go variable, or a field or an element of one. Cells are numbered in the order of their declaration,
// each before its parts. They get the same numbers in every pass, so a pointer to a variable can be a cell's
// number.
type cell struct {
	id, root int // root is the cell of the whole variable
	// loopStart is [compiler.loopStart] at the cell's declaration.
	loopStart int
	// node is the IR's variable for a scalar, and the address of an array in memory.
	node *tree.Node
	// pointer holds the IR variables of a pointer, or of the start of a slice. sizes holds the IR variables of
	// a slice's length and capacity.
	pointer pointer
	sizes   []*tree.Node
	// function is set in the cell that a function value points to.
	function function
}

// pointerFacts is what the passes so far have found out about pointers. A pass can find a fact after it has
// written the code that the fact affects, so the next pass starts with the facts of the last.
type pointerFacts struct {
	// targets holds, for the cell of each pointer and slice, every place that it can point to.
	targets map[int]pointsTo
	// escapes holds the variables that can be reached from outside their scope.
	escapes map[int]bool
	// changed means that the present pass has added a fact, so the code that it has written is wrong.
	changed bool
	// callees holds the cells of the functions that each call of a function value inlines.
	callees [][]int
}

// forgetFrom drops what is known of a cell, and of all later ones.
func (l *pointerFacts) forgetFrom(first int) {
	maps.DeleteFunc(l.escapes, func(id int, _ bool) bool { return id >= first })
	maps.DeleteFunc(l.targets, func(id int, _ pointsTo) bool { return id >= first })
	for id, r := range l.targets {
		kept, _ := slices.BinarySearch(r.cells, first)
		r.cells = r.cells[:kept]
		l.targets[id] = r
	}
}

// declare makes a variable with an initial value. One that never changes needs no cells.
func (c *compiler) declare(object types.Object, initial value) {
	s := c.require(c.goTypeOf(object.Type()), object.Pos())
	if !c.mutable[object] && !s.holdsArray {
		c.variables[object] = operand{typ: s, value: initial}
		return
	}
	c.variables[object] = c.variable(s, initial)
}

func (c *compiler) variable(s *goType, initial value) operand {
	id := len(c.cells)
	c.makeCells(s, initial, id)
	root := c.cells[id]
	return operand{typ: s, root: root, locate: func() pointer {
		return c.resolveArrayCell(pointer{pointsTo: pointsTo{spaces: 1 << inCells, cells: []int{id}, loopStart: root.loopStart}}, s)
	}}
}

// temporary declares a new variable, and returns a pointer to it.
func (c *compiler) temporary(s *goType, initial value) pointer {
	return c.variable(s, initial).locate()
}

// inPlace is like temporary, for a large array that is only read and so needs no copy. It still takes a cell,
// so that later cells have the same numbers in a pass that does make a copy.
func (c *compiler) inPlace(array value) pointer {
	c.cells = append(c.cells, &cell{id: len(c.cells)})
	return array.pointer
}

func (c *compiler) makeCells(s *goType, initial value, root int) {
	c.step(token.NoPos)
	made := &cell{id: len(c.cells), root: root, loopStart: c.loopStart}
	c.cells = append(c.cells, made)
	switch {
	case s.kind == scalarKind:
		made.node = c.newIRVariable(made, initial.node)
	case s.inMemory() && initial.isPrivateCopy:
		made.node = initial.pointer.address[inLocal]
	case s.inMemory():
		made.node = c.b.AllocateVariable(tree.Local, s.layout)
		c.store(pointerAt(made.node), s, initial)
	case s.isReference():
		c.noteEscapes(made, initial.pointer)
		c.extendCell(made, initial.pointer.union(c.facts.targets[made.id]), initial.pointer)
		if s.kind == sliceKind {
			made.sizes = []*tree.Node{c.newIRVariable(made, initial.items[0].node), c.newIRVariable(made, initial.items[1].node)}
		}
	default:
		for i := range s.items() {
			c.makeCells(s.item(i), initial.items[i], root)
		}
	}
}

// newIRVariable declares a variable of the IR for a cell. If the cell is used outside its scope, the declaration
// goes in the prologue.
func (c *compiler) newIRVariable(owner *cell, initial *tree.Node) *tree.Node {
	if !c.facts.escapes[owner.root] {
		return c.b.Var(initial)
	}
	variable := c.b.Node(tree.Var, initial.Type, 0, c.b.Const(initial.Type, 0))
	c.prologue = append(c.prologue, variable)
	c.b.Set(variable, initial)
	return variable
}

// extendCell gives a cell the variables that it needs to point anywhere within r.
func (c *compiler) extendCell(x *cell, r pointsTo, initial pointer) {
	c.steps += len(r.cells)
	held := &x.pointer
	held.pointsTo = r
	if r.isMixed() && held.spaceTag == nil {
		held.spaceTag = c.newIRVariable(x, c.spaceOf(initial))
	}
	for _, s := range r.addressed() {
		if held.address[s] == nil {
			held.address[s] = c.newIRVariable(x, c.addressIn(initial, s))
		}
	}
}

// noteEscapes records the variables that p points to, if holder outlives their scope.
func (c *compiler) noteEscapes(holder *cell, p pointer) {
	for _, id := range p.cells {
		if id >= len(c.cells) {
			break // The cell is not declared yet. The pass that added it to p has noted it.
		}
		root := c.cells[id].root
		holderOutlives := root > holder.root || c.facts.escapes[holder.root]
		if holderOutlives && !c.facts.escapes[root] {
			c.facts.escapes[root] = true
			c.facts.changed = true
		}
	}
}

// readPointerCell reads the cell of a pointer or a slice.
func (c *compiler) readPointerCell(x *cell) (v value) {
	v.pointer.pointsTo = x.pointer.pointsTo
	if x.pointer.spaceTag != nil {
		v.pointer.spaceTag = c.b.Get(x.pointer.spaceTag)
	}
	for _, s := range x.pointer.addressed() {
		v.pointer.address[s] = c.b.Get(x.pointer.address[s])
	}
	for _, size := range x.sizes {
		v.items = append(v.items, value{node: c.b.Get(size)})
	}
	return v
}

// writePointerCell writes the cell of a pointer or a slice.
func (c *compiler) writePointerCell(x *cell, v value) {
	p := v.pointer
	if x.id < p.loopStart {
		c.unsupported(token.NoPos, "allocation, by keeping a function value or the address of a loop's variable after the iteration that created it,",
			"declare the variable or function before the loop, or keep a copy or an index instead of the pointer or slice")
	}
	c.noteEscapes(x, p)
	if wider := x.pointer.union(p.pointsTo); !wider.equal(x.pointer.pointsTo) {
		c.facts.targets[x.id] = wider
		c.facts.changed = true
		c.extendCell(x, wider, p)
	}
	if x.pointer.spaceTag != nil {
		c.b.Set(x.pointer.spaceTag, c.spaceOf(p))
	}
	for _, s := range x.pointer.addressed() {
		if p.has(s) {
			c.b.Set(x.pointer.address[s], c.addressIn(p, s))
		}
	}
	for i, size := range x.sizes {
		c.b.Set(size, v.items[i].node)
	}
}
