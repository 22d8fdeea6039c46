package engine_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/zeebo/blake3"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ir"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

func hopper() devices.Profile {
	return devices.Profile{
		UUID: "GPU-1", Generation: 90, PTXVersion: 808, Capabilities: devices.Traps,
		Limits: devices.Limits{ThreadsPerBlock: 1024, Block: [3]int{1024, 1024, 64}, SharedBytesPerBlock: 48 << 10},
	}
}

func ptxModule(version, target, attributes string) string {
	return fmt.Sprintf(".version %s\n.target %s\n.address_size 64\n.entry k() %s { novel.instruction; ret; }\n", version, target, attributes)
}

func TestACachedValidationNeverAdmitsAProgramOnAWeakerDevice(t *testing.T) {
	foreign := func(version, target, attributes string) *engine.Program {
		return must(engine.FromPTX("k.ptx", []byte(ptxModule(version, target, attributes)), ""))(t)
	}
	b := ir.NewBuilder("Deep")
	b.SetBlock(4, 4, 64)
	deep, histogram := must(engine.FromIR(must(b.Build())(t)))(t), compileFile(t, languageFile, "Histogram")
	type profile = devices.Profile
	v := engine.NewValidator(engine.ValidatorOptions{})
	for _, c := range []struct {
		program *engine.Program
		weaken  func(*profile)
		want    string
	}{
		{histogram, func(p *profile) { p.Capabilities = devices.WarpOps }, "lacks trap propagation"},
		{histogram, func(p *profile) { p.Limits.SharedBytesPerBlock = 1023 }, "needs 1024 bytes of shared memory, and the device has 1023"},
		{histogram, func(p *profile) { p.Generation = 70 }, "needs sm_75, and the device is sm_70"},
		{histogram, func(p *profile) { p.PTXVersion = 602 }, "needs PTX version 6.3, and the device loads at most 6.2"},
		{deep, func(p *profile) { p.Limits.ThreadsPerBlock = 1023 }, "1024 threads, and the device allows 1023"},
		{deep, func(p *profile) { p.Limits.Block[2] = 63 }, "64 threads along z"},
		{foreign("8.8", "sm_80", ""), func(p *profile) { p.PTXVersion, p.Generation = 807, 75 }, "needs sm_80, and the device is sm_75"},
		{foreign("8.0", "sm_90", ""), func(p *profile) { p.Generation = 89 }, "needs sm_90, and the device is sm_89"},
		{foreign("8.0", "sm_90a", ""), func(p *profile) { p.Generation = 120 }, "needs sm_90a"},
		{foreign("8.8", "sm_90f", ""), func(p *profile) { p.Generation = 100 }, "needs sm_90f"},
		{foreign("8.0", "sm_80", ".reqntid 512"), func(p *profile) { p.Limits.ThreadsPerBlock = 256 }, "512 threads"},
	} {
		weak := hopper()
		noError(t, v.Validate(c.program, weak))
		c.weaken(&weak)
		for range 2 {
			if err := v.Validate(c.program, weak); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "Fix: ") {
				t.Errorf("got %v, want %q", err, c.want)
			}
		}
	}
	if got, want := v.Stats(), (engine.ValidatorStats{Stamped: 4, Misses: 29, Entries: 7, VSAEntries: 7}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	noError(t, v.Validate(foreign("9.0", "sm_121a", ""), profile{IsCPU: true, Generation: 120}))
	// Only the driver can tell whether PTX needs its version.
	noError(t, v.Validate(foreign("99.0", "sm_80", ""), hopper()))
}

