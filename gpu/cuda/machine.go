package cuda

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/vyre-runtime/vyre/gpu"
)

// machine looks for GPUs in the file system and the environment, without loading a driver.
type machine struct {
	root      string // the top of the file system
	lookupEnv func(string) (string, bool)
}

func thisMachine() machine { return machine{root: "/", lookupEnv: os.LookupEnv} }

// signs is the evidence that a machine has a GPU.
type signs struct {
	// hidden means that CUDA_VISIBLE_DEVICES asks for no GPU at all.
	hidden bool
	// hardware is a file that exists only when a GPU does.
	hardware string
	// library is a driver that someone put on the library path. It may or may
	// not have a GPU behind it.
	library string
}

func (s signs) none() bool { return s.hardware == "" && s.library == "" }

// hardwareFiles are glob patterns for a GPU's device nodes, relative to machine.root.
var hardwareFiles = []string{
	"dev/nvidia[0-9]*",
	"dev/nvgpu", // Jetson
	"dev/nvhost-gpu",
}

const driverLibrary = "libcuda.so.1"

func (m machine) signs() signs {
	if visible, set := m.lookupEnv(visibleVariable); set && hidesAll(visible) {
		return signs{hidden: true}
	}
	return signs{hardware: m.hardware(), library: m.library()}
}

func (m machine) hardware() string {
	for _, pattern := range hardwareFiles {
		if found, _ := filepath.Glob(filepath.Join(m.root, pattern)); len(found) > 0 {
			return found[0]
		}
	}
	// The kernel module lists its GPUs in /proc even before their first use creates the device nodes.
	// That list does not count in a container: it shows the host's GPUs there too, and a
	// container that is given a GPU has its device node.
	listed, _ := filepath.Glob(filepath.Join(m.root, "proc/driver/nvidia/gpus/*"))
	if len(listed) > 0 && !m.isContainer() && m.hasDriver() {
		return listed[0]
	}
	// WSL 2 has /dev/dxg for any maker's GPU, and this library for NVIDIA's.
	wsl := filepath.Join(m.root, "usr/lib/wsl/lib", driverLibrary)
	if exists(wsl) && exists(filepath.Join(m.root, "dev/dxg")) {
		return wsl
	}
	if windows, _ := m.lookupEnv("SystemRoot"); windows != "" {
		if driver := filepath.Join(windows, "System32", "nvcuda.dll"); exists(driver) {
			return driver
		}
	}
	return ""
}

// isContainer reports whether this is a Docker, Podman or Kubernetes container.
func (m machine) isContainer() bool {
	_, inPod := m.lookupEnv("KUBERNETES_SERVICE_HOST")
	return inPod || exists(filepath.Join(m.root, ".dockerenv")) || exists(filepath.Join(m.root, "run/.containerenv"))
}

// libraryFolders are glob patterns for the system's library folders, relative to machine.root. The last is
// NixOS's.
var libraryFolders = []string{"usr/lib", "usr/lib64", "usr/lib/*-linux-gnu", "run/opengl-driver/lib"}

// hasDriver reports whether the driver's library is installed. A container usually has the library only if
// it has been given a GPU.
func (m machine) hasDriver() bool {
	for _, folder := range libraryFolders {
		if found, _ := filepath.Glob(filepath.Join(m.root, folder, driverLibrary)); len(found) > 0 {
			return true
		}
	}
	cache, _ := os.ReadFile(filepath.Join(m.root, "etc/ld.so.cache"))
	return bytes.Contains(cache, []byte(driverLibrary)) || m.library() != ""
}

func (m machine) library() string {
	folders, _ := m.lookupEnv("LD_LIBRARY_PATH")
	for _, folder := range filepath.SplitList(folders) {
		// The toolkit's stub library does not count as a driver, even behind a symbolic link.
		path := filepath.Join(folder, driverLibrary)
		if target, err := filepath.EvalSymlinks(path); err == nil && filepath.Base(filepath.Dir(target)) != "stubs" {
			return path
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// explain adds to a failed discovery's error the reason why a GPU was expected.
func (s signs) explain(err error) error {
	failure, ok := errors.AsType[*gpu.Error](err)
	if !ok || s.none() {
		return err
	}
	explained := *failure
	if explained.Detail != "" {
		explained.Detail += "; "
	}
	if s.hardware != "" {
		explained.Detail += "this machine has an NVIDIA GPU (" + s.hardware + ")"
	} else {
		explained.Detail += "this machine has an NVIDIA GPU driver (" + s.library + ")"
	}
	return &explained
}
