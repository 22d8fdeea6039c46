package devices

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Signature describes one GPU architecture. The fields' JSON tags are also the keys of a signature file.
type Signature struct {
	ID     string `json:"id"`
	Family string `json:"family"`
	// Generation is the compute capability times ten, or 0 if the file gives none.
	Generation   uint32   `json:"architecture_generation,omitempty"`
	NameContains []string `json:"device_name_contains"`

	ComputeUnits       uint32 `json:"max_sm"`
	WarpSize           uint32 `json:"warp_size"`
	RegistersPerThread uint32 `json:"regs_per_thread_max"`
	SharedKiBPerUnit   uint32 `json:"shared_mem_per_sm_kb"`
	L1KiB              uint32 `json:"l1_kb"`
	L2KiB              uint32 `json:"l2_kb"`
	MemoryGBps         uint32 `json:"mem_bw_gbps"`

	TensorCores     bool     `json:"tensor_core_supported"`
	TensorCoreTypes []string `json:"tensor_core_dtypes"`

	UnrollDepth    uint32    `json:"ideal_unroll_depth"`
	VectorPackBits uint32    `json:"ideal_vector_pack_bits"`
	Tile           [3]uint32 `json:"ideal_workgroup_tile"`
	Banks          uint32    `json:"bank_count"`
	BankBytes      uint32    `json:"bank_width_bytes"`

	// File is where the signature was read. It is empty for a built-in one.
	File string `json:"file,omitempty"`
}

const kiB = 1024

// Apply returns the profile with the signature's figures. The shared-memory limit and the count of compute
// units are set only where the device reported 0, since a cut-down or partitioned card has less than the
// full chip that the signature describes.
func (s Signature) Apply(p Profile) Profile {
	p.Signature = s.ID
	p.WarpSize = toInt(s.WarpSize)
	p.Tuning = Tuning{
		UnrollDepth:    toInt(s.UnrollDepth),
		VectorPackBits: toInt(s.VectorPackBits),
		Tile:           [3]int{toInt(s.Tile[0]), toInt(s.Tile[1]), toInt(s.Tile[2])},
	}
	p.Hardware = Hardware{
		WarpShuffle:        s.WarpSize > 0,
		SharedMemory:       s.SharedKiBPerUnit > 0,
		TensorCores:        s.TensorCores,
		RegistersPerThread: toInt(s.RegistersPerThread),
		L1Bytes:            int64(s.L1KiB) * kiB,
		L2Bytes:            int64(s.L2KiB) * kiB,
		MemoryGBps:         toInt(s.MemoryGBps),
		Banks:              toInt(s.Banks),
		BankBytes:          toInt(s.BankBytes),
	}
	if p.Limits.SharedBytesPerBlock == 0 {
		p.Limits.SharedBytesPerBlock = toInt(s.SharedKiBPerUnit * kiB)
	}
	if p.ComputeUnits == 0 {
		p.ComputeUnits = toInt(s.ComputeUnits)
	}
	return p
}

// toInt converts a figure, and saturates on platforms where an int has 32 bits.
func toInt(n uint32) int { return int(min(uint64(n), math.MaxInt)) }

func (s *Signature) hasGeneration(generation int) bool {
	if generation < 1 {
		return false
	}
	if uint64(s.Generation) == uint64(generation) {
		return true
	}
	// An ID such as "hopper_90" also gives a generation.
	underscore := strings.LastIndexByte(s.ID, '_')
	suffix, err := strconv.ParseUint(s.ID[underscore+1:], 10, 32)
	return underscore >= 0 && err == nil && suffix == uint64(generation)
}

func (s *Signature) hasName(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(s.NameContains, func(part string) bool {
		return strings.TrimSpace(part) != "" && strings.Contains(name, strings.ToLower(part))
	})
}

// clone returns a deep copy, so that a caller cannot change the table that the process shares.
func (s Signature) clone() Signature {
	s.NameContains = slices.Clone(s.NameContains)
	s.TensorCoreTypes = slices.Clone(s.TensorCoreTypes)
	return s
}
