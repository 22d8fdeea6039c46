package cudriver

import (
	"fmt"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// checkGeometry refuses what would otherwise wrap around in the driver's 32-bit
// arguments, or come back as a bare CUDA_ERROR_INVALID_VALUE.
func checkGeometry(l *gpu.Launch, profile *devices.Profile) error {
	limits := &profile.Limits
	for axis := range l.Grid {
		if l.Grid[axis] < 1 || l.Grid[axis] > limits.Grid[axis] {
			return diag.New(fmt.Sprintf("the grid %v is outside the GPU's range, 1 to %v", l.Grid, limits.Grid), "change the grid")
		}
		if l.Block[axis] < 1 || l.Block[axis] > limits.Block[axis] {
			return diag.New(fmt.Sprintf("the block %v is outside the GPU's range, 1 to %v", l.Block, limits.Block), "change the block")
		}
	}
	if threads := l.Block[0] * l.Block[1] * l.Block[2]; threads > limits.ThreadsPerBlock {
		return diag.New(fmt.Sprintf("the block has %d threads and the GPU allows %d", threads, limits.ThreadsPerBlock), "use a smaller block")
	}
	if l.SharedBytes < 0 || l.SharedBytes > limits.SharedBytesPerBlock {
		return tooMuchShared(l.SharedBytes, limits.SharedBytesPerBlock)
	}
	if l.Cooperative && !profile.Capabilities.Has(devices.GridSync) {
		return diag.New("the GPU has no cooperative launch", "split the kernel at its grid-wide barriers, or use another device")
	}
	return nil
}

func checkOccupancy(l *gpu.Launch, blocksPerUnit, units int) error {
	blocks := float64(l.Grid[0]) * float64(l.Grid[1]) * float64(l.Grid[2])
	if blocks <= float64(blocksPerUnit*units) {
		return nil
	}
	return &diag.Error{
		Message: fmt.Sprintf("a cooperative launch keeps all its %.0f blocks resident, and the driver has room for %d of this kernel: %d on each of %d compute units",
			blocks, blocksPerUnit*units, blocksPerUnit, units),
		Fix: "use a smaller grid and loop over the data within the kernel, or use less shared memory",
		Err: gpu.ErrNotResident,
	}
}

func tooMuchShared(dynamic, limit int) error {
	return diag.New(fmt.Sprintf("the launch asks for %d bytes of dynamic shared memory, and the GPU allows a block %d, the kernel's static part included", dynamic, limit),
		"ask for less shared memory")
}

// checkLaunch checks that the GPU can run a launch, and returns its kernel. It raises the kernel's limit on
// shared memory if the launch needs that.
func (d *device) checkLaunch(l *gpu.Launch) (*kernel, error) {
	k := d.kernels[l.Pipeline]
	if k == nil {
		return nil, unknownHandle("pipeline", uint64(l.Pipeline))
	}
	if err := checkGeometry(l, &d.profile); err != nil {
		return nil, err
	}
	if err := d.allowShared(k, l.SharedBytes); err != nil {
		return nil, err
	}
	return k, d.checkResident(k, l)
}

// allowShared raises a kernel's limit on dynamic shared memory above the driver's default of 48 KiB.
func (d *device) allowShared(k *kernel, bytes int) error {
	if bytes <= k.sharedAllowed {
		return nil
	}
	switch err := driver.SetFunctionAttribute(k.function, cuapi.MaxDynamicShared, bytes); codeOf(err) {
	case 0, cucode.NeedsNewerDriver: // If the driver lacks this call, the launch itself will be checked.
		k.sharedAllowed = bytes
		return nil
	case cucode.InvalidValue:
		return tooMuchShared(bytes, d.profile.Limits.SharedBytesPerBlock)
	default:
		return driverError("cuFuncSetAttribute", err)
	}
}

// checkResident refuses a cooperative launch whose blocks do not all fit on the GPU at once. It asks
// the driver, which knows how many registers and how much shared memory the kernel takes.
func (d *device) checkResident(k *kernel, l *gpu.Launch) error {
	if !l.Cooperative {
		return nil
	}
	perUnit, err := driver.BlocksPerUnit(k.function, l.Block[0]*l.Block[1]*l.Block[2], l.SharedBytes)
	switch {
	case codeOf(err) == cucode.NeedsNewerDriver: // If the driver lacks this call, the launch itself will be checked.
		return nil
	case err != nil:
		return driverError("cuOccupancyMaxActiveBlocksPerMultiprocessor", err)
	}
	return checkOccupancy(l, perUnit, d.profile.ComputeUnits)
}
