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

// maxVariants limits the variants of a program, and also the specializations of each variant.
const maxVariants = 32

// ErrTooComplex means that a kernel would take unreasonably long to compile,
// or unreasonably much memory to run.
var ErrTooComplex = ssa.ErrTooComplex

// Cache holds the compiled code of one program. Launches that differ in their block or in the traits of their
// buffers get separate variants. Each variant has general code, and may also have code that is specialised
// for some exact sizes.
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
	// generation counts the times that general was dropped because the bounds grew.
	generation int
	*specializer
}

// NewCache returns an empty cache. Code is unmapped when nothing refers to it.
func NewCache(p *isa.Program, t Target) *Cache {
	return &Cache{program: p, target: t, bounds: newBounds(p), variants: map[string]*variant{}}
}

// Version returns a number that changes whenever a launch whose code was ready might need a compile again.
func (c *Cache) Version() uint64 { return c.version.Load() }

// Len returns the number of compiled kernels, general and specialised.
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

// Kernel returns the code for a launch, and compiles it if necessary. A compile calls interruption from time
// to time, and stops if that returns an error.
func (c *Cache) Kernel(l *machine.Launch, interruption func() error) (machine.Kernel, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k, err := c.kernel(l, interruption)
	if errors.Is(err, ErrTooComplex) && !c.tooComplex {
		return c.kernel(l, interruption) // only the specialised code was too complex, so try the general code
	}
	return k, err
}

func (c *Cache) kernel(l *machine.Launch, interruption func() error) (machine.Kernel, error) {
	if c.bounds.widenFor(l) {
		for _, v := range c.variants {
			v.general = nil
			v.generation++
			clear(v.entries) // specialised code relies on the bounds too, for the sizes that it does not fix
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

	spec := c.specOf(l)
	generation := v.generation
	if entry != nil {
		spec.Fixed = v.fixed()
	}
	c.version.Add(1) // The launch that needs this compile may have evicted other code.
	k, err := c.compileUnlocked(spec, interruption)
	switch {
	case errors.Is(err, ErrTooComplex) && entry != nil:
		c.target.Specialize = Never
	case errors.Is(err, ErrTooComplex):
		c.tooComplex = true
	case err != nil:
	case entry != nil:
		entry.kernel = k
	case generation == v.generation: // the bounds did not grow during the compile
		v.general = k
	}
	return k, err
}

// compileUnlocked releases c.mu while it compiles, so that no other launch waits for the compile.
func (c *Cache) compileUnlocked(spec ssa.Spec, interruption func() error) (k machine.Kernel, err error) {
	began := time.Now()
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		if err == nil { // A compile that was cancelled says nothing of how long a whole one takes.
			c.compileTime = time.Since(began)
		}
	}()
	return compile(c.program, spec, interruption)
}

func (c *Cache) variantOf(l *machine.Launch) *variant {
	var keyBuffer [256]byte
	key := appendKey(keyBuffer[:0], l)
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
	var keyBuffer [512]byte
	isFirst := v.seen == nil && v.general == nil
	switch {
	case c.target.Specialize == Never:
		return nil
	case c.target.Specialize == Always:
		return v.entry(v.observe(keyBuffer[:0], l))
	case isFirst && isLarge(l):
		v.initial = v.entry(v.observe(keyBuffer[:0], l))
		return v.initial
	case v.initial == nil && !v.anyIsHot:
		return nil
	}
	entry := v.entries[string(v.observe(keyBuffer[:0], l))]
	if entry != nil && (entry == v.initial || c.isHot(entry)) {
		return entry
	}
	// The sizes have changed, so the first launch's code is no longer used until it is hot. Otherwise short
	// launches could alternate between two kernels, and reallocate their working memory each time.
	v.initial = nil
	return nil
}

// isHot reports whether launches with an entry's sizes have run long enough to use specialised code.
func (c *Cache) isHot(entry *specialization) bool {
	return entry.ranFor > 0 && (entry.kernel != nil || entry.ranFor >= c.compileTime)
}

// Ran records how long a launch ran. It reports whether the launch's sizes are now hot and have no code yet,
// so that the next call of Kernel would compile some.
func (c *Cache) Ran(l *machine.Launch, elapsed time.Duration) bool {
	if elapsed < shortestCounted {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.target.Specialize != WhenItPays {
		return false
	}
	c.version.Add(1) // This launch may become hot, or evict the code of another.
	var keyBuffer [512]byte
	v := c.variantOf(l)
	entry := v.entry(v.observe(keyBuffer[:0], l))
	entry.ranFor += elapsed
	v.anyIsHot = v.anyIsHot || c.isHot(entry)
	return entry.kernel == nil && c.isHot(entry)
}
