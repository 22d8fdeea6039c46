package cudriver

import (
	"bytes"
	"context"
	"errors"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
	"github.com/vyre-runtime/vyre/internal/ptx"
	"github.com/vyre-runtime/vyre/internal/statuschain"
)

// kernel is one entry of a loaded module.
type kernel struct {
	module   cuapi.Module
	function cuapi.Function
	widths   []int64 // the size of each parameter
	// stackBytes is what each thread needs for its local memory and its calls.
	stackBytes int64
	// chained means that the kernel skips its work after an earlier kernel's trap: see package statuschain.
	chained bool
	// canBeQuiet means that the kernel prints, and can be told not to during a replay.
	canBeQuiet bool
	// sharedAllowed is the limit on dynamic shared memory that the driver has been given for it.
	sharedAllowed int
}

// source is PTX that is being loaded.
type source struct {
	text  string
	entry *ptx.Func
	// parseErr is our own parser's error. It is reported only if the driver accepts the text.
	parseErr error
}

// compileError is the driver's rejection of a module, with its compiler's log.
type compileError struct {
	code cucode.Code
	log  string
}

func (r *compileError) Error() string { return r.code.Error() }

func (d *device) Load(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	p, _, err := d.LoadCompiled(ctx, m, nil)
	return p, err
}

// LoadCompiled implements [remote.Compiler].
func (d *device) LoadCompiled(ctx context.Context, m gpu.Module, cached [][]byte) (gpu.Pipeline, [][]byte, error) {
	if m.Sequence != nil {
		return d.loadSequence(ctx, m.Sequence, cached)
	}
	var cachedImage []byte
	if len(cached) > 0 {
		cachedImage = cached[0]
	}
	p, image, err := d.loadKernel(ctx, m, cachedImage)
	return p, [][]byte{image}, err
}

// loadKernel loads one kernel. cached is machine code that an earlier worker compiled for it, or nil. If
// the kernel has to be compiled, its new machine code is returned as image.
func (d *device) loadKernel(ctx context.Context, m gpu.Module, cached []byte) (p gpu.Pipeline, image []byte, err error) {
	text, err := ptx.Clean(m.File, m.PTX)
	if err != nil {
		return 0, nil, err
	}
	s := source{text: asciiOnly(text)}
	s.entry, s.parseErr = findEntry(m, text)

	if len(cached) > 0 {
		p, err = d.install(ctx, &s, cached)
		// After an upgrade, the driver may reject code that the old driver compiled. Then compile again.
		if !errors.As(err, new(*compileError)) {
			return p, nil, err
		}
	}
	p, image, err = d.compileAndInstall(ctx, &s, s.text)
	refused, isRefused := errors.AsType[*compileError](err)
	if !isRefused {
		return p, image, err
	}
	// A toolkit stamps its own version on PTX, even if the PTX uses nothing new. So try an older version.
	if older, isNewer := atDriverVersion(s.text, d.driverVersion); isNewer {
		p, image, err = d.compileAndInstall(ctx, &s, older)
		refused, isRefused = errors.AsType[*compileError](err)
		if !isRefused {
			return p, image, err
		}
		refused.code = cucode.UnsupportedPTXVersion
	}
	return 0, nil, explainRejection(m.File, s.text, refused.code, refused.log, d.driverVersion)
}

func findEntry(m gpu.Module, text string) (*ptx.Func, error) {
	parsed, err := ptx.Parse(m.File, text)
	if err != nil {
		return nil, err
	}
	return parsed.Entry(m.Entry)
}

// compileAndInstall compiles without holding the device's lock, so that kernels can run meanwhile.
func (d *device) compileAndInstall(ctx context.Context, s *source, text string) (p gpu.Pipeline, image []byte, err error) {
	input := append([]byte(text), 0)
	d.compiling.RLock()
	err = d.enter(func() (err error) {
		image, err = link(input)
		return err
	})
	d.compiling.RUnlock()
	switch {
	case d.failure.Load() != nil && err != nil:
		return 0, nil, err
	case err != nil:
		// The linker failed. The module loader can compile PTX too, so try that and report its result.
		p, err = d.install(ctx, s, input)
		return p, nil, err
	}
	p, err = d.install(ctx, s, image)
	return p, image, err
}

// link compiles PTX with the driver's linker, which is the only call that returns the machine code.
func link(input []byte) ([]byte, error) {
	options := cuapi.NewJITOptions()
	defer options.Release()
	state, err := driver.CreateLink(options)
	if err != nil {
		return nil, driverError("cuLinkCreate", err)
	}
	defer driver.DestroyLink(state) //nolint:errcheck // if the context is dead, the next call says so
	if err := driver.AddToLink(state, cuapi.InputPTX, input); err != nil {
		return nil, driverError("cuLinkAddData", err)
	}
	image, err := driver.CompleteLink(state)
	return bytes.Clone(image), driverError("cuLinkComplete", err)
}

// install loads machine code, or PTX, and gives its kernel a handle.
func (d *device) install(ctx context.Context, s *source, image []byte) (p gpu.Pipeline, err error) {
	err = d.exclusively(ctx, func() error {
		// The driver may load a function lazily, so findKernel can run out of memory too.
		return d.retryAfterFreeing(func() error {
			module, err := loadModule(image)
			if err != nil {
				return err
			}
			k, err := findKernel(module, s)
			if err != nil {
				_ = driver.UnloadModule(module) // if the context is dead, the next call says so
				return err
			}
			d.lastHandle++
			p = gpu.Pipeline(d.lastHandle)
			d.kernels[p] = k
			return nil
		})
	})
	return p, err
}

func loadModule(image []byte) (cuapi.Module, error) {
	options := cuapi.NewJITOptions()
	defer options.Release()
	module, err := driver.LoadModule(image, options)
	if code := codeOf(err); isCompileFailure(code) {
		return 0, &compileError{code: code, log: options.Log()}
	}
	return module, driverError("cuModuleLoadDataEx", err)
}

func findKernel(module cuapi.Module, s *source) (*kernel, error) {
	if s.parseErr != nil {
		return nil, s.parseErr
	}
	function, err := driver.Function(module, s.entry.Name)
	if err != nil {
		return nil, driverError("cuModuleGetFunction", err)
	}
	localBytes, err := driver.FunctionAttribute(function, cuapi.LocalBytes)
	if err != nil && !isUnknownToDriver(err) {
		return nil, driverError("cuFuncGetAttribute", err)
	}
	k := &kernel{
		module:     module,
		function:   function,
		stackBytes: int64(localBytes),
		chained:    statuschain.IsChained(s.entry),
		canBeQuiet: statuschain.CanBeQuiet(s.entry),
	}
	if s.entry.Recurses() {
		k.stackBytes += ptx.RecursionBytes
	}
	for _, param := range s.entry.Params {
		k.widths = append(k.widths, param.Size())
	}
	return k, nil
}

func (d *device) unloadKernel(ctx context.Context, p gpu.Pipeline) error {
	return d.exclusively(ctx, func() error {
		k := d.kernels[p]
		if k == nil {
			return unknownHandle("pipeline", uint64(p))
		}
		delete(d.kernels, p)
		return driverError("cuModuleUnload", driver.UnloadModule(k.module))
	})
}
