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
	"unsafe"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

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
	err := explainRejection("k.ptx", "", cucode.InvalidPTX, string(log), 13020)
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
		{
			cucode.UnsupportedPTXVersion, prefix + "9; error   : a",
			"k.ptx:9: PTX version 9.2 is newer than the driver, which is for CUDA 12.4, and it does not compile as that driver's version 8.4: a",
		},
	} {
		if got := explainRejection("k.ptx", ".version 9.2", test.code, test.log, 12040).Error(); !strings.Contains(got, test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
	if isCompileFailure(cucode.OutOfMemory) {
		t.Error("the PTX is blamed for a lack of memory")
	}
}

func TestNewerPTXIsGivenTheDriversVersion(t *testing.T) {
	for _, test := range []struct {
		text   string
		driver int
		want   string
	}{
		{"// .version 1.0\n .version 9.2\n.target", 13000, "// .version 1.0\n .version 9.0\n.target"},
		{".version 10.0", 12040, ".version 8.4"},
		{".version 8.4", 12040, ".version 8.4"},
		{".version 7.0", 12040, ".version 7.0"},
		{"no header", 12040, "no header"},
	} {
		if got, isNewer := atDriverVersion(test.text, test.driver); got != test.want || isNewer != (test.want != test.text) {
			t.Errorf("%q on driver %d gave %q, %v", test.text, test.driver, got, isNewer)
		}
	}
}

func TestPack(t *testing.T) {
	args := []gpu.Arg{{Value: []byte{7}}, {Value: bytes.Repeat([]byte{8}, 24)}, {Memory: 9}}
	address := func(i int) (buffer, error) { return buffer{address: cuapi.Address(args[i].Memory) << 56}, nil }
	var a arguments
	if err := a.pack(args, []int64{1, 24, 8}, address); err != nil {
		t.Fatal(err)
	}
	start := uintptr(unsafe.Pointer(&a.values[0]))
	if !slices.Equal(a.pointers, []uintptr{start, start + 16, start + 48}) || a.values[0] != 7 || a.values[39] != 8 || a.values[55] != 9 {
		t.Errorf("packed %v at %v", a.values, a.pointers)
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
	if err := checkGeometry(&largest, &profile); err != nil {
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
		spoil(&l)
		if checkGeometry(&l, &profile) == nil {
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

func TestPoolReusesTheNewestAndEvictsTheOldest(t *testing.T) {
	var p pool
	for _, b := range []block{{1, 512}, {2, 256}, {3, 256}, {5, 1024}} {
		p.put(b)
	}
	taken, _ := p.take(256)
	if _, found := p.take(768); found || taken.address != 3 {
		t.Errorf("took %v", taken)
	}
	if evicted := p.evict(1024); !slices.Equal(evicted, []block{{1, 512}, {2, 256}}) || p.bytes != 1024 {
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
		share, conflict := overlap(launch, appendAccesses(nil, &gpu.Command{Op: test.op, Memory: test.memory}))
		if share != test.share || conflict != test.conflict {
			t.Errorf("%+v: got %v, %v", test, share, conflict)
		}
	}
}
