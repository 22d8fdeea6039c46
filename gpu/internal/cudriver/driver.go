package cudriver

import (
	"errors"
	"os"
	"sync"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
	"github.com/vyre-runtime/vyre/gpu/internal/remote"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// driver is the process's one copy of the CUDA driver. It is set by startDriver.
var driver cuapi.Driver

// startDriver opens and initializes the driver, once for the process.
var startDriver = sync.OnceValue(func() (err error) {
	if cuapi.Open == nil {
		return &gpu.Error{Message: "the worker was built without CUDA", Detail: os.Args[0], Fix: remote.WorkerFix, Err: remotedevice.ErrNotBuilt}
	}
	driver, err = cuapi.Open()
	if err != nil {
		return &gpu.Error{
			Message: "the NVIDIA driver, " + cuapi.Library + ", cannot be loaded",
			Detail:  err.Error(),
			Fix:     cucode.DriverFix,
			Err:     remotedevice.ErrUnavailable,
		}
	}
	return driverError("cuInit", driver.Init())
})

// codeOf returns the code of a driver call's result, which is 0 for success.
func codeOf(result error) cucode.Code {
	code, _ := errors.AsType[cucode.Code](result)
	return code
}

// driverError turns the result of a driver call into the device's error, or nil.
func driverError(call string, result error) error {
	if result == nil {
		return nil
	}
	code := codeOf(result)
	return code.Failure(call, driver.Describe(code))
}

// isUnknownToDriver reports whether a result means that the driver is too old to answer a query.
func isUnknownToDriver(result error) bool {
	code := codeOf(result)
	return code == cucode.NeedsNewerDriver || code == cucode.InvalidValue || code == cucode.NotSupported
}
