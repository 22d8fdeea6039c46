package machine

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
)

const buffer = isa.FirstBufferSlot << isa.SlotShift

// printOnce calls printf with one 8-byte value, and the text "héllo" at buffer+8.
func printOnce(l *Launch, format string, value uint64) *Fault {
	data := append(binary.LittleEndian.AppendUint64(make([]byte, 0, 256), value), "héllo\x00"+format+"\x00"...)
	memory := make(Memory, isa.FirstBufferSlot+1)
	memory[isa.FirstBufferSlot] = NewRegion(data, buffer)
	l.Pointers = []Pointer{{}}
	_, fault := Serve(l, memory, &isa.Instr{Op: isa.Print}, 0, [3]uint64{buffer + 15, buffer})
	return fault
}

// The expected texts are those of C's printf.
func TestPrintf(t *testing.T) {
	bits := math.Float64bits
	for _, c := range []struct {
		format string
		value  uint64
		want   string
	}{
		{"%d", 1<<32 - 5, "-5"}, {"%u", 1<<32 - 5, "4294967291"}, {"%lld", 1 << 63, "-9223372036854775808"},
		{"%hd", 0x1ffff, "-1"}, {"% 06d", 42, " 00042"}, {"%06.3d|", 42, "   042|"}, {"%.0d|", 0, "|"},
		{"%#X", 255, "0XFF"}, {"%#x", 0, "0"}, {"%*d|", 7<<32 | (1<<32 - 3), "7  |"},
		{"%g", bits(1e-5), "1e-05"}, {"%g", bits(1234567), "1.23457e+06"}, {"%g", bits(100000), "100000"}, {"%G", bits(math.Inf(-1)), "-INF"},
		{"%06f", bits(math.NaN()), "   nan"}, {"%+.1f", bits(0.25), "+0.2"}, {"%a", bits(1.5), "0x1.8p+0"},
		{"%7s|", buffer + 8, " héllo|"}, {"%s", 0, "(null)"}, {"100%% %y", 0, "100% %y"},
	} {
		var l Launch
		if fault := printOnce(&l, c.format, c.value); fault != nil || string(l.Console.Text()) != c.want {
			t.Errorf("%q printed %q, want %q; fault: %v", c.format, l.Console.Text(), c.want, fault)
		}
	}
}

func TestPrintfIsCheckedAndBounded(t *testing.T) {
	var l Launch
	if fault := printOnce(&l, "%s", buffer+1<<20); fault == nil || len(l.Console.Text()) > 0 {
		t.Errorf("a wild string printed %q", l.Console.Text())
	}
	for range 300 {
		printOnce(&l, "%999999999d", 1)
	}
	if text := string(l.Console.Text()); len(text) > consoleBytes+100 || strings.Count(text, "dropped") != 1 {
		t.Errorf("%d bytes, ending %q", len(text), text[len(text)-80:])
	}
}
