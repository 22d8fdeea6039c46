package cudriver

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

func TestTheForwardersAreCurrent(t *testing.T) {
	want, _ := os.ReadFile("forward.c")
	for _, root := range testenv.CUDARoots(t) {
		fresh := filepath.Join(t.TempDir(), "forward.c")
		t.Setenv("CUDA_HOME", root)
		if out, err := exec.Command("go", "run", "./genforward", "-o", fresh).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		if got, _ := os.ReadFile(fresh); !bytes.Equal(got, want) {
			t.Errorf("with %s, go generate changes forward.c", root)
		}
	}
}

// The driver's compiler is ptxas, and logs as it does.
func TestARejectionFromARealLog(t *testing.T) {
	folder := t.TempDir()
	text := ".version 8.0\n.target sm_80\n.address_size 64\n.entry k()\n{\nfrobnicate;\nmov.u32 %nowhere, 1;\n}\n"
	if err := os.WriteFile(filepath.Join(folder, "application ptx input"), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	ptxas := exec.Command(testenv.Ptxas(t), "-arch", "sm_80", "application ptx input")
	ptxas.Dir = folder
	log, _ := ptxas.CombinedOutput()
	err := rejection("k.ptx", "", cucode.InvalidPTX, string(log), 13020)
	if err.File != "k.ptx" || err.Line != 6 || !strings.Contains(err.Message, "frobnicate") || strings.Contains(err.Message, "aborted") {
		t.Errorf("%s\ngave %v", log, err)
	}
}

func TestNewestPTXIsWhatPtxasOfThatReleaseTakes(t *testing.T) {
	ptxas := testenv.Ptxas(t)
	banner, _ := exec.Command(ptxas, "--version").Output()
	_, release, _ := strings.Cut(string(banner), "release ")
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err != nil {
		t.Fatalf("%v in %s", err, banner)
	}
	newest := newestPTX[major*1000+minor*10]
	if newest == 0 {
		t.Skipf("CUDA %d.%d is not in the table, so its driver decides", major, minor)
	}
	for version, want := range map[int]bool{newest: true, newest + 1: false} {
		text := fmt.Sprintf(".version %d.%d\n.target sm_80\n.address_size 64\n.entry k() { ret; }", version/100, version%100)
		out, err := exec.Command(ptxas, "-arch", "sm_80", "-o", filepath.Join(t.TempDir(), "k"), "--input-as-string", text).CombinedOutput()
		if (err == nil) != want {
			t.Errorf("version %d: %v: %s", version, err, out)
		}
	}
}

func TestASCIIOnlyKeepsLinesAndColumns(t *testing.T) {
	if got := asciiOnly("// é\r\n\xffret;"); got != "// ??\r\n?ret;" {
		t.Errorf("got %q", got)
	}
}

func TestRejections(t *testing.T) {
	const prefix = "ptxas application ptx input, line "
	for _, test := range []struct {
		code      cucode.Code
		log, want string
	}{
		{cucode.InvalidPTX, "", "k.ptx: the driver cannot compile this PTX: CUDA_ERROR_INVALID_PTX (218)"},
		{cucode.InvalidPTX, "some other form\n", "PTX: some other form."},
		{cucode.InvalidPTX, prefix + "2; warning : old\n" + prefix + "7; error   : a\n" + prefix + "9; error   : b", "k.ptx:7: the driver cannot compile this PTX: a; line 9: b."},
		{cucode.InvalidPTX, strings.Repeat("ptxas error   : a\n", 900), "a; a; a; a; a; and more."},
		{cucode.UnsupportedPTXVersion, prefix + "9; fatal   : Unsupported .version 9.2", "k.ptx:9: this PTX is newer than the driver, which is for CUDA 12.4 and loads at most 8.4: Unsupported .version 9.2"},
	} {
		if got := rejection("k.ptx", "", test.code, test.log, 12040).Error(); !strings.Contains(got, test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
	if err := rejection("k.ptx", "", cucode.OutOfMemory, "", 12040); err != nil {
		t.Errorf("the PTX is blamed for %v", err)
	}
}

func TestPack(t *testing.T) {
	args := []gpu.Arg{{Value: []byte{7}}, {Value: bytes.Repeat([]byte{8}, 24)}, {Memory: 9}}
	address := func(i int) (uint64, error) { return uint64(args[i].Memory) << 56, nil }
	var a arguments
	if err := a.pack(args, []int64{1, 24, 8}, address); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(a.offsets, []uintptr{0, 16, 48}) || a.values[0] != 7 || a.values[39] != 8 || a.values[55] != 9 {
		t.Errorf("packed %v at %v", a.values, a.offsets)
	}
	for _, widths := range [][]int64{{1, 24}, {1, 24, 8, 8}, {4, 24, 8}, {1, 24, 4}} {
		if a.pack(args, widths, address) == nil {
			t.Errorf("the arguments fit %v", widths)
		}
	}
}

func TestCheckShape(t *testing.T) {
	profile := devices.Profile{Limits: devices.Limits{ThreadsPerBlock: 8, Block: [3]int{8, 8, 2}, Grid: [3]int{9, 3, 3}, SharedBytesPerBlock: 64}}
	largest := gpu.Launch{Grid: [3]int{9, 3, 3}, Block: [3]int{4, 1, 2}, SharedBytes: 64}
	if err := checkShape(&largest, &profile); err != nil {
		t.Error(err)
	}
	for i, spoil := range []func(*gpu.Launch){
		func(l *gpu.Launch) { l.Grid[0] = 0 },
		func(l *gpu.Launch) { l.Grid[2]++ },
		func(l *gpu.Launch) { l.Block = [3]int{1, 1, 3} },
		func(l *gpu.Launch) { l.Block[0]++ },
		func(l *gpu.Launch) { l.SharedBytes++ },
		func(l *gpu.Launch) { l.SharedBytes = -1 },
		func(l *gpu.Launch) { l.Cooperative = true },
	} {
		l := largest
		if spoil(&l); checkShape(&l, &profile) == nil {
			t.Errorf("case %d passes: %+v", i, l)
		}
	}
}

func TestOccupancyBoundsACooperativeGrid(t *testing.T) {
	for grid, fits := range map[[3]int]bool{{2, 3, 2}: true, {13, 1, 1}: false, {1<<31 - 1, 65535, 65535}: false} {
		if err := checkOccupancy(&gpu.Launch{Grid: grid}, 3, 4); (err == nil) != fits || !fits && !errors.Is(err, gpu.ErrNotResident) {
			t.Errorf("%v gave %v", grid, err)
		}
	}
}

func TestBlocksWasteLittleAndAreFewInKind(t *testing.T) {
	kinds := map[int64]bool{}
	for size := int64(0); size < 1<<40; size += size/50 + 1 {
		got := blockSize(size)
		if got < max(size, 1) || got > size+max(size/8, 256) {
			t.Fatalf("%d bytes take a block of %d", size, got)
		}
		if size <= poolBytes {
			kinds[got] = true
		}
	}
	if len(kinds) > 8*20 || blockSize(1<<63-1) != 1<<63-1 {
		t.Errorf("there are %d sizes of block", len(kinds))
	}
}

func TestPoolKeepsZerosForAStatusAndEvictsTheOldest(t *testing.T) {
	var p pool
	for _, b := range []block{{1, 512, 0}, {2, 256, 16}, {3, 256, 0}, {4, 256, 16}, {5, 1024, 0}} {
		p.put(b)
	}
	plain, _ := p.take(256, false)
	status, _ := p.take(256, true)
	if _, found := p.take(768, false); found || plain.address != 3 || status.address != 4 {
		t.Errorf("took %v and %v", plain, status)
	}
	if evicted := p.evict(1024); !slices.Equal(evicted, []block{{1, 512, 0}, {2, 256, 16}}) || p.bytes != 1024 {
		t.Errorf("evicted %v, leaving %+v", evicted, p)
	}
	for range poolBlocks {
		p.put(block{size: 1})
	}
	if evicted := p.evict(poolBytes); len(evicted) != 1 || evicted[0].address != 5 {
		t.Errorf("evicted %v", evicted)
	}
}

func TestCommandsMeetOnlyInTheirBuffers(t *testing.T) {
	launch := appendAccesses(nil, &gpu.Command{
		Launch:      gpu.Launch{Args: []gpu.Arg{{Memory: 1}, {Memory: 2, ReadOnly: true}, {Memory: 3}, {Value: []byte{4}}}},
		Temporaries: []gpu.Temporary{{Arg: 2}},
	})
	for _, test := range []struct {
		op              gpu.Op
		memory          gpu.Memory
		share, conflict bool
	}{{gpu.OpRead, 1, true, true}, {gpu.OpRead, 2, true, false}, {gpu.OpWrite, 2, true, true}, {gpu.OpWrite, 3, false, false}} {
		share, conflict := meet(launch, appendAccesses(nil, &gpu.Command{Op: test.op, Memory: test.memory}))
		if share != test.share || conflict != test.conflict {
			t.Errorf("%+v: got %v, %v", test, share, conflict)
		}
	}
	if mayTrap(&gpu.Command{Temporaries: []gpu.Temporary{{}}}) || !mayTrap(&gpu.Command{Temporaries: []gpu.Temporary{{}, {Status: true}}}) {
		t.Error("only a command with a status can trap")
	}
}
