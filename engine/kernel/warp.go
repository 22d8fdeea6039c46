package kernel

// WarpSize is the number of threads in a warp: consecutive threads of a block,
// counted with X fastest. The last warp of a block can be short.
//
// Every warp operation waits for the warp's threads that have not ended, so they
// all have to reach it.
const WarpSize = 32

// rankInBlock returns the thread's linear index in its block, with X varying fastest.
func (t *Thread) rankInBlock() int { return t.Local.rankIn(t.BlockDim) }

func (d Dim) rankIn(size Dim) int { return (d.Z*size.Y+d.Y)*size.X + d.X }

// Lane returns the thread's position in its warp.
func (t *Thread) Lane() int { return t.rankInBlock() % WarpSize }

// Warp returns the position of the thread's warp in its block.
func (t *Thread) Warp() int { return t.rankInBlock() / WarpSize }

// SyncWarp is Sync for the threads of the warp.
func (t *Thread) SyncWarp() { t.ownBlock().exchange(t.rank, nil) }

// Ballot returns a bit for each lane in which the condition holds.
func (t *Thread) Ballot(condition bool) (lanes uint32) {
	for lane, offered := range t.ownBlock().exchange(t.rank, condition) {
		if holds, _ := offered.(bool); holds {
			lanes |= 1 << lane
		}
	}
	return lanes
}

// Any reports whether the condition holds in some lane.
func (t *Thread) Any(condition bool) bool { return t.Ballot(condition) != 0 }

// All reports whether the condition holds in every lane that has not ended.
func (t *Thread) All(condition bool) bool { return t.Ballot(!condition) == 0 }

// Shuffle returns the v of another lane. If that lane does not exist or has ended, it returns the thread's own
// v. T must not hold a pointer or a slice.
func Shuffle[T any](t *Thread, v T, lane int) T {
	offered := t.ownBlock().exchange(t.rank, v)
	if lane >= 0 && lane < WarpSize {
		if theirs, ok := offered[lane].(T); ok {
			return theirs
		}
	}
	return v
}

// ShuffleUp is [Shuffle] from the lane that is delta lower.
func ShuffleUp[T any](t *Thread, v T, delta int) T { return Shuffle(t, v, t.Lane()-delta) }

// ShuffleDown is [Shuffle] from the lane that is delta higher.
func ShuffleDown[T any](t *Thread, v T, delta int) T { return Shuffle(t, v, t.Lane()+delta) }

// ShuffleXor is [Shuffle] from the lane whose number differs by the bits of mask.
func ShuffleXor[T any](t *Thread, v T, mask int) T { return Shuffle(t, v, t.Lane()^mask) }

// WarpSum gives each lane the sum of every lane's v. It adds in pairs, neighbours
// first, so a sum of floats is the same on every device.
func WarpSum[T Number](t *Thread, v T) T { return reduce(t, v, func(a, b T) T { return a + b }) }

// WarpMin gives each lane the least v, as the built-in min finds it.
func WarpMin[T Number](t *Thread, v T) T { return reduce(t, v, func(a, b T) T { return min(a, b) }) }

// WarpMax gives each lane the greatest v, as the built-in max finds it.
func WarpMax[T Number](t *Thread, v T) T { return reduce(t, v, func(a, b T) T { return max(a, b) }) }

// WarpAnd gives each lane the bits that are in every v.
func WarpAnd[T Integer](t *Thread, v T) T { return reduce(t, v, func(a, b T) T { return a & b }) }

// WarpOr gives each lane the bits that are in any v.
func WarpOr[T Integer](t *Thread, v T) T { return reduce(t, v, func(a, b T) T { return a | b }) }

// WarpXor gives each lane the exclusive or of every v.
func WarpXor[T Integer](t *Thread, v T) T { return reduce(t, v, func(a, b T) T { return a ^ b }) }

func reduce[T any](t *Thread, v T, combine func(a, b T) T) T {
	partial := t.ownBlock().exchange(t.rank, v)
	for step := 1; step < WarpSize; step *= 2 {
		for lane := 0; lane < WarpSize; lane += 2 * step {
			left, hasLeft := partial[lane].(T)
			if right, hasRight := partial[lane+step].(T); hasRight && hasLeft {
				partial[lane] = combine(left, right)
			} else if hasRight {
				partial[lane] = right
			}
		}
	}
	return partial[0].(T)
}

// MatchAny returns a bit for each lane that has the same v as the thread.
func MatchAny[T Integer](t *Thread, v T) (lanes uint32) {
	for lane, offered := range t.ownBlock().exchange(t.rank, v) {
		if theirs, ok := offered.(T); ok && theirs == v {
			lanes |= 1 << lane
		}
	}
	return lanes
}

// MatchAll reports whether every lane that has not ended has the same v.
func MatchAll[T Integer](t *Thread, v T) bool { return MatchAny(t, v) == t.Ballot(true) }
