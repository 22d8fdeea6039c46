package nvrtc

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
)

var (
	archName  = regexp.MustCompile(`^(?:sm|compute)_([0-9]{2,3})([af]?)$`)
	macroName = regexp.MustCompile(`^[A-Za-z_]\w*(\([\w ,.]*\))?$`)
	// reservedFlag matches the options that a caller may not pass. They read or write files that the
	// store's key does not cover, or make NVRTC produce something other than PTX for the device.
	reservedFlag = regexp.MustCompile(`^\s*--?(I|include|pre-include|arch|gpu-architecture|dlto|dlink-time-opt|optix-ir|(create-|use-)?pch|time|f?device-time-trace)`)
)

// check refuses options that are invalid whichever version of NVRTC is installed.
func (in *Input) check() error {
	if in.Arch != "" && !archName.MatchString(in.Arch) {
		return diag.New(fmt.Sprintf("%.40q is not an architecture", in.Arch), `name one as in "sm_90"`)
	}
	for name, value := range in.Defines {
		if !macroName.MatchString(name) || strings.ContainsAny(value, "\x00\r\n") {
			return diag.New(fmt.Sprintf("%.60q cannot be defined as %.60q", name, value), "give a C identifier, and a value on one line")
		}
	}
	for _, name := range append([]string{in.Entry}, in.Instances...) {
		if strings.ContainsAny(name, "\x00\r\n") {
			return diag.New(fmt.Sprintf("%.80q is not the name of a kernel", name), `write it on one line, as in "reduce<float>"`)
		}
	}
	for _, flag := range in.Flags {
		if reservedFlag.MatchString(flag) || strings.Contains(flag, "\x00") {
			return diag.New(fmt.Sprintf("NVRTC's option %.60q cannot be passed on", flag),
				"leave it out; vyre.Headers and vyre.Arch, or a job's include and arch, give headers and the architecture")
		}
	}
	if in.Timeout < 0 {
		return diag.New("the time limit of the compile is negative", "give a positive one, or 0 for the default")
	}
	if len(in.Source) > MaxSourceBytes {
		return diag.At(in.File, 0, fmt.Sprintf("the source is over %d MiB", MaxSourceBytes>>20), "split it")
	}
	return nil
}

// flags returns NVRTC's options. The worker adds the folders of the toolkit's headers.
func (in *Input) flags(installed *Installation) ([]string, error) {
	arch, err := in.arch(installed)
	if err != nil {
		return nil, err
	}
	flags := []string{
		"--gpu-architecture=compute_" + arch,
		// Without this, NVRTC refuses every function that is not marked __device__, even a constexpr one.
		"--device-as-default-execution-space",
	}
	if installed.Major > 12 || (installed.Major == 12 && installed.Minor >= 9) {
		flags = append(flags, "--no-cache") // From 12.9 NVRTC has a cache, which starts the GPU driver.
	}
	if in.FastMath {
		flags = append(flags, "--use_fast_math")
	}
	for _, name := range slices.Sorted(maps.Keys(in.Defines)) {
		flags = append(flags, "-D"+name+"="+in.Defines[name])
	}
	return append(flags, in.Flags...), nil
}

// arch returns the named architecture, or else NVRTC's newest that is no newer than the devices.
func (in *Input) arch(installed *Installation) (string, error) {
	if parts := archName.FindStringSubmatch(in.Arch); parts != nil {
		generation, _ := strconv.Atoi(parts[1]) // It is two or three digits.
		if !slices.Contains(installed.Generations, generation) {
			return "", diag.New(fmt.Sprintf("NVRTC %s does not compile for %s", installed.Version(), in.Arch),
				fmt.Sprintf("name sm_N with N one of %v, or install another release of NVRTC", installed.Generations))
		}
		return parts[1] + parts[2], nil
	}
	for _, generation := range slices.Backward(installed.Generations) {
		if generation <= in.Generation {
			return strconv.Itoa(generation), nil
		}
	}
	return "", diag.New(fmt.Sprintf("NVRTC %s does not compile for a device as old as sm_%d", installed.Version(), in.Generation), "install an older release of NVRTC")
}
