package kernels

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

func TestPtxasAcceptsEveryKernel(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs another program, which the race detector does not see")
	}
	ptxas, path := testenv.Ptxas(t), filepath.Join(t.TempDir(), "k.ptx")
	entries := []string{"Start", "Collect", "CollectBits", "Sparse", "WarpSparse", "HybridPush", "HybridPull", "Dense", "BlockDense", "Fused", "Flatten"}
	for i, source := range []Source{Search, Paths, Components} {
		for j, entry := range entries {
			program, err := engine.FromGoFS("entries.go", source, "entries.go", entry)
			if err != nil {
				t.Fatal(err)
			}
			target := engine.TargetFor(devices.Profile{Generation: []int{75, 90, 120}[(i+j)%3]})
			ptx, err := engine.Lower(program, target)
			if err == nil {
				err = os.WriteFile(path, []byte(ptx), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			if out, err := exec.Command(ptxas, "-arch="+target.String(), "-o", path+".cubin", path).CombinedOutput(); err != nil {
				t.Errorf("%s of %s: %v\n%s", entry, source, err, out)
			}
		}
	}
}
