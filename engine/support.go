package engine

import (
	"fmt"
	"strings"

	"github.com/vyre-runtime/vyre/devices"
	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// deviceTraits is all that validation may know about a device. It is also the device's part of a cache key, so no
// check can depend on something that the key omits.
type deviceTraits struct {
	generation   int
	ptxVersion   int
	warpSize     int
	capabilities devices.Capabilities
	limits       devices.Limits
	// anyTarget is set for the CPU device, which ignores the .target directive.
	anyTarget bool
}

func traitsOf(p devices.Profile) deviceTraits {
	return deviceTraits{p.Generation, p.PTXVersion, p.WarpSize, p.Capabilities, p.Limits, p.IsCPU}
}

// checkDeviceSupport returns the first reason why a device cannot run p.
func checkDeviceSupport(p *Program, device deviceTraits) error {
	if err := p.checkWellFormed(device.capabilities.Has(devices.DistributedCollectives)); err != nil {
		return err
	}
	for _, check := range []func(*Program, deviceTraits) (problem, fix string){
		checkArchitecture, checkWarp, // the operations
		checkCapabilities, checkBlock, checkShared,
	} {
		if problem, fix := check(p, device); problem != "" {
			return diag.At(p.file, 0, fmt.Sprintf("kernel %q %s", p.name, problem), fix)
		}
	}
	return nil
}

// checkWellFormed does the first two steps of [Validator.Validate], on which lowering relies. The single-rank
// code of a collective is in its Body, so tree.Verify covers that code too.
func (p *Program) checkWellFormed(distributed bool) error {
	if p.fused != nil {
		return p.fused.checkWellFormed(distributed)
	}
	if p.kernel == nil {
		return nil
	}
	for n := range tree.Walk(p.kernel.Body) {
		if n.Op != tree.CollectiveOp || distributed {
			continue
		}
		if c := p.kernel.Collectives[n.Imm]; !c.WorksOnOneRank() {
			return n.At.Error(fmt.Sprintf("the %v of kernel %q has group %d and root %d, and the device lacks %v",
				c.Kind, p.name, c.Group, c.Root, devices.DistributedCollectives), "use group 0 and root 0, which a single rank runs")
		}
	}
	return tree.Verify(p.kernel)
}

// needsOf returns the capabilities that a kernel uses, apart from collectives.
func needsOf(k *tree.Kernel) (needs devices.Capabilities) {
	note := func(uses bool, c devices.Capabilities) {
		if uses {
			needs |= c
		}
	}
	note(len(k.Traps) > 0, devices.Traps)
	note(k.GridBarrierState != nil, devices.GridSync)
	note(k.Indirect != 0, devices.IndirectDispatch)
	note(k.Dynamic != 0, devices.DynamicShared)
	for n := range tree.Walk(k.Body) {
		note(n.Op.IsWarp(), devices.WarpOps)
		note(n.Op == tree.Match, devices.WarpMatch)
		note(n.Op == tree.DotProduct, devices.DotProduct)
		if n.Op == tree.MatrixLoad || n.Op == tree.MatrixMultiply {
			needs |= devices.MatrixOps
			note(n.Tile().Element == tree.BF16, devices.BFloat16|devices.WideMatrixOps)
			note(n.Tile().Element == tree.F32, devices.WideMatrixOps)
		}
		for _, arg := range n.Args {
			note(arg.Op == tree.Lane, devices.WarpOps)
			note(arg.Type == tree.F16, devices.Float16)
			note(arg.Type == tree.BF16, devices.BFloat16)
		}
	}
	return needs
}

func checkArchitecture(p *Program, device deviceTraits) (problem, fix string) {
	version := targets[0].Version
	generation := targets[0].Generation
	target := Target{}.String()
	targetFix := "use a newer GPU, or the CPU device"
	if f := p.external; f != nil {
		generation, target = f.generation, f.target
		targetFix = fmt.Sprintf("compile it with -arch=sm_%d", device.generation)
	}
	// Other compilers declare their own PTX version even if they use nothing from it. So the version of
	// external PTX is not checked here, and the device tries to load it.
	if p.external == nil && device.ptxVersion != 0 && version > device.ptxVersion {
		return fmt.Sprintf("needs PTX version %d.%d, and the device loads at most %d.%d",
			version/100, version%100, device.ptxVersion/100, device.ptxVersion%100), "update the driver"
	}
	runs := generation <= device.generation
	switch {
	case strings.HasSuffix(target, "a"): // for one architecture
		runs = generation == device.generation
	case strings.HasSuffix(target, "f"): // for one family
		runs = runs && generation/10 == device.generation/10
	}
	if !runs && !device.anyTarget {
		return fmt.Sprintf("needs %s, and the device is sm_%d", target, device.generation), targetFix
	}
	return "", ""
}

func checkWarp(p *Program, device deviceTraits) (problem, fix string) {
	if p.needs.Has(devices.WarpOps) && device.warpSize != 0 && device.warpSize != tree.WarpSize {
		return fmt.Sprintf("has operations on warps of %d threads, and the device's warps have %d", tree.WarpSize, device.warpSize),
			"use shared memory and a barrier, or correct warp_size in the device's signature"
	}
	return "", ""
}

func checkCapabilities(p *Program, device deviceTraits) (problem, fix string) {
	if missing := p.needs &^ device.capabilities; missing != 0 {
		return fmt.Sprintf("needs %v, and the device lacks %v", p.needs, missing),
			"run it on a newer GPU or on the CPU device, or rewrite it without the missing features"
	}
	return "", ""
}

func checkBlock(p *Program, device deviceTraits) (problem, fix string) {
	const smaller = "give the kernel a smaller block"
	threads := float64(p.block[0]) * float64(p.block[1]) * float64(p.block[2]) // a float, to avoid overflow
	if limit := device.limits.ThreadsPerBlock; limit > 0 && threads > float64(limit) {
		return fmt.Sprintf("has a block of %.0f threads, and the device allows %d", threads, limit), smaller
	}
	for axis, limit := range device.limits.Block {
		if limit > 0 && p.block[axis] > limit {
			return fmt.Sprintf("has a block of %d threads along %c, and the device allows %d", p.block[axis], "xyz"[axis], limit), smaller
		}
	}
	return "", ""
}

func checkShared(p *Program, device deviceTraits) (problem, fix string) {
	if limit := device.limits.SharedBytesPerBlock; limit > 0 && p.sharedBytes > int64(limit) {
		return fmt.Sprintf("needs %d bytes of shared memory, and the device has %d for a block", p.sharedBytes, limit), "use smaller shared arrays"
	}
	return "", ""
}
