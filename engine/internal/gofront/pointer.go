package gofront

import (
	"go/token"
	"math/bits"
	"slices"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
)

// space is where a pointer can point.
type space uint8

const (
	nilSpace space = iota // nil
	inCells               // to a variable of the IR, whose address is the number of its cell
	inGlobal
	inShared
	inLocal
	inTable
	spaces
)

var addressTypes = [spaces]tree.Type{inCells: tree.I64, inGlobal: tree.Global, inShared: tree.Shared, inLocal: tree.Local, inTable: tree.Global}

// pointsTo is the set of places that a pointer can point to.
type pointsTo struct {
	spaces uint8 // a bit for each space
	cells  []int // sorted
	// loopStart is the highest [cell.loopStart] among the places. A cell with a lower number outlives that loop's
	// iteration, and so cannot hold the pointer.
	loopStart int
	// readOnlyName is set if one of the places must not be written. It describes that place, for messages.
	readOnlyName string
}

func (r pointsTo) has(s space) bool { return r.spaces>>s&1 != 0 }

func (r pointsTo) isMixed() bool { return bits.OnesCount8(r.spaces) > 1 }

// addressed returns the spaces in which a pointer needs an address at run time.
func (r pointsTo) addressed() (list []space) {
	for s := inCells; s < spaces; s++ {
		if r.has(s) && (s != inCells || len(r.cells) > 1) {
			list = append(list, s)
		}
	}
	return list
}

func (r pointsTo) union(other pointsTo) pointsTo {
	r.spaces |= other.spaces
	r.loopStart = max(r.loopStart, other.loopStart)
	r.readOnlyName = max(r.readOnlyName, other.readOnlyName)
	r.cells = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.cells, other.cells))))
	return r
}

func (r pointsTo) equal(other pointsTo) bool {
	return r.spaces == other.spaces && r.loopStart == other.loopStart && r.readOnlyName == other.readOnlyName && slices.Equal(r.cells, other.cells)
}

// pointer is the compile-time form of a Go pointer: the places that it can point to, and the IR values that
// choose among them at run time.
type pointer struct {
	pointsTo
	// spaceTag holds the space at run time. It is read only if the pointer can be in several.
	spaceTag *tree.Node
	// address holds the pointer's address in each space. Only the one for the space that it points into at run
	// time is meaningful.
	address [spaces]*tree.Node
}

var nilPointer = pointer{pointsTo: pointsTo{spaces: 1 << nilSpace}}

func pointerAt(address *tree.Node) (p pointer) {
	s := space(slices.Index(addressTypes[:], address.Type))
	p.spaces, p.address[s] = 1<<s, address
	return p
}

func (c *compiler) spaceTag(s space) *tree.Node { return c.b.Const(tree.U32, uint64(s)) }

func (c *compiler) spaceOf(p pointer) *tree.Node {
	if p.isMixed() {
		return p.spaceTag
	}
	return c.spaceTag(space(max(bits.Len8(p.spaces), 1) - 1))
}

func (c *compiler) isIn(p pointer, s space) *tree.Node {
	return c.b.Binary(tree.Eq, c.spaceOf(p), c.spaceTag(s))
}

func (c *compiler) addressIn(p pointer, s space) *tree.Node {
	switch {
	case p.address[s] != nil:
		return p.address[s]
	case s == inCells && len(p.cells) > 0:
		return c.b.Int(int64(p.cells[0]))
	default:
		return c.b.Const(addressTypes[s], 0)
	}
}

// dereference emits a nil check if p can be nil, and returns p without that possibility.
func (c *compiler) dereference(p pointer, pos token.Pos) pointer {
	c.setPosition(pos)
	if p.has(nilSpace) {
		c.b.Check(c.b.Unary(tree.Not, c.isIn(p, nilSpace)), tree.Trap{Cause: tree.NilPointer})
	}
	return p.notNil()
}

func (p pointer) notNil() pointer {
	p.spaces &^= 1 << nilSpace
	return p
}

// choosePointer returns a pointer that equals a if the condition holds, and b otherwise.
func (c *compiler) choosePointer(condition *tree.Node, a, b pointer) pointer {
	p := pointer{pointsTo: a.union(b.pointsTo)}
	if p.isMixed() {
		p.spaceTag = c.emitSelect(condition, c.spaceOf(a), c.spaceOf(b))
	}
	for _, s := range p.addressed() {
		switch {
		case !a.has(s):
			p.address[s] = c.addressIn(b, s)
		case !b.has(s):
			p.address[s] = c.addressIn(a, s)
		default:
			p.address[s] = c.emitSelect(condition, c.addressIn(a, s), c.addressIn(b, s))
		}
	}
	return p
}

func (c *compiler) emitSelect(condition, yes, no *tree.Node) *tree.Node {
	return c.b.Emit(tree.Select, yes.Type, condition, yes, no)
}

func (c *compiler) samePointer(a, b pointer) *tree.Node {
	same := c.b.Binary(tree.Eq, c.spaceOf(a), c.spaceOf(b))
	for s := inCells; s < spaces; s++ {
		if a.has(s) && b.has(s) {
			elsewhere := c.b.Unary(tree.Not, c.isIn(a, s))
			same = c.b.Binary(tree.And, same, c.b.Binary(tree.Or, elsewhere, c.b.Binary(tree.Eq, c.addressIn(a, s), c.addressIn(b, s))))
		}
	}
	return same
}

