package host

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/blake3"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/variables"
)

// Variable returns a variable of the kernel's PTX as a buffer. The view refers to handle, the caller's
// pipeline, so that the pipeline is not garbage collected while the variable is in use.
func (k *Kernel) Variable(ctx context.Context, name string, element reflect.Type, handle any) (View, error) {
	if k.module == nil {
		return View{}, diag.New(fmt.Sprintf("%s is a Go or IR kernel, which has no variables", k.name), "pass it a buffer instead")
	}
	if k.released.Load() {
		return View{}, requests.ErrReleased
	}
	a, err := k.module.variable(ctx, name)
	if err != nil {
		return View{}, err
	}
	bytes := a.whole(reflect.TypeFor[byte]())
	v := bytes.As(element)
	if v.err != nil {
		problem, _ := diag.Split(v.err)
		return View{}, diag.New(fmt.Sprintf("the variable %s does not suit that type: %s", name, problem), "ask for the type that it is declared with")
	}
	v.owns = false
	v.keepAlive = handle
	return v, nil
}

// modules has each PTX text that a pipeline or a sequence is using, by its hash.
type modules struct {
	mu   sync.Mutex
	held map[[32]byte]*module
}

// module has the global variables of one PTX text, which all the pipelines made from that text share.
// A variable that a kernel writes, or that a caller asks for, is relocated: it is kept in an ordinary
// buffer, and the PTX is rewritten to take a pointer to it. So it is restored after a loss like any buffer.
type module struct {
	runtime    *Runtime
	hash       [32]byte
	file, text string
	// references counts the users of the module. The mutex of the runtime's modules guards it.
	references int

	// relocating is a lock that is held while current is replaced. It is a channel so that a context can end the wait.
	relocating chan struct{}
	current    atomic.Pointer[relocation]
}

// relocation says which of a module's variables are in buffers. A later relocation of the same module
// includes all the variables of the earlier one.
type relocation struct {
	variables []variables.Variable
	buffers   map[variables.Variable]*allocation
	rewritten variables.Rewritten
}

// moduleOf returns the module of a program, which the caller must release. It returns nil if the program is not PTX.
func (r *Runtime) moduleOf(ctx context.Context, program *engine.Program) (*module, error) {
	text, isPTX := program.PTX()
	if !isPTX {
		return nil, nil
	}
	hash := blake3.Sum256([]byte(text))
	r.modules.mu.Lock()
	m := r.modules.held[hash]
	if m == nil {
		if r.modules.held == nil {
			r.modules.held = map[[32]byte]*module{}
		}
		m = &module{runtime: r, hash: hash, file: program.File(), text: text, relocating: make(chan struct{}, 1)}
		r.modules.held[hash] = m
	}
	m.references++
	r.modules.mu.Unlock()

	if m.current.Load() == nil {
		err := m.relocate(ctx, func(analysis *variables.Module) ([]variables.Variable, error) { return analysis.Written(), nil })
		if err != nil {
			m.release()
			return nil, err
		}
	}
	return m, nil
}

// retain adds a reference. It reports false if the module has already been freed.
func (m *module) retain() bool {
	m.runtime.modules.mu.Lock()
	defer m.runtime.modules.mu.Unlock()
	if m.references > 0 {
		m.references++
	}
	return m.references > 0
}

// release drops a reference, and frees the variables with the last one. m may be nil.
func (m *module) release() {
	if m == nil {
		return
	}
	all := &m.runtime.modules
	all.mu.Lock()
	m.references--
	isLast := m.references == 0
	if isLast {
		delete(all.held, m.hash)
	}
	all.mu.Unlock()
	if current := m.current.Load(); isLast && current != nil {
		for _, a := range current.buffers {
			a.Release()
		}
	}
}

func (m *module) variable(ctx context.Context, name string) (*allocation, error) {
	if !m.retain() {
		return nil, requests.ErrReleased
	}
	defer m.release()
	var found variables.Variable
	err := m.relocate(ctx, func(analysis *variables.Module) (moves []variables.Variable, err error) {
		found, moves, err = analysis.Find(name)
		return moves, err
	})
	if err != nil {
		return nil, err
	}
	return m.current.Load().buffers[found], nil
}

// relocate puts the variables that choose returns in buffers, unless they are there already.
func (m *module) relocate(ctx context.Context, choose func(*variables.Module) ([]variables.Variable, error)) (err error) {
	select {
	case m.relocating <- struct{}{}:
		defer func() { <-m.relocating }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// The analysis is several times the size of the text, so it is not kept.
	analysis, err := variables.Analyse(m.file, m.text)
	if err != nil {
		return err
	}
	chosen, err := choose(analysis)
	if err != nil {
		return err
	}
	old := m.current.Load()
	next := &relocation{buffers: map[variables.Variable]*allocation{}}
	if old != nil {
		chosen = slices.DeleteFunc(chosen, func(v variables.Variable) bool { return old.buffers[v] != nil })
		if len(chosen) == 0 {
			return nil
		}
		next.variables = slices.Clone(old.variables)
		next.buffers = maps.Clone(old.buffers)
	}
	next.variables = append(next.variables, chosen...)
	if len(chosen) > 0 {
		next.rewritten, err = analysis.Rewrite(next.variables)
		if err != nil {
			return err
		}
	}
	for i, v := range chosen {
		next.buffers[v], err = m.newVariable(ctx, analysis, v)
		if err != nil {
			for _, made := range chosen[:i] {
				next.buffers[made].Release()
			}
			return err
		}
	}
	m.current.Store(next)
	return nil
}

func (m *module) newVariable(ctx context.Context, analysis *variables.Module, v variables.Variable) (*allocation, error) {
	size, start, err := analysis.Content(v)
	if err != nil {
		return nil, err
	}
	a, err := m.runtime.allocate(ctx, size, BufferOptions{})
	if err != nil || len(start) == 0 {
		return a, err
	}
	whole := a.whole(reflect.TypeFor[byte]())
	if err := whole.Initialize(ctx, 0, NewSlice(start, true, false)); err != nil {
		a.Release()
		return nil, err
	}
	return a, nil
}

// has reports whether a buffer holds one of the variables.
func (r *relocation) has(buffer requests.ID) bool {
	for _, a := range r.buffers {
		if a.id == buffer {
			return true
		}
	}
	return false
}

// apply rewrites one of the module's kernels to use the relocated variables. It also returns the extra
// arguments that the rewritten kernel takes.
func (r *relocation) apply(original *engine.Program) (*engine.Program, []requests.Arg, error) {
	if len(r.variables) == 0 {
		return original, nil, nil
	}
	var args []requests.Arg
	for _, use := range r.rewritten.Uses[original.Entry()] {
		a := r.buffers[use.Variable]
		args = append(args, requests.Arg{Buffer: a.id, Size: a.size, Written: use.Written})
	}
	program, err := engine.FromCompiledPTX(original.File(), []byte(r.rewritten.Text), original.Entry(), original.Name())
	return program, args, err
}
