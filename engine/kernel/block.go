package kernel

import "sync"

// gridBlock is the barriers and the shared memory of one block of goroutines.
type gridBlock struct {
	mu sync.Mutex
	// all is the block's barrier, and grid the block's part of the grid's.
	all, grid barrier
	warps     []warp
	// waiting counts the threads at any barrier. allWaiting is signalled, for Run, when all the running threads
	// are waiting.
	waiting      int
	allWaiting   sync.Cond
	isDeadlocked bool
	shared       map[variableKey]any
	// dynamicBytes is the size of dynamic shared memory.
	dynamicBytes int
}

// barrier is where the running threads of a group wait for each other.
type barrier struct {
	running, waiting, round int
	released                sync.Cond
}

type warp struct {
	barrier
	// laneValues holds the value of each lane in a warp operation. Rounds alternate between the two arrays, since a
	// lane can reach the next operation while another still reads the last.
	laneValues [2][WarpSize]any
}

type variableKey struct {
	site site
	typ  any // a nil *T, since a generic function has one variable for each T
}

func newBlock(threads int) *gridBlock {
	b := &gridBlock{shared: map[variableKey]any{}, warps: make([]warp, (threads+WarpSize-1)/WarpSize)}
	b.all.running = threads
	b.all.released.L = &b.mu
	b.grid.released.L = &b.mu
	b.allWaiting.L = &b.mu
	for i := range b.warps {
		b.warps[i].running = min(WarpSize, threads-i*WarpSize)
		b.warps[i].released.L = &b.mu
	}
	return b
}

// waitLocked waits at a barrier, with b.mu held. The grid's barrier is released by Run, and any other by the last
// thread to arrive.
func (b *gridBlock) waitLocked(m *barrier) {
	round := m.round
	m.waiting++
	b.waiting++
	if m != &b.grid {
		b.releaseIfComplete(m)
	}
	b.signalIfAllWaiting()
	for m.round == round {
		m.released.Wait()
	}
	if b.isDeadlocked {
		panic("deadlock: the threads of the block wait at different kinds of barrier")
	}
}

func (b *gridBlock) releaseIfComplete(m *barrier) {
	if m.waiting == m.running {
		b.release(m)
	}
}

func (b *gridBlock) release(m *barrier) {
	if m.waiting > 0 {
		b.waiting -= m.waiting
		m.waiting = 0
		m.round++
		m.released.Broadcast()
	}
}

func (b *gridBlock) signalIfAllWaiting() {
	if b.waiting == b.all.running {
		b.allWaiting.Signal()
	}
}

func (b *gridBlock) wait(m *barrier) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waitLocked(m)
}

// exchange gives each lane of a warp the values of all its lanes, with nil for a lane that is absent.
func (b *gridBlock) exchange(rank int, v any) [WarpSize]any {
	b.mu.Lock()
	defer b.mu.Unlock()
	w := &b.warps[rank/WarpSize]
	offered := &w.laneValues[w.round%2]
	if w.waiting == 0 {
		clear(offered[:])
	}
	offered[rank%WarpSize] = v
	b.waitLocked(&w.barrier)
	return *offered
}

func (b *gridBlock) leave(rank int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range []*barrier{&b.all, &b.warps[rank/WarpSize].barrier} {
		m.running--
		b.releaseIfComplete(m)
	}
	b.signalIfAllWaiting()
}

// advance releases the threads at the grid's barrier, and then calls runUntilParked.
func (b *gridBlock) advance() (parked bool) {
	b.mu.Lock()
	b.release(&b.grid)
	b.mu.Unlock()
	return b.runUntilParked()
}

// runUntilParked waits until each thread has ended or is at the grid's barrier, and reports whether any is at that
// barrier. If the threads are deadlocked instead, it makes them panic.
func (b *gridBlock) runUntilParked() (parked bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for {
		for b.waiting < b.all.running {
			b.allWaiting.Wait()
		}
		if b.waiting == b.grid.waiting {
			return b.waiting > 0
		}
		b.isDeadlocked = true
		b.release(&b.all)
		for i := range b.warps {
			b.release(&b.warps[i].barrier)
		}
	}
}

func (b *gridBlock) variable(at site, typ any, create func() any) any {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := variableKey{at, typ}
	if b.shared[key] == nil {
		b.shared[key] = create()
	}
	return b.shared[key]
}
