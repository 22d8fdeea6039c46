//go:build linux && (amd64 || arm64)

package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebitengine/purego"
	"github.com/zeebo/blake3"
)

const homeVariable = "CUDA_HOME"

// libraryNames are tried in this order.
var libraryNames = []string{"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}

// belowHome returns the folders that match patterns below CUDA_HOME.
func belowHome(patterns ...string) (folders []string) {
	home := os.Getenv(homeVariable)
	if home == "" {
		return nil
	}
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(home), pattern) // The patterns are well formed.
		for _, match := range matches {
			folders = append(folders, filepath.Join(home, match))
		}
	}
	return folders
}

// load opens the first NVRTC that the dynamic loader finds, or else the one under CUDA_HOME.
// It also returns the library's path.
func load() (*library, string, error) {
	candidates := slices.Clone(libraryNames)
	for _, folder := range belowHome("lib64", "lib", "targets/*/lib", "lib/*-linux-gnu") {
		for _, name := range libraryNames {
			candidates = append(candidates, filepath.Join(folder, name))
		}
	}
	var broken error
	for _, candidate := range candidates {
		l, file, err := open(candidate)
		if err == nil {
			return l, file, nil
		}
		// dlopen reports its errors only as text.
		isMissing := strings.HasPrefix(err.Error(), candidate+": cannot open shared object file: No such file")
		if broken == nil && !isMissing {
			broken = err
		}
	}
	switch home := os.Getenv(homeVariable); {
	case broken != nil:
		return nil, "", broken
	case home == "":
		return nil, "", errors.New("the loader finds no libnvrtc.so of CUDA 12 or 13, and " + homeVariable + " is not set")
	default:
		return nil, "", fmt.Errorf("the loader finds no libnvrtc.so of CUDA 12 or 13, and there is none under %s (%s)", homeVariable, home)
	}
}

func open(name string) (*library, string, error) {
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, "", err
	}
	l, err := bind(handle)
	if err != nil {
		return nil, "", err
	}
	address, _ := purego.Dlsym(handle, "nvrtcVersion") // bind has found it.
	file, err := fileAt(address)
	return l, file, err
}

// fileAt returns the file that is mapped at an address.
func fileAt(address uintptr) (string, error) {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		_, err := fmt.Sscanf(line, "%x-%x", &start, &end)
		if at := strings.IndexByte(line, '/'); err == nil && at >= 0 && start <= address && address < end {
			return strings.TrimSuffix(line[at:], "\n"), nil
		}
	}
	return "", errors.New("its file is not among those of /proc/self/maps")
}

// loadBuiltins opens the libnvrtc-builtins beside NVRTC. NVRTC itself asks the loader for it by name,
// which fails if the loader does not search that folder. If the library is missing, NVRTC reports that.
func loadBuiltins(library, version string) {
	_, _ = purego.Dlopen(filepath.Join(filepath.Dir(library), "libnvrtc-builtins.so."+version), purego.RTLD_NOW|purego.RTLD_LOCAL)
}

// headerFolders returns the folders that hold a toolkit's headers. Those beside the library come first,
// since they belong to the same release. Each of CUDA 12's Python packages has its own folder.
func headerFolders(library string) (folders []string) {
	var candidates []string
	for _, relative := range []string{"../include", "../../cuda_runtime/include", "../../cuda_cccl/include", "../../cuda_nvcc/include"} {
		candidates = append(candidates, filepath.Join(filepath.Dir(library), relative))
	}
	for _, candidate := range append(candidates, belowHome("include", "targets/*/include")...) {
		// From CUDA 13, CUB, Thrust and libcu++ are one folder down.
		for _, folder := range []string{candidate, filepath.Join(candidate, "cccl")} {
			folder, err := filepath.EvalSymlinks(folder)
			if err == nil && hasCUDAHeaders(folder) && !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

func hasCUDAHeaders(folder string) bool {
	return slices.ContainsFunc([]string{"cuda_fp16.h", "cuda/std", "crt/mma.h"}, func(name string) bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return err == nil
	})
}

// stamp hashes the name, size and time of every file at or below the paths.
func stamp(paths []string) string {
	hash := blake3.New()
	for _, root := range paths {
		// Errors are ignored, since a file that cannot be listed cannot be included either.
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				fmt.Fprintf(hash, "%q %d %d\n", path, info.Size(), info.ModTime().UnixNano())
			}
			return nil
		})
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
