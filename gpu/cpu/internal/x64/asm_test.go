package x64

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/internal/testenv"
)

// Running kernels checks each opcode. This checks the corners of the operand
// encoding, which depend on what the allocator happens to choose.
func TestEncodingsAgainstObjdump(t *testing.T) {
	var a Assembler
	var want []string
	expect := func(text string, emit func()) {
		emit()
		want = append(want, text)
	}
	expect("mov rax,QWORD PTR [r13+0x0]", func() { a.Load(8, RAX, At(R13, 0)) })
	expect("mov r9d,DWORD PTR [r12-0x80]", func() { a.Load(4, R9, At(R12, -128)) })
	expect("movzx ecx,BYTE PTR [r15+r13*1+0x80]", func() { a.Load(1, RCX, At(R15, 128).By(R13, 1)) })
	expect("movzx edi,WORD PTR [rax+r12*8]", func() { a.Load(2, RDI, At(RAX, 0).By(R12, 8)) })
	expect("movsxd r8,esi", func() { a.LoadSigned(R8, RSI) })
	expect("mov BYTE PTR [rax],sil", func() { a.Store(1, At(RAX, 0), RSI) })
	expect("mov WORD PTR [rax],r10w", func() { a.Store(2, At(RAX, 0), R10) })
	expect("setl dil", func() { a.SetIf(Less, RDI) })
	expect("mov r11d,0xffffffff", func() { a.Set(R11, 1<<32-1) })
	expect("movabs r11,0xffffffffffffffff", func() { a.Set(R11, -1) })
	expect("cmp BYTE PTR [r15],0xff", func() { a.DoInt(Cmp, 1, At(R15, 0), -1) })
	expect("sub r14,0x80", func() { a.DoInt(Sub, 8, R14, 128) })
	expect("lock xadd QWORD PTR [rax+rcx*1],rdx", func() { a.Lock(); a.ExchangeAdd(8, At(RAX, 0).By(RCX, 1), RDX) })
	expect("sarx r8,r9,rcx", func() { a.ShiftBy(Sar, 8, R8, R9, RCX) })
	expect("blsr r12d,r12d", func() { a.ClearLowest(R12, R12) })
	expect("blsi edx,DWORD PTR [r15+0x8]", func() { a.KeepLowest(RDX, At(R15, 8)) })
	expect("andn ecx,eax,r9d", func() { a.AndNot(RCX, RAX, R9) })
	expect("lea rax,[r13*4+0x0]", func() { a.Lea(8, RAX, Scaled(R13, 4)) })
	expect("cmp WORD PTR [r15],0xffff", func() { a.DoInt(Cmp, 2, At(R15, 0), -1) })
	expect("tzcnt r13d,r12d", func() { a.TrailingZeros(R13, R12) })
	expect("vpaddd ymm8,ymm15,ymm7", func() { a.V3(Vpaddd, 8, 15, Vec(7)) })
	expect("vpaddd ymm0,ymm1,ymm9", func() { a.V3(Vpaddd, 0, 1, Vec(9)) })
	expect("vfmadd231pd ymm2,ymm3,YMMWORD PTR [r14+0x20]", func() { a.V3(Vfmadd231pd, 2, 3, At(R14, 32)) })
	expect("vblendvps ymm1,ymm2,ymm3,ymm14", func() { a.Blend(1, 2, Vec(3), 14) })
	expect("vpsrlq ymm10,ymm11,0x20", func() { a.ShiftLanes(Shr, 8, 10, 11, 32) })
	expect("vmovq xmm13,r10", func() { a.V2(Vmovq, Vec(13), R10) })
	a.AVX512 = true
	expect("vpaddd zmm31,zmm16,zmm24", func() { a.V3(Vpaddd, 31, 16, Vec(24)) })
	expect("vpaddq zmm8,zmm23,zmm15", func() { a.V3(Vpaddq, 8, 23, Vec(15)) })
	expect("vfmadd231ps zmm17,zmm3,ZMMWORD PTR [r14+0x40]", func() { a.V3(Vfmadd231ps, 17, 3, At(R14, 64)) })
	expect("vmovups zmm2,ZMMWORD PTR [r13+0x0]", func() { a.V2(Vmovups, Vec(2), At(R13, 0)) })
	expect("vmovupd ZMMWORD PTR [r15+r13*1+0x8]{k1},zmm20", func() { a.V2(VmovupdStore.Masked(), Vec(20), At(R15, 8).By(R13, 1)) })
	expect("vpsrlq zmm26,zmm18,0x20", func() { a.ShiftLanes(Shr, 8, 26, 18, 32) })
	expect("vmovq xmm29,r10", func() { a.V2(Vmovq, Vec(29), R10) })
	expect("vextracti32x8 ymm21,zmm30,0x1", func() { a.HighHalf(21, 30) })
	expect("kshiftrd k1,k1,0x10", func() { a.V2Int(Kshiftrd, Mask, Mask, 16) })
	expect("vpermilps zmm19,ZMMWORD PTR [r15+0x40],0x55", func() { a.V2Int(Vpermilps, 19, At(R15, 64), 0x55) })
	expect("vbroadcastf32x4 zmm4,XMMWORD PTR [r14+0x10]", func() { a.V2(Vbroadcastf128, Vec(4), At(R14, 16)) })
	size := a.Offset(a.Here())

	path := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, a.Finish()[:size], 0o600); err != nil {
		t.Fatal(err)
	}
	listing, err := exec.Command(testenv.Tool(t, "objdump"), "-D", "-b", "binary", "-m", "i386:x86-64", "-M", "intel", "--no-show-raw-insn", path).Output()
	if err != nil {
		testenv.Missing(t, "objdump cannot read raw x86-64")
	}
	lines := regexp.MustCompile(`(?m)^ +[0-9a-f]+:\t(.*)$`).FindAllStringSubmatch(string(listing), -1)
	if len(lines) != len(want) {
		t.Fatalf("%d instructions read back as %d:\n%s", len(want), len(lines), listing)
	}
	for i, line := range lines {
		if got := strings.Join(strings.Fields(line[1]), " "); got != want[i] {
			t.Errorf("got %q, want %q", got, want[i])
		}
	}
}
