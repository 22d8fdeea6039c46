package jit

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/ssa"
)

// maxVariants bounds the kinds of launch that a program keeps code for, and the sets of sizes of each kind.
const maxVariants = 32

// ErrTooComplex means that a kernel would take unreasonably long to compile,
// or unreasonably much memory to run.
var ErrTooComplex = ssa.ErrTooComplex

// Cache holds a program's compiled forms.
type Cache struct {
	program *isa.Program
	version atomic.Uint64

	mu         sync.Mutex
	target     Target
	variants   map[string]*variant
	bounds     bounds
	tooComplex bool
	// compileTime is how long the latest compile took.
	compileTime time.Duration
}

// variant is the code for one kind of launch: one shape of block, with buffers of the same traits.
type variant struct {
	// general serves any sizes within the cache's bounds. It is nil until some launch needs it.
	general machine.Kernel
	// epoch counts the times that general was dropped because the bounds grew.
	epoch int
	*specializer
}

// NewCache returns an empty cache. Code is unmapped when nothing refers to it.
func NewCache(p *isa.Program, t Target) *Cache {
	return &Cache{program: p, target: t, bounds: newBounds(p), variants: map[string]*variant{}}
}

// Version changes whenever a launch that needed no compile might need one again.
func (c *Cache) Version() uint64 { return c.version.Load() }

// Len counts the compiled forms.
func (c *Cache) Len() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range c.variants {
		if v.general != nil {
			n++
		}
		for _, entry := range v.entries {
			if entry.kernel != nil {
				n++
			}
		}
	}
	return n
}

// Kernel returns the code for a launch, compiling it if need be. It asks interruption
// now and then, and gives up with the first error from that.
func (c *Cache) Kernel(l *machine.Launch, interruption func() error) (machine.Kernel, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k, err := c.kernel(l, interruption)
	if errors.Is(err, ErrTooComplex) && !c.tooComplex {
		return c.kernel(l, interruption) // it was the specialised code, so general code may still compile
	}
	return k, err
}

func (c *Cache) kernel(l *machine.Launch, interruption func() error) (machine.Kernel, error) {
	if c.bounds.admit(l) {
		for _, v := range c.variants {
			v.general = nil
			v.epoch++
			clear(v.entries) // they rely on the bounds of the sizes that they do not fix
		}
	}
	v := c.variantOf(l)
	entry := c.specializationOf(v, l)
	switch {
	case entry != nil && entry.kernel != nil:
		return entry.kernel, nil
	case entry == nil && v.general != nil:
		return v.general, nil
	case c.tooComplex:
		return nil, ErrTooComplex
	}

	spec, epoch := c.specOf(l), v.epoch
	if entry != nil {
		spec.Fixed = v.fixed()
	}
	c.version.Add(1) // Whatever called for this compile may have dropped other code.
	k, err := c.compileUnlocked(spec, interruption)
	switch {
	case errors.Is(err, ErrTooComplex) && entry != nil:
		c.target.Specialize = Never
	case errors.Is(err, ErrTooComplex):
		c.tooComplex = true
	case err != nil:
	case entry != nil:
		entry.kernel = k
	case epoch == v.epoch:
		v.general = k
	}
	return k, err
}

// compileUnlocked lets go of the lock, so that no other launch waits for this compile.
func (c *Cache) compileUnlocked(spec ssa.Spec, interruption func() error) (machine.Kernel, error) {
	began := time.Now()
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		c.compileTime = time.Since(began)
	}()
	return compile(c.program, spec, interruption)
}

func (c *Cache) variantOf(l *machine.Launch) *variant {
	var room [256]byte
	key := appendKey(room[:0], l)
	v := c.variants[string(key)]
	if v == nil {
		if len(c.variants) == maxVariants {
			clear(c.variants)
		}
		v = &variant{specializer: newSpecializer(c.bounds.Params, l.Pointers)}
		c.variants[string(key)] = v
	}
	return v
}

// specializationOf returns the entry whose code a launch should use, or nil for the general code.
func (c *Cache) specializationOf(v *variant, l *machine.Launch) *specialization {
	var room [512]byte
	isFirst := v.seen == nil && v.general == nil
	switch {
	case c.target.Specialize == Never:
		return nil
	case c.target.Specialize == Always:
		return v.entry(v.observe(room[:0], l))
	case isFirst && isLarge(l):
		v.unearned = v.entry(v.observe(room[:0], l))
		return v.unearned
	case v.unearned == nil && !v.someHaveEarned:
		return nil
	}
	entry := v.entries[string(v.observe(room[:0], l))]
	if entry != nil && (entry == v.unearned || c.hasEarned(entry)) {
		return entry
	}
	// The sizes have changed. Short launches that took turns between two forms of code
	// would make their working memory anew each time.
	v.unearned = nil
	return nil
}

func (c *Cache) hasEarned(entry *specialization) bool {
	return entry.ranFor > 0 && (entry.kernel != nil || entry.ranFor >= c.compileTime)
}

// Ran counts a launch's time towards specialised code. It reports whether
// Kernel would now compile some.
func (c *Cache) Ran(l *machine.Launch, elapsed time.Duration) bool {
	if elapsed < shortestEarning {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.target.Specialize != WhenItPays {
		return false
	}
	c.version.Add(1) // This launch may earn its own code, or push out another's.
	var room [512]byte
	v := c.variantOf(l)
	entry := v.entry(v.observe(room[:0], l))
	entry.ranFor += elapsed
	v.someHaveEarned = v.someHaveEarned || c.hasEarned(entry)
	return entry.kernel == nil && c.hasEarned(entry)
}
