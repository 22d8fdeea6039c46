package ssa

// divergence finds the blocks where threads meet again after a divergent branch, and marks them Mixed.
type divergence struct {
	f    *Func
	done map[*Block]bool
}

func newDivergence(f *Func) *divergence {
	return &divergence{f, map[*Block]bool{}}
}

// split records that b's threads may disagree, and reports whether that was not known before.
func (d *divergence) split(b *Block) bool {
	if d.done[b] {
		return false
	}
	d.done[b] = true

	// Number the groups of threads that the branch makes, and follow them in running order
	// until they have all met again.
	p := divergentPaths{f: d.f, at: b, waiting: map[*Block]int{}, names: 2}
	p.forward(b, func(i int) int { return 1 + i })
	for _, next := range d.f.Blocks[b.Index+1:] {
		if len(p.waiting) < 2 || !d.f.spend(1) {
			break
		}
		if name := p.waiting[next]; name != 0 {
			delete(p.waiting, next)
			p.forward(next, func(int) int { return name })
		}
	}
	return true
}

// divergentPaths follows the groups of threads that one branch makes. Each group has a number, and waiting
// has the number of the group that waits at each block.
type divergentPaths struct {
	f       *Func
	at      *Block
	waiting map[*Block]int
	names   int
}

func (p *divergentPaths) forward(from *Block, nameOf func(succ int) int) {
	for i, to := range from.Succs {
		if to != nil && to.Index > from.Index {
			p.send(to, nameOf(i))
		}
	}
	// The back edge goes last, to see who has already left the loop.
	for i, to := range from.Succs {
		if to != nil && to.Index <= from.Index && to.Loop.Contains(p.at) {
			p.followBackEdge(to.Loop, nameOf(i))
		}
	}
}

func (p *divergentPaths) send(to *Block, name int) {
	if p.waiting[to] != 0 && p.waiting[to] != name {
		p.mix(to)
	} else {
		p.waiting[to] = name
	}
}

// mix records that different groups meet at a block. They continue as one new group.
func (p *divergentPaths) mix(at *Block) {
	p.names++
	p.waiting[at], at.Mixed = p.names, true
}

// followBackEdge handles a group that will meet the branch again. If another group has
// left the loop, parts of this one may later leave by any exit, in any iteration. But
// a branch that is itself an exit, such as a bounds check, keeps the rest together.
func (p *divergentPaths) followBackEdge(l *Loop, name int) {
	parted := false
	for _, other := range p.waiting {
		parted = parted || other != name
	}
	if !parted || !p.f.spend(l.Last-l.First+len(p.waiting)) {
		return
	}
	together := !l.Contains(p.at.Succs[0]) || !l.Contains(p.at.Succs[1])
	for _, b := range p.f.Blocks[l.First : l.Last+1] {
		for _, exit := range b.Succs {
			switch {
			case exit == nil || l.Contains(exit):
			case together && b != p.at:
				p.send(exit, name)
			default:
				p.mix(exit)
			}
		}
	}
}
