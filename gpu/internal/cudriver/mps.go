package cudriver

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
)

// refuseMPS returns an error if this process is a client of NVIDIA's Multi-Process Service.
//
// Recovery kills a worker whose kernel hangs. NVIDIA documents that killing an MPS client
// with work in flight can hang or corrupt the server's other clients, and that one
// client's fatal fault is reported to them all.
func refuseMPS(card cuapi.Device) error {
	enabled, err := driver.DeviceAttribute(card, cuapi.MPSEnabled)
	switch {
	case isUnknownToDriver(err):
		if !hasMPSControlPipe() {
			return nil
		}
	case err != nil:
		return driverError("cuDeviceGetAttribute", err)
	case enabled == 0:
		return nil
	}
	return &gpu.Error{
		Message: "the GPU is shared through MPS, under which killing a hung worker can corrupt the results of other processes",
		Fix: "bypass MPS by setting CUDA_MPS_PIPE_DIRECTORY to an empty folder, which needs a GPU in the default compute mode; " +
			"or stop the MPS daemon, or share the GPU through MIG",
	}
}

// hasMPSControlPipe reports whether the pipe that clients use to join MPS exists. This is the fallback for
// drivers that are too old to report MPS as an attribute.
func hasMPSControlPipe() bool {
	folder := cmp.Or(os.Getenv("CUDA_MPS_PIPE_DIRECTORY"), "/tmp/nvidia-mps")
	_, err := os.Stat(filepath.Join(folder, "control"))
	return err == nil
}
