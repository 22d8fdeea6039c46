package cudriver

import (
	"fmt"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
)

// uuidOf returns a GPU's UUID as nvidia-smi writes it, or "" if the driver has none.
func uuidOf(card cuapi.Device) (string, error) {
	uuid, err := driver.DeviceUUID(card)
	switch {
	case isUnknownToDriver(err):
		return "", nil
	case err != nil:
		return "", driverError("cuDeviceGetUuid", err)
	}
	kind := "GPU"
	if whole, err := driver.CardUUID(card); err == nil && whole != uuid {
		kind = "MIG" // A MIG instance's UUID differs from the physical card's.
	}
	return fmt.Sprintf("%s-%x-%x-%x-%x-%x", kind, uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10], uuid[10:]), nil
}

func readProfile(card cuapi.Device, driverVersion int) (p devices.Profile, err error) {
	if p.Model, err = driver.DeviceName(card); err != nil {
		return p, driverError("cuDeviceGetName", err)
	}
	if p.MemoryBytes, err = driver.TotalMemory(card); err != nil {
		return p, driverError("cuDeviceTotalMem", err)
	}
	if p.UUID, err = uuidOf(card); err != nil {
		return p, err
	}

	var major, minor, optIn, cooperative int
	limits := &p.Limits
	for _, a := range []struct {
		into      *int
		attribute cuapi.DeviceAttribute
		optional  bool
	}{
		{&major, cuapi.CapabilityMajor, false},
		{&minor, cuapi.CapabilityMinor, false},
		{&p.ComputeUnits, cuapi.Multiprocessors, false},
		{&p.WarpSize, cuapi.WarpSize, false},
		{&limits.ThreadsPerBlock, cuapi.MaxThreadsPerBlock, false},
		{&limits.Block[0], cuapi.MaxBlockX, false},
		{&limits.Block[1], cuapi.MaxBlockY, false},
		{&limits.Block[2], cuapi.MaxBlockZ, false},
		{&limits.Grid[0], cuapi.MaxGridX, false},
		{&limits.Grid[1], cuapi.MaxGridY, false},
		{&limits.Grid[2], cuapi.MaxGridZ, false},
		{&limits.SharedBytesPerBlock, cuapi.SharedPerBlock, false},
		{&limits.ThreadsPerUnit, cuapi.MaxThreadsPerUnit, true},
		{&limits.BlocksPerUnit, cuapi.MaxBlocksPerUnit, true},
		{&optIn, cuapi.SharedPerBlockOptIn, true},
		{&cooperative, cuapi.CooperativeLaunch, true},
	} {
		switch value, err := driver.DeviceAttribute(card, a.attribute); {
		case err == nil:
			*a.into = value
		case !a.optional || !isUnknownToDriver(err):
			return p, driverError(fmt.Sprintf("cuDeviceGetAttribute(%d)", a.attribute), err)
		}
	}
	limits.SharedBytesPerBlock = max(limits.SharedBytesPerBlock, optIn)
	p.Generation = major*10 + minor
	p.PTXVersion = newestPTX[driverVersion]

	p.Capabilities = devices.Traps | devices.WarpOps | devices.IndirectDispatch | devices.DynamicShared
	if p.Generation >= 53 {
		p.Capabilities |= devices.Float16
	}
	if p.Generation >= 75 {
		p.Capabilities |= devices.MatrixOps | devices.DotProduct | devices.WarpMatch
	}
	if p.Generation >= 80 {
		p.Capabilities |= devices.BFloat16 | devices.WideMatrixOps
	}
	if cooperative != 0 {
		p.Capabilities |= devices.GridSync
	}
	return p, nil
}