// moveCells adds a constant to the number of each cell that p can point to.
func (c *compiler) moveCells(p pointer, by int64) pointer {
	moved := make([]int, len(p.cells))
	for i, id := range p.cells {
		moved[i] = id + int(by)
	}
	c.steps += len(moved)
	p.cells = moved
	if len(moved) > 1 {
		p.address[inCells] = c.b.Binary(tree.Add, p.address[inCells], c.b.Int(by))
	} else {
		p.address[inCells] = nil
	}
	return p
}

// fieldOf returns a pointer to a field of the struct at p.
func (c *compiler) fieldOf(p pointer, s *goType, field int) pointer {
	for in := inGlobal; in < spaces; in++ {
		if p.has(in) {
			p.address[in] = c.b.Field(p.address[in], s.layout.Offsets[field])
		}
	}
	by := int64(1)
	for _, before := range s.fields[:field] {
		by += before.cells
	}
	c.steps += field / 64
	return c.resolveArrayCell(c.moveCells(p, by), s.fields[field])
}

// resolveArrayCell turns a pointer to the cell of an array into one to the array's memory.
func (c *compiler) resolveArrayCell(p pointer, s *goType) pointer {
	if !s.inMemory() || !p.has(inCells) {
		return p
	}
	rest := p
	rest.spaces = p.spaces &^ (1 << inCells)
	rest.cells = nil
	rest.address[inCells] = nil
	for _, to := range c.destinations(p) {
		if to.cell == nil {
			continue
		}
		memory := pointerAt(to.cell.node)
		memory.loopStart = p.loopStart
		memory.readOnlyName = p.readOnlyName
		if rest.spaces == 0 {
			rest = memory
		} else {
			rest = c.choosePointer(to.isChosen(), memory, rest)
		}
	}
	return rest
}

// firstOf returns a pointer to the first element of the array at p, for use as the start of a slice.
func (c *compiler) firstOf(p pointer, array *goType) pointer {
	if array.layout != nil {
		return p
	}
	p = c.moveCells(p, 1)
	p.address[inCells] = c.addressIn(p, inCells)
	var elements []int
	for _, first := range p.cells {
		c.steps += int(array.count)
		c.step(token.NoPos)
		for i := range array.count {
			elements = append(elements, first+int(i*array.element().cells))
		}
	}
	p.cells = slices.Compact(slices.Sorted(slices.Values(elements)))
	return p
}

// advance moves the start of a slice by some elements.
func (c *compiler) advance(p pointer, elem *goType, index *tree.Node) pointer {
	if index.Op == tree.Const && index.Imm == 0 {
		return p
	}
	for in := inGlobal; in < spaces; in++ {
		if p.has(in) {
			p.address[in] = c.b.Offset(p.address[in], index, elem.layout.Size)
		}
	}
	if p.has(inCells) {
		if start := c.addressIn(p, inCells); start.Op == tree.Const && index.Op == tree.Const {
			p.address[inCells] = c.b.Int(int64(start.Imm) + int64(index.Imm)*elem.cells)
		} else {
			p.address[inCells] = c.b.Binary(tree.Add, start, c.b.Binary(tree.Mul, c.b.Convert(index, tree.I64), c.b.Int(elem.cells)))
		}
	}
	return p
}

// elementOf returns a pointer to an element of a slice. The index must be in bounds.
func (c *compiler) elementOf(start pointer, elem *goType, index *tree.Node) pointer {
	p := c.advance(start.notNil(), elem, index)
	if at := p.address[inCells]; at != nil && at.Op == tree.Const {
		if i, found := slices.BinarySearch(p.cells, int(at.Imm)); found {
			p.cells, p.address[inCells] = p.cells[i:i+1], nil
		}
	}
	return p
}

// destination is one of the places that a pointer can point to: a cell or an address.
type destination struct {
	cell    *cell
	address *tree.Node
	// isChosen emits the test of whether the pointer points here at run time.
	isChosen func() *tree.Node
}

func (c *compiler) destinations(p pointer) (list []destination) {
	c.step(token.NoPos)
	for _, id := range p.cells {
		if id >= len(c.cells) { // it is yet to be declared, so nothing points to it here
			break
		}
		list = append(list, destination{cell: c.cells[id], isChosen: func() *tree.Node {
			return c.b.Binary(tree.And, c.isIn(p, inCells), c.b.Binary(tree.Eq, c.addressIn(p, inCells), c.b.Int(int64(id))))
		}})
	}
	for s := inGlobal; s < spaces; s++ {
		if p.has(s) {
			list = append(list, destination{address: p.address[s], isChosen: func() *tree.Node { return c.isIn(p, s) }})
		}
	}
	c.steps += len(list)
	return list
}

// access calls act for each place that p can point to, under a branch if there are several. It returns the
// result for the place that is chosen at run time, which is of type t.
func (c *compiler) access(p pointer, t tree.Type, act func(destination) *tree.Node) *tree.Node {
	list := c.destinations(p)
	if len(list) == 1 {
		return act(list[0])
	}
	var result *tree.Node
	if t != tree.Void {
		result = c.b.Var(c.b.Const(t, 0))
	}
	for _, to := range list {
		c.b.If(to.isChosen(), func() {
			v := act(to)
			if result != nil {
				c.b.Set(result, v)
			}
		}, nil)
	}
	if result == nil {
		return nil
	}
	return c.b.Get(result)
}
