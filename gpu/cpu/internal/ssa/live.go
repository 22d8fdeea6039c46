package ssa

import "slices"

// LiveAt returns the values that are live at the start of each chosen block, including the block's own phis.
// It returns nil if no block is chosen, or if the analysis takes too long.
func (f *Func) LiveAt(chosen func(*Block) bool) map[*Block][]*Value {
	if !slices.ContainsFunc(f.Blocks, chosen) {
		return nil
	}
	readers := make([][]*Block, f.Values)
	read := func(v *Value, in *Block) {
		if v.Block != nil && (v.Block != in || v.Op == Phi) {
			readers[v.ID] = append(readers[v.ID], in)
		}
	}
	for _, b := range f.Blocks {
		b.each(func(v *Value) {
			for i, arg := range v.Args {
				if v.Op == Phi {
					read(arg, b.Preds[i])
				} else {
					read(arg, b)
				}
			}
		})
		if b.Cond != nil {
			read(b.Cond, b)
		}
	}
	live := map[*Block][]*Value{}
	visitedBy := make([]*Value, len(f.Blocks))
	for _, home := range f.Blocks {
		home.each(func(v *Value) {
			for work := readers[v.ID]; len(work) > 0 && f.spend(1); {
				b := work[len(work)-1]
				work = work[:len(work)-1]
				if visitedBy[b.Index] == v {
					continue
				}
				visitedBy[b.Index] = v
				if chosen(b) && (b != home || v.Op == Phi) {
					live[b] = append(live[b], v)
				}
				if b != home {
					work = append(work, b.Preds...)
				}
			}
		})
	}
	if f.budget < 0 {
		return nil
	}
	return live
}
