package engine

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine/internal/lower"
	"github.com/vyre-runtime/vyre/engine/ptxstore"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Target is what PTX is written for: an architecture, and the device's tuning parameters that affect the code.
// Targets can be compared with ==. The zero Target is sm_75, which every supported device runs.
type Target struct {
	index int // into targets
	// unroll and packBits are 0 for their defaults.
	unroll, packBits int
	// distributed means that the device carries out collectives itself.
	distributed bool
}

// The defaults for a device that has no signature, and the largest useful values.
const (
	defaultUnroll = 4
	maxUnroll     = 32
	maxPackBits   = 128
	// The CPU's JIT merges neighbouring accesses by itself, and does better without vector types.
	cpuPackBits = 32
)

func (t Target) options() lower.Target {
	options := targets[t.index]
	options.Unroll = cmp.Or(t.unroll, defaultUnroll)
	options.PackBits = cmp.Or(t.packBits, maxPackBits)
	options.OneRank = !t.distributed
	return options
}

// targets pairs each architecture with the first PTX version that has it. That
// version is the one we declare, so that the oldest drivers load our PTX.
var targets = []lower.Target{
	{Generation: 75, Version: 603},
	{Generation: 80, Version: 700},
	{Generation: 86, Version: 701},
	{Generation: 87, Version: 704},
	{Generation: 88, Version: 900},
	{Generation: 89, Version: 708},
	{Generation: 90, Version: 708},
	{Generation: 100, Version: 806},
	{Generation: 103, Version: 808},
	{Generation: 110, Version: 900},
	{Generation: 120, Version: 807},
	{Generation: 121, Version: 808},
}

// String returns the target's name, such as "sm_90".
func (t Target) String() string { return "sm_" + strconv.Itoa(targets[t.index].Generation) }

// Generation returns the architecture's number, such as 90.
func (t Target) Generation() int { return targets[t.index].Generation }

// PTXVersion returns the version that [Lower] declares, as major*100 + minor. A kernel that
// multiplies matrices declares at least 6.5.
func (t Target) PTXVersion() int { return targets[t.index].Version }

// ParseTarget returns the target of a name such as "sm_90".
func ParseTarget(name string) (Target, error) {
	names := make([]string, len(targets))
	for i := range targets {
		names[i] = (Target{index: i}).String()
		if names[i] == name {
			return Target{index: i}, nil
		}
	}
	return Target{}, diag.New(fmt.Sprintf("%q is not a known architecture", name), "use one of "+strings.Join(names, ", "))
}

// TargetFor returns the newest architecture that a device and its driver run, with the device's unroll depth
// and pack width. If the device runs none, TargetFor returns the oldest, and a [Validator] refuses the device.
func TargetFor(device devices.Profile) Target {
	target := Target{distributed: device.Capabilities.Has(devices.DistributedCollectives)}
	if depth := device.Tuning.UnrollDepth; depth > 0 && depth != defaultUnroll {
		target.unroll = min(depth, maxUnroll)
	}
	width := device.Tuning.VectorPackBits
	if device.IsCPU {
		width = cmp.Or(width, cpuPackBits)
	}
	if width > 0 && width < maxPackBits {
		target.packBits = width
	}
	for i, t := range targets {
		if t.Generation <= device.Generation && (device.PTXVersion == 0 || t.Version <= device.PTXVersion) {
			target.index = i
		}
	}
	return target
}

// Key returns the name under which the result of [Lower] is stored. It covers
// the program's fingerprint, which includes its block, all of the target, and
// the compiler's version.
func Key(p *Program, t Target) ptxstore.Key {
	if p == nil {
		return ptxstore.Key{}
	}
	o := t.options()
	return blake3.Sum256(fmt.Appendf(nil, "vyre-key compiler=%d program=%s target=%s unroll=%d pack=%d one-rank=%t",
		lower.Version, p.fingerprint, t, o.Unroll, o.PackBits, o.OneRank))
}

// Lower returns the program as PTX for a target. The result is ASCII, and the
// same for every program with one [Key]. External PTX is returned as it is.
func Lower(p *Program, t Target) (text string, err error) {
	if err := p.check(); err != nil {
		return "", err
	}
	if text, ok := p.PTX(); ok {
		return text, nil
	}
	if err := p.checkWellFormed(t.distributed); err != nil {
		return "", err
	}
	if p.needs.Has(devices.WideMatrixOps) && t.Generation() < lower.WideMatrixGeneration {
		return "", diag.At(p.file, 0, fmt.Sprintf("kernel %q needs %v, which %v lacks", p.name, devices.WideMatrixOps, t),
			fmt.Sprintf("compile it for sm_%d or newer", lower.WideMatrixGeneration))
	}
	defer func() {
		if failure := recover(); failure != nil {
			err = diag.At(p.file, 0, fmt.Sprintf("lowering kernel %q failed: %v", p.name, failure), "report this as a bug in vyre, with the kernel")
		}
	}()
	options := t.options()
	if p.specialized {
		options.Block, options.Chained = p.block, true
	}
	if p.fused != nil {
		return p.fused.lower(options), nil
	}
	return lower.PTX(p.kernel, options), nil
}