func TestTheCacheKeepsToItsBound(t *testing.T) {
	var programs []*engine.Program
	for i := range 200 {
		programs = append(programs, must(engine.FromIR(must(ir.NewBuilder(fmt.Sprint(i)).Build())(t)))(t))
	}
	for _, o := range []engine.ValidatorOptions{{Entries: 10, VSAEntries: 7}, {Entries: 10, VSAEntries: 4, Shards: 3}, {Entries: -1, VSAEntries: -1, Shards: -1}} {
		v := engine.NewValidator(o)
		var group sync.WaitGroup
		for _, p := range programs {
			group.Go(func() {
				if err := v.Validate(p, hopper()); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		if got := v.Stats(); got.Entries != max(o.Entries, 1) || got.VSAEntries != max(o.VSAEntries, 1) {
			t.Errorf("%+v: the cache holds %+v", o, got)
		}
		if v.Clear(); v.Stats().Entries+v.Stats().VSAEntries != 0 {
			t.Error("Clear leaves entries")
		}
	}
}

func TestAHitAllocatesNothing(t *testing.T) {
	v, p, device := engine.NewValidator(engine.ValidatorOptions{}), compileFile(t, languageFile, "Saxpy"), hopper()
	if allocations := testing.AllocsPerRun(100, func() { _ = v.Validate(p, device) }); allocations != 0 || v.Stats().Stamped != 100 {
		t.Errorf("%v allocations, and %+v", allocations, v.Stats())
	}
}

func TestTargetFor(t *testing.T) {
	for _, c := range []struct {
		generation, version int
		want                string
	}{{75, 0, "sm_75"}, {90, 902, "sm_90"}, {101, 808, "sm_100"}, {88, 808, "sm_87"}, {120, 805, "sm_90"}, {130, 0, "sm_121"}, {61, 0, "sm_75"}} {
		if got := engine.TargetFor(devices.Profile{Generation: c.generation, PTXVersion: c.version}); got.String() != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

// Each fault is repaired in turn, to show the one after it.
func TestTheContractIsCheckedInOrder(t *testing.T) {
	p := built(t, "K", func(b *ir.Builder) {
		b.SetBlock(512, 1, 1)
		b.Broadcast(ir.World, 2, b.Buffer("data", ir.Int8))
		b.SyncWarp()
		b.SyncGrid()
	})
	v, device := engine.NewValidator(engine.ValidatorOptions{}), devices.Profile{UUID: "GPU-1", Generation: 70, WarpSize: 64}
	device.Limits.ThreadsPerBlock, device.Limits.SharedBytesPerBlock = 256, 4
	for _, step := range []struct {
		want   string
		repair func()
	}{
		{"broadcast of kernel \"K\" has group 0 and root 2", func() { device.Capabilities |= devices.DistributedCollectives }},
		{"needs sm_75, and the device is sm_70", func() { device.Generation = 75 }},
		{"warps of 32 threads, and the device's warps have 64", func() { device.WarpSize = 32 }},
		{"lacks warp operations, grid sync", func() { device.Capabilities |= devices.WarpOps }},
		{"lacks grid sync", func() { device.Capabilities |= devices.GridSync }},
		{"512 threads, and the device allows 256", func() { device.Limits.ThreadsPerBlock = 512 }},
		{"8 bytes of shared memory", func() { device.Limits.SharedBytesPerBlock = 8 }},
	} {
		if err := v.Validate(p, device); err == nil || !strings.Contains(err.Error(), step.want) {
			t.Fatalf("got %v, want %q", err, step.want)
		}
		step.repair()
	}
	noError(t, v.Validate(p, device))
	if _, err := engine.Lower(p, engine.Target{}); err == nil {
		t.Error("a broadcast from rank 2 is lowered for a single rank")
	}
	assembleObject(t, must(engine.Lower(p, engine.TargetFor(device)))(t))
}

func assembleObject(t *testing.T, text string) {
	t.Run("ptxas", func(t *testing.T) {
		command := exec.Command(testenv.Ptxas(t), "-c", "-arch=sm_75", "-o", filepath.Join(t.TempDir(), "k.o"), "-")
		command.Stdin = strings.NewReader(text)
		if out, err := command.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	})
}

func TestSingleRankCollectivesThatWorkInPlaceBecomeNothing(t *testing.T) {
	lowered := func(record func(*ir.Builder, ir.Buffer)) string {
		return must(engine.Lower(built(t, "K", func(b *ir.Builder) { record(b, b.Buffer("data", ir.Int8)) }), engine.Target{}))(t)
	}
	got := lowered(func(b *ir.Builder, data ir.Buffer) {
		b.AllReduce(ir.World, ir.Sum, data)
		b.Broadcast(ir.World, 0, data)
	})
	if got != lowered(func(*ir.Builder, ir.Buffer) {}) {
		t.Error(got)
	}
}

func TestVSAHash(t *testing.T) {
	var f engine.Fingerprint
	for i := range f {
		f[i] = byte(i)
	}
	words := f.VSA()
	if words[0] != 0x03020100 || words[7] != 0x1f1e1d1c {
		t.Errorf("%x", words)
	}
	if engine.VSAHash(words[:]) != blake3.Sum256(append([]byte{8, 7: 0}, f[:]...)) || engine.VSAHash(nil) != blake3.Sum256(make([]byte, 8)) {
		t.Error("the hash is not of the count and then the words")
	}
}

func TestEachLayerOfTheCacheAnswersWithoutAllocating(t *testing.T) {
	const runs = 20
	named := func(name string) *engine.Program { return built(t, name, func(*ir.Builder) {}) }
	for layer, o := range map[string]engine.ValidatorOptions{"fingerprint": {VSAEntries: 1}, "VSA hash": {Entries: 1}} {
		v, twins := engine.NewValidator(o), []*engine.Program{}
		for range runs + 1 {
			twins = append(twins, named("A"))
		}
		noError(t, v.Validate(named("A"), hopper()))
		noError(t, v.Validate(named("B"), hopper())) // which leaves A in one layer alone
		allocations := testing.AllocsPerRun(runs, func() { _, twins = v.Validate(twins[0], hopper()), twins[1:] })
		if stats := v.Stats(); allocations != 0 || stats.Hits != runs+1 || stats.Misses != 2 {
			t.Errorf("by %s: %v allocations, and %+v", layer, allocations, stats)
		}
	}
}

func TestAProgramRemembersItsDevicesUntilTheCacheIsCleared(t *testing.T) {
	v, p := engine.NewValidator(engine.ValidatorOptions{Entries: 1, VSAEntries: 1}), built(t, "K", func(*ir.Builder) {})
	visit := func(want engine.ValidatorStats) {
		t.Helper()
		for _, generation := range []int{80, 90, 120} {
			noError(t, v.Validate(p, devices.Profile{Generation: generation}))
		}
		if want.Entries, want.VSAEntries = 1, 1; v.Stats() != want {
			t.Errorf("got %+v, want %+v", v.Stats(), want)
		}
	}
	visit(engine.ValidatorStats{Misses: 3})
	visit(engine.ValidatorStats{Misses: 3, Stamped: 3})
	v.Clear()
	visit(engine.ValidatorStats{Misses: 6, Stamped: 3})
}

func TestTheCacheHasItsDefaultBounds(t *testing.T) {
	v := engine.NewValidator(engine.ValidatorOptions{})
	for i := range 14_000 {
		noError(t, v.Validate(must(engine.FromPTX("", []byte(ptxModule("7.0", "sm_75", fmt.Sprintf("/* %d */", i))), ""))(t), hopper()))
	}
	if got := v.Stats(); got.Entries != 8192 || got.VSAEntries != 2048 {
		t.Errorf("%+v", got)
	}
}

func TestEachFigureOfATargetIsInTheKeyAndTheText(t *testing.T) {
	p := built(t, "K", func(b *ir.Builder) {
		loopSpecimen(b, ir.Float32)
		b.AllReduce(ir.World, ir.Sum, b.Buffer("more", ir.Int8))
	})
	keys, texts := map[string]bool{}, map[string]bool{}
	for _, device := range []devices.Profile{
		{}, {Generation: 90}, {Capabilities: devices.DistributedCollectives},
		{Tuning: devices.Tuning{UnrollDepth: 1}}, {Tuning: devices.Tuning{UnrollDepth: 8}}, {Tuning: devices.Tuning{UnrollDepth: 1<<31 - 1}},
		{Tuning: devices.Tuning{VectorPackBits: 32}}, {Tuning: devices.Tuning{VectorPackBits: 64}},
	} {
		key, text := engine.Key(p, engine.TargetFor(device)).String(), must(engine.Lower(p, engine.TargetFor(device)))(t)
		if keys[key] || texts[text] {
			t.Errorf("%+v changes nothing", device)
		}
		keys[key], texts[text] = true, true
	}
	if engine.TargetFor(devices.Profile{Tuning: devices.Tuning{UnrollDepth: 4, VectorPackBits: 256}}) != (engine.Target{}) {
		t.Error("figures that come to the defaults make another target")
	}
}
