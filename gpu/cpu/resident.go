package cpu

import (
	"runtime"
	"sync/atomic"
	"time"
)

// adoptAfter is how long a resident block may go without a turn before an idle
// worker takes it over.
const adoptAfter = 50 * time.Microsecond

// residence is the scheduling state of one block of a cooperative launch.
type residence struct {
	owner atomic.Int32
	// claimed is set while a worker runs the block, and stays set once the block has ended.
	claimed atomic.Bool
	// lastTurn is measured from the start of the launch.
	lastTurn atomic.Int64
	begun    bool
}

// placeResidents deals the blocks of a cooperative launch out to the workers, round-robin.
func (g *grid) placeResidents() {
	blocks := int(g.launch.Grid.Count())
	g.unfinished.Store(int64(blocks))
	for rank, s := range g.workspaces[:blocks] {
		s.owner.Store(int32(rank % g.workers))
		s.claimed.Store(false)
		s.lastTurn.Store(0)
		s.begun = false
	}
}

// runResident gives turns to a cooperative launch's blocks until all have ended. The blocks wait for
// each other, so one whose worker is busy, or has no core, would hold up the rest. Another worker
// therefore adopts a block that has had no turn for a while.
func (g *grid) runResident(worker int) {
	workspaces := g.workspaces[:g.launch.Grid.Count()]
	for g.unfinished.Load() > 0 && g.failure.Load() == nil {
		now := int64(g.elapsed())
		ran, mayAdopt := false, true
		isAlone := worker == 0 && (!g.helpersStarted || int(g.helpersWanted.Load()) == g.workers-1)
		for rank, s := range workspaces {
			isMine := int(s.owner.Load()) == worker
			isNeglected := !isMine && mayAdopt && now-s.lastTurn.Load() > int64(adoptAfter)
			mayRun := isMine || isAlone || isNeglected
			if !mayRun || s.claimed.Load() || !s.claimed.CompareAndSwap(false, true) {
				continue
			}
			if isNeglected && !isAlone {
				s.owner.Store(int32(worker))
				mayAdopt = false
			}
			ran = true
			if !s.begun {
				s.begun = true
				g.start(s, g.launch.Grid.At(int64(rank)), 0)
			}
			if g.advance(s) {
				g.unfinished.Add(-1)
			} else {
				s.lastTurn.Store(now)
				s.claimed.Store(false)
			}
			g.startHelpersIfSlow(worker)
		}
		if !ran {
			runtime.Gosched()
		}
	}
}
