package machine

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

// Lanes is a set of the threads of one warp.
type Lanes uint32

// First returns the lowest lane.
func (l Lanes) First() int { return bits.TrailingZeros32(uint32(l)) }

// Count returns the number of lanes.
func (l Lanes) Count() int { return bits.OnesCount32(uint32(l)) }

// All yields each lane, lowest first.
func (l Lanes) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := l; rest != 0 && yield(rest.First()); {
			rest &= rest - 1
		}
	}
}

// Threads is a set of the threads of a block.
type Threads [MaxWarps]Lanes

// FirstThreads returns the set of threads 0 to n-1.
func FirstThreads(n int) (t Threads) {
	for w := 0; n > 0; w, n = w+1, n-isa.WarpSize {
		t[w] = ^Lanes(0) >> max(0, isa.WarpSize-n)
	}
	return t
}

// Arrival records the barrier or warp operation at which a thread waits, with its operands and result.
type Arrival struct {
	Instr  int32 // its index in the program
	Result uint32
	Args   [3]uint64
}

type barrier struct {
	arrived, expected int    // in threads; expected is 0 for the whole block
	waiting           uint32 // a bit for each warp
	trueCount         uint32 // the threads whose predicate was true
}

// Rendezvous synchronises a block's threads at barriers and in warp operations. An engine fills in the
// threads' Arrivals, adds the threads to Waiting, and calls Settle. When a thread is removed from Waiting,
// its Result is ready.
type Rendezvous struct {
	Live, Waiting Threads
	Arrivals      []Arrival

	program   *isa.Program
	liveWarps uint32
	counted   uint32 // the warps that some barrier has counted as waiting
	barriers  [isa.Barriers]barrier
}

// NewRendezvous returns a Rendezvous for blocks with the given number of threads.
func NewRendezvous(p *isa.Program, threads int) *Rendezvous {
	return &Rendezvous{program: p, Arrivals: make([]Arrival, threads)}
}

// Reset starts a new block.
func (r *Rendezvous) Reset() {
	threads := len(r.Arrivals)
	*r = Rendezvous{program: r.program, Arrivals: r.Arrivals, Live: FirstThreads(threads),
		liveWarps: 1<<((threads+isa.WarpSize-1)/isa.WarpSize) - 1}
}

// Done reports whether every thread has exited.
func (r *Rendezvous) Done() bool { return r.liveWarps == 0 }

// Settle completes any barrier or warp operation that can finish, now that a thread of the warp
// has arrived at one or has exited.
func (r *Rendezvous) Settle(warp int) *Fault {
	if r.Live[warp] == 0 {
		r.liveWarps &^= 1 << warp
		for id := range r.barriers {
			r.release(&r.barriers[id])
		}
		return nil
	}
	if r.counted>>warp&1 == 1 {
		return nil
	}
	arrivals := r.Arrivals[warp*isa.WarpSize:]
	for undecided := r.Waiting[warp]; undecided != 0; {
		lead := undecided.First()
		arrival := &arrivals[lead]
		in := &r.program.Instrs[arrival.Instr]
		var present Lanes
		for lane := range undecided.All() {
			if v := &arrivals[lane]; v.Args[0] == arrival.Args[0] && r.program.Instrs[v.Instr].Op == in.Op {
				present |= 1 << lane
			}
		}
		undecided &^= present
		switch {
		case in.Op >= isa.Barrier && present == r.Live[warp]:
			return r.arrive(warp, in, arrival)
		case in.Op < isa.Barrier && Lanes(arrival.Args[0])&r.Live[warp]&^present == 0:
			if in.Op == isa.Converge && !isWholeWarp(arrivals, present) {
				return &Fault{Line: int(in.Line), Thread: warp*isa.WarpSize + lead, Cause: "illegal instruction",
					Detail: "only a part of the warp reached this matrix instruction", Fix: "have all 32 threads of a warp run it together"}
			}
			exchange(in, arrivals, present)
			r.Waiting[warp] &^= present
		}
	}
	return nil
}

// isWholeWarp reports whether all 32 threads are at the same instruction.
func isWholeWarp(arrivals []Arrival, present Lanes) bool {
	return present == ^Lanes(0) && !slices.ContainsFunc(arrivals[:isa.WarpSize], func(v Arrival) bool { return v.Instr != arrivals[0].Instr })
}

// exchange computes the Result of a warp operation for each of the present lanes.
func exchange(in *isa.Instr, arrivals []Arrival, present Lanes) {
	var common uint32
	switch in.Op {
	case isa.Ballot:
		for lane := range present.All() {
			common |= uint32(arrivals[lane].Args[1]) << lane
		}
	case isa.Reduce:
		common = uint32(arrivals[present.First()].Args[1])
		for lane := range (present & (present - 1)).All() {
			common = uint32(in.Eval(uint64(common), arrivals[lane].Args[1], 0, 0))
		}
	}
	for lane := range present.All() {
		v := &arrivals[lane]
		v.Result = common
		switch in.Op {
		case isa.Shuffle:
			// PTX does not say what an absent lane gives. Here it is zero.
			if from := v.Args[2] % isa.WarpSize; present>>from&1 == 1 {
				v.Result = uint32(arrivals[from].Args[1])
			}
		case isa.Match:
			for other := range present.All() {
				if arrivals[other].Args[1] == v.Args[1] {
					v.Result |= 1 << other
				}
			}
		}
	}
}

// arrive records that a whole warp has reached a barrier.
func (r *Rendezvous) arrive(warp int, in *isa.Instr, arrival *Arrival) *Fault {
	first := warp * isa.WarpSize
	if arrival.Args[0] >= isa.Barriers {
		return &Fault{Line: int(in.Line), Thread: first + r.Live[warp].First(), Cause: "illegal instruction",
			Detail: fmt.Sprintf("there is no barrier %d", arrival.Args[0]), Fix: "use barriers 0 to 15"}
	}
	b := &r.barriers[arrival.Args[0]]
	b.arrived += isa.WarpSize
	b.expected = int(arrival.Args[1])
	for lane := range r.Live[warp].All() {
		b.trueCount += uint32(r.Arrivals[first+lane].Args[2])
	}
	if in.Op == isa.Arrive {
		r.Waiting[warp] = 0
	} else {
		b.waiting |= 1 << warp
		r.counted |= 1 << warp
	}
	r.release(b)
	return nil
}

// release opens a barrier if it is full, or if it lacks only threads that
// have exited.
func (r *Rendezvous) release(b *barrier) {
	if b.waiting != r.liveWarps && (b.expected == 0 || b.arrived < b.expected) {
		return
	}
	for warp := range Lanes(b.waiting).All() {
		for lane := range r.Waiting[warp].All() {
			r.Arrivals[warp*isa.WarpSize+lane].Result = b.trueCount
		}
		r.Waiting[warp] = 0
	}
	r.counted &^= b.waiting
	*b = barrier{}
}

// Deadlock returns a fault if every live thread waits, and else nil.
func (r *Rendezvous) Deadlock() *Fault {
	if r.Done() || r.Live != r.Waiting {
		return nil
	}
	warp := Lanes(r.liveWarps).First()
	thread := warp*isa.WarpSize + r.Live[warp].First()
	return &Fault{Line: int(r.program.Instrs[r.Arrivals[thread].Instr].Line), Thread: thread, Cause: "the kernel deadlocked",
		Detail: "every thread of the block waits for others that will never come",
		Fix:    "make every thread that a barrier or a warp mask names reach it"}
}
