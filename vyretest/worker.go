package vyretest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/vyre-runtime/vyre/gpu/worker"
)

// workerName tells our use of a test's binary from any that its TestMain makes.
const workerName = "vyretest-worker"

// In init, so that a test needs no TestMain for it.
func init() {
	if !worker.Requested() || filepath.Base(os.Args[0]) != workerName {
		return
	}
	if err := worker.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func ownWorker(t testing.TB) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("vyretest: worker processes need Linux, and this is", runtime.GOOS)
	}
	link := filepath.Join(t.TempDir(), workerName)
	self, err := os.Executable()
	if err == nil {
		err = os.Symlink(self, link)
	}
	if err != nil {
		t.Fatal("vyretest: this test's binary cannot be made a worker:", err)
	}
	return link
}
