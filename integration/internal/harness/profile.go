package harness

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
)

// EditedCPU opens CPU devices that report an edited profile.
type EditedCPU struct {
	gpu.Opener
	edit func(*devices.Profile)
	// PTXEdits changes the PTX on its way to the device.
	PTXEdits *strings.Replacer
	Loads    atomic.Int32
}

type editedDevice struct {
	gpu.Device
	*EditedCPU
}

// NewEditedCPU returns an opener whose devices pass their profile through edit.
func NewEditedCPU(edit func(*devices.Profile)) *EditedCPU {
	return &EditedCPU{Opener: cpu.New(cpu.Options{}), edit: edit, PTXEdits: strings.NewReplacer()}
}

// Open implements [gpu.Opener].
func (d *EditedCPU) Open(ctx context.Context) (gpu.Device, error) {
	device, err := d.Opener.Open(ctx)
	return editedDevice{device, d}, err
}

func (d editedDevice) Profile() devices.Profile {
	p := d.Device.Profile()
	d.edit(&p)
	return p
}

func (d editedDevice) Load(ctx context.Context, m gpu.Module) (gpu.Pipeline, error) {
	d.Loads.Add(1)
	m.PTX = d.PTXEdits.Replace(m.PTX)
	return d.Device.Load(ctx, m)
}
