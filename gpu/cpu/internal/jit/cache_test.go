package jit

import (
	"testing"
	"time"

	"github.com/vyre-runtime/vyre/gpu/cpu/internal/isa"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/machine"
	"github.com/vyre-runtime/vyre/gpu/cpu/internal/passtest"
)

// launcher asks a cache for code, and tells it how long launches took. Nothing runs.
type launcher struct {
	*testing.T
	cache  *Cache
	blocks int
}

func newLauncher(t *testing.T, blocks int) launcher {
	if !Supported() {
		t.Skip("this processor has no JIT")
	}
	return launcher{t, NewCache(passtest.Decode(t, "st.global.u32 [%a], %n;"), Target{}), blocks}
}

func (l launcher) launch(n uint32, lasts time.Duration) machine.Kernel {
	l.Helper()
	launch := &machine.Launch{Grid: machine.Dim{l.blocks, 1, 1}, Block: machine.Dim{128, 1, 1}, Params: littleEndian.AppendUint32(make([]byte, 16), n),
		Pointers: []machine.Pointer{{At: 0}, {At: 8}}, Memory: make(machine.Memory, isa.FirstBufferSlot+2)}
	k, err := l.cache.Kernel(launch, func() error { return nil })
	if err != nil {
		l.Fatal(err)
	}
	l.cache.Ran(launch, lasts)
	return k
}

func TestALargeFirstLaunchIsCompiledOnlyOnce(t *testing.T) {
	l := newLauncher(t, 1024)
	if l.launch(5, time.Hour) != l.launch(5, time.Hour) || l.cache.Len() != 1 {
		t.Errorf("there are %d forms", l.cache.Len())
	}
	if l.launch(5, 0) == l.launch(6, 0) {
		t.Error("code for one size served another")
	}
}

func TestShortLaunchesShareGeneralCode(t *testing.T) {
	l := newLauncher(t, 1)
	for n := range uint32(1000) {
		l.launch(n%2, time.Microsecond)
	}
	if l.cache.Len() != 1 {
		t.Errorf("there are %d forms", l.cache.Len())
	}
}

func TestHotSizesGetTheirOwnCode(t *testing.T) {
	l := newLauncher(t, 1)
	general := l.launch(5, time.Hour)
	if hot := l.launch(5, 0); hot == general || l.launch(6, 0) != general || l.launch(5, 0) != hot {
		t.Error("the size that ran long should have code of its own, and the other not")
	}
}

func TestASizeThatKeepsChangingIsLeftOut(t *testing.T) {
	l := newLauncher(t, 1)
	for n := range uint32(100) {
		l.launch(n, time.Hour)
	}
	if l.cache.Len() != 2 || l.launch(200, 0) != l.launch(300, 0) {
		t.Errorf("there are %d forms, want the general one and one for the sizes that stay", l.cache.Len())
	}
}
