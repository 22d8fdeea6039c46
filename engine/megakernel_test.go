package engine_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ir"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// fusedSpecimens use every part of the lowering of a megakernel. Their traps report
// lines of this file, so an edit here gives them new keys.
func fusedSpecimens(t *testing.T) []*engine.Program {
	warps := func(typ ir.Type, barrier bool) *engine.Program {
		return built(t, "Warps", func(b *ir.Builder) {
			data, tile, i := b.Buffer("data", typ), b.Shared(typ, 64), b.Local(ir.Y).Add(b.Global(ir.Z))
			tile.Store(b.Lane(), b.WarpReduce(ir.Sum, b.Shuffle(data.Load(i), i)))
			b.If(b.All(data.Load(i).Lt(tile.Load(i))), b.Return)
			if b.SyncWarp(); barrier {
				b.Sync()
			}
			b.Loop(func() { b.If(data.AtomicAdd(i, tile.Load(i)).Lt(tile.Load(i)), b.Break) })
		})
	}
	table := func(entry string) *engine.Program {
		return must(engine.FromGo("table.go", source(`var squares = [...]int16{0, 1, 4, 9}
type pair struct { on bool; by [2]float64 }
func `+entry+`(t *kernel.Thread, p pair, out []float64) {
	var own [300]float64
	if own[t.Local.X%300] = p.by[1]; p.on { out[t.Global.Y] = own[t.Block.X%300] + float64(squares[t.Local.X%4]) }
}`), ""))(t)
	}
	members := []*engine.Program{
		warps(ir.Uint32, true), warps(ir.Float64, false), table("First"), table("Second"),
		built(t, "Operators", func(b *ir.Builder) { operatorSpecimen(b, ir.Int8) }),
	}
	return []*engine.Program{
		must(engine.Fuse(members, engine.FuseOptions{Buffers: 16, Flat: true}))(t),
		must(engine.Fuse(members, engine.FuseOptions{Buffers: 496}))(t),
		must(engine.Fuse([]*engine.Program{built(t, "Empty", func(*ir.Builder) {})}, engine.FuseOptions{}))(t),
		must(engine.Fuse([]*engine.Program{sharing(t, 44<<10)}, engine.FuseOptions{Buffers: 496}))(t),
	}
}

func sharing(t *testing.T, bytes int) *engine.Program {
	return built(t, "Shares", func(b *ir.Builder) {
		b.Buffer("out", ir.Uint8).Store(b.Local(ir.X), b.Shared(ir.Uint8, bytes).Load(b.Block(ir.X)))
	})
}

func TestMegakernelsAssemble(t *testing.T) {
	for i, arch := range []string{"sm_75", "sm_90", "sm_120"} {
		for _, p := range fusedSpecimens(t)[:4-i] {
			assemble(t, arch, must(engine.Lower(p, must(engine.ParseTarget(arch))(t)))(t))
		}
	}
}

func TestWhatCannotBeFusedIsRefusedWithTheReason(t *testing.T) {
	plain := built(t, "Plain", func(*ir.Builder) {})
	foreign := must(engine.FromPTX("k.ptx", []byte(must(engine.Lower(plain, engine.Target{}))(t)), ""))(t)
	for reason, programs := range map[string][]*engine.Program{
		"0 kernels":         nil,
		"257 kernels":       slices.Repeat([]*engine.Program{plain}, 257),
		"unset":             {plain, nil},
		"neither Go nor IR": {plain, foreign},
		"grid barrier":      {built(t, "Meets", func(b *ir.Builder) { b.SyncGrid() })},
		"reads its grid":    {built(t, "Indirect", func(b *ir.Builder) { b.SetIndirect(b.Buffer("grid", ir.Uint32)) })},
		"collective":        {built(t, "Sums", func(b *ir.Builder) { b.AllReduce(ir.World, ir.Sum, b.Buffer("data", ir.Uint32)) })},
		"shared memory":     {sharing(t, 44<<10+4)},
	} {
		if _, err := engine.Fuse(programs, engine.FuseOptions{}); !errors.As(err, new(*diag.Error)) || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want a refusal for %s", err, reason)
		}
	}
}
