package kernel

// Group is a set of ranks, where a rank is a launch on one device. A collective exchanges slice parameters
// among them. Every thread of the grid has to call it, with a constant group, reduction and root. A collective
// is not a barrier.
//
// A device with no distributed collectives is the only rank of [World]. So is
// [Run]. They refuse any other group, and any root but 0.
type Group uint32

// World is the group of all ranks.
const World Group = 0

// Reduction is how a collective combines elements.
type Reduction uint8

// The reductions.
const (
	Sum Reduction = iota
	Min
	Max
)

// AllReduce replaces each element of data with its reduction over the ranks.
func AllReduce[T Number](t *Thread, group Group, how Reduction, data []T) {
	runOnOneRank[T](t, group, how, 0, nil, data)
}

// Broadcast replaces data with the root rank's data.
func Broadcast[T Number](t *Thread, group Group, root int, data []T) {
	runOnOneRank[T](t, group, Sum, root, nil, data)
}

// AllGather fills dst with the src of each rank in turn, until dst is full or the ranks run out.
func AllGather[T Number](t *Thread, group Group, dst, src []T) {
	runOnOneRank(t, group, Sum, 0, dst, src)
}

// ReduceScatter reduces src over the ranks, and gives each its own part in dst.
func ReduceScatter[T Number](t *Thread, group Group, how Reduction, dst, src []T) {
	runOnOneRank(t, group, how, 0, dst, src)
}

// runOnOneRank performs any collective on a single rank. That is a copy, which the grid's threads divide among them.
func runOnOneRank[T any](t *Thread, group Group, how Reduction, root int, dst, src []T) {
	if group != World || root != 0 || how > Max {
		panic("a collective of one rank needs the group World, the root 0 and a known reduction")
	}
	block := t.BlockDim.orOne().volume()
	grid := t.GridDim.orOne().volume()
	for i := t.Block.rankIn(t.GridDim)*block + t.rankInBlock(); i < min(len(dst), len(src)); i += block * grid {
		dst[i] = src[i]
	}
}

func (d Dim) volume() int { return d.X * d.Y * d.Z }
