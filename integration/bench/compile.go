package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ptxstore"
	"github.com/vyre-runtime/vyre/gpu"
)

func init() {
	register("compile/stages", compileStages)
	register("compile/growth", compileGrowth)
}

// compiler repeats the steps that the runtime takes from source to a loaded pipeline, and times each.
type compiler struct {
	*session
	device    gpu.Device
	validator *engine.Validator
	store     *ptxstore.Store
}

// restart drops the in-memory caches, as a new process would, and opens the PTX store in root.
func (c *compiler) restart(root string) {
	c.store = must(ptxstore.Open(ptxstore.Options{Root: root}))
	c.validator = engine.NewValidator(engine.ValidatorOptions{})
}

func (c *compiler) compile(source []byte, entry string, wantLowered bool) (total time.Duration, stages string) {
	began := time.Now()
	last := began
	var spent []string
	done := func(stage string, err error) {
		check(err)
		spent = append(spent, fmt.Sprint(stage, " ", time.Since(last).Microseconds()))
		last = time.Now()
	}
	p, err := engine.FromGo("kernel.go", source, entry)
	done("read", err)
	profile := c.device.Profile()
	done("validate", c.validator.Validate(p, profile))
	target := engine.TargetFor(profile)
	key := engine.Key(p, target)
	text, found, err := c.store.Get(key)
	done("fetch", err)
	if found == wantLowered {
		failf("the store did not answer as the case requires")
	}
	if !found {
		text, err = engine.Lower(p, target)
		done("lower", err)
		done("save", c.store.Put(key, text))
	}
	pipeline, err := c.device.Load(c.ctx, gpu.Module{PTX: text, Entry: p.Entry()})
	done("load", err)
	check(c.device.Unload(c.ctx, pipeline))
	return last.Sub(began), strings.Join(spent, ", ") + " µs"
}

// fastestFrom returns the fastest of several compiles. from says where the PTX is cached beforehand:
// nowhere ("cold"), on "disk" or in "memory".
func (c *compiler) fastestFrom(from string, source []byte, entry string) (best time.Duration, stages string) {
	root := c.tempDir()
	c.restart(root)
	c.compile(source, entry, true)
	best = maxDuration
	for range c.scaled(20) {
		switch from {
		case "cold":
			c.restart(c.tempDir())
		case "disk":
			c.restart(root)
		}
		if total, spent := c.compile(source, entry, from == "cold"); total < best {
			best, stages = total, spent
		}
	}
	return best, stages
}

func compileStages(s *session) {
	c := compiler{session: s, device: s.open(s.cpu(0))}
	for _, from := range []string{"cold", "disk", "memory"} {
		total, stages := c.fastestFrom(from, goSource, "Matmul")
		s.report(row{name: from, unit: "ms", ours: ms(total), note: stages})
	}
}

// compileGrowth compares a kernel with one a tenth of its size. The ratio is 10 if compile time is linear.
func compileGrowth(s *session) {
	c := compiler{session: s, device: s.open(s.cpu(0))}
	usual, _ := c.fastestFrom("cold", grownKernel(1), "K")
	large, stages := c.fastestFrom("cold", grownKernel(10), "K")
	s.report(row{unit: "ms", ours: ms(large), peer: ms(usual), peerName: "a tenth of the kernel", note: stages})
}

// grownKernel returns the source of a kernel of about 50*times lines. A usual kernel has fifty.
func grownKernel(times int) []byte {
	var body strings.Builder
	for part := range 3 * times {
		fmt.Fprintf(&body, `
	var w%[1]d [4]float32
	for k := range w%[1]d {
		w%[1]d[k] = x[4*i+k] * %[1]d.5
	}
	for j := t.Local.X; j < n; j += t.BlockDim.X {
		if v := y[(j+%[1]d)%%len(y)]; v > sum && j != i {
			sum += v * w%[1]d[1]
		} else if v < 0 {
			continue
		}
		tile[j&255] = limit(sum, w%[1]d[2])
	}
	t.Sync()
	for _, v := range x {
		sum += v*tile[%[1]d%%256] + w%[1]d[3]
	}`, part)
	}
	return []byte(`package k
import "github.com/vyre-runtime/vyre/engine/kernel"
func limit(v, most float32) float32 { if v > most { return most }; return v }
func K(t *kernel.Thread, x, y []float32, n int) {
	i, sum, tile := t.Global.X, float32(0), kernel.Shared[[256]float32](t)` + body.String() + "\n\ty[i] = sum\n}")
}
