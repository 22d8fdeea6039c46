// Package chaos makes devices fail on purpose, so that a service can be tested
// against the faults that it will meet in production.
//
// An [Injector] wraps any device, and the faults are real: a lost device is closed in mid-kernel, and its
// memory and pipelines are gone.
//
//	faults := chaos.New(seed, chaos.Fault{Kind: chaos.Lost, Percent: 5})
//	device := faults.Wrap(cpu.New(cpu.Options{}))
package chaos

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/extend"
)

// Injector decides which calls fail. It counts the calls of all the
// devices that it wraps, across their restarts, and is safe for concurrent use.
type Injector struct {
	mu       sync.Mutex
	faults   []scheduled
	added    int
	invalid  error
	random   *rand.Rand
	launches int
	calls    int
	injected map[Kind]int
}

// scheduled is a fault that hits when callsLeft more calls have been counted. serial says in
// which order faults were added.
type scheduled struct {
	Fault
	serial, callsLeft int
}

func (f Fault) calls() Calls { return cmp.Or(f.On, Launch) }

// callsUntil returns the number of calls from now until a fault hits. For a random fault the number is
// drawn in advance, from a geometric distribution, so that a batch is known to be free of faults before it
// is sent.
func (in *Injector) callsUntil(f Fault) int {
	const never = math.MaxInt / 2
	if f.At > 0 || f.Percent == 0 {
		return min(cmp.Or(f.At, never), never)
	}
	return 1 + int(min(math.Log(1-in.random.Float64())/math.Log1p(-f.Percent/100), never))
}

// New returns an Injector. The same seed and faults fail the same calls.
// When several faults fall on one call, one with At goes before one with
// Percent, and otherwise the first listed wins.
//
// An invalid fault is reported when a wrapped device is opened.
func New(seed uint64, faults ...Fault) *Injector {
	in := &Injector{random: rand.New(rand.NewPCG(seed, 0)), injected: map[Kind]int{}}
	for _, f := range faults {
		in.invalid = cmp.Or(in.invalid, in.Add(f))
	}
	return in
}

// Wrap returns a device of the same name that suffers the injector's faults.
//
// [Kill] and [Hang] need a device in a worker process. A wrapper of your own in
// between has to offer the method Unwrap() gpu.Device.
func (in *Injector) Wrap(device gpu.Opener) gpu.Opener {
	return &opener{Opener: device, injector: in}
}

// Add schedules another fault. Its At is counted from now, so 1 means the next call in the fault's On set.
func (in *Injector) Add(f Fault) error {
	if err := f.check(f.String()); err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.added++
	in.faults = append(in.faults, scheduled{Fault: f, serial: in.added, callsLeft: in.callsUntil(f)})
	return nil
}

// Clear withdraws every fault that has yet to happen. A dead device stays dead.
func (in *Injector) Clear() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.faults = nil
}

// Stats is what an [Injector] has seen and done. It leaves out the calls that were bound to
// fail from an earlier fault: those on a lost device, and launches of a stale pipeline.
type Stats struct {
	// Launches counts dispatches and their retries, but no replay or probe.
	Launches int
	// Calls counts [AnyCall].
	Calls    int
	Injected map[Kind]int
}

// Stats lets a test check that its faults really happened.
func (in *Injector) Stats() Stats {
	in.mu.Lock()
	defer in.mu.Unlock()
	return Stats{Launches: in.launches, Calls: in.calls, Injected: maps.Clone(in.injected)}
}

// next counts a call and returns its fault, if it has one.
func (in *Injector) next(call Calls) (chosen Fault, found bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.calls++
	if call == Launch {
		in.launches++
	}
	remaining := in.faults[:0]
	for _, f := range in.faults {
		if f.calls()&call != 0 {
			f.callsLeft--
		}
		if f.callsLeft == 0 {
			if !found || (f.At > 0 && chosen.At == 0) {
				chosen, found = f.Fault, true
			}
			if f.At > 0 {
				continue
			}
			f.callsLeft = in.callsUntil(f.Fault)
		}
		remaining = append(remaining, f)
	}
	in.faults = remaining
	if found {
		in.injected[chosen.Kind]++
	}
	return chosen, found
}

// workerFault returns the kind of a scheduled fault that needs a worker process, or "" if there is none.
func (in *Injector) workerFault() Kind {
	in.mu.Lock()
	defer in.mu.Unlock()
	if i := slices.IndexFunc(in.faults, func(f scheduled) bool { return f.Kind.needsWorker() }); i >= 0 {
		return in.faults[i].Kind
	}
	return ""
}

type opener struct {
	gpu.Opener
	injector *Injector
	dead     atomic.Bool
}

func (o *opener) Open(ctx context.Context) (gpu.Device, error) {
	if o.injector.invalid != nil {
		return nil, o.injector.invalid
	}
	if o.dead.Load() {
		return nil, injected(gpu.Lost, "the device is dead and does not open")
	}
	inner, err := o.Opener.Open(ctx)
	if err != nil {
		return nil, err
	}
	d := &device{inner: extend.Device(inner), opener: o, stale: map[gpu.Pipeline]bool{}}
	if kind := o.injector.workerFault(); kind != "" && workerOf(inner) == nil {
		err = noWorker(o.Name(), kind)
	} else {
		err = d.do(step{call: Open, run: func() error { return nil }})
	}
	if err != nil {
		_ = inner.Close()
		return nil, err
	}
	return d, nil
}
