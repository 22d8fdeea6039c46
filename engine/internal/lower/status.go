package lower

import (
	"encoding/binary"
	"fmt"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/statuschain"
)

// The layout of the status memory. A thread that traps claims the first word
// with a compare-and-swap, and only the winner writes the rest, so the record
// is always that of one thread.
const (
	trapAt        = 0  // uint32
	itemAt        = 4  // uint32, in a megakernel
	gridAt        = 8  // the word of the grid barrier
	valuesAt      = 16 // two uint64
	coordinatesAt = 32 // three uint32 for each of recordedCoordinates
	kernelAt      = 68 // uint32, in a megakernel
	// StatusBytes is the size of the status memory.
	StatusBytes = statuschain.RecordBytes
)

var recordedCoordinates = [...]tree.Coordinate{tree.BlockID, tree.LocalID, tree.BlockDim}

// Status is the record of a launch's first trap.
type Status struct {
	// Trap is 1 more than an index into Kernel.Traps, or 0 if there was none.
	Trap                   uint32
	Block, Local, BlockDim [3]int
	Value, Limit           uint64
	// Item and Kernel are the indices of the item and the kernel that trapped, in a megakernel.
	Item, Kernel uint32
}

// ReadStatus decodes at least [StatusBytes] bytes.
func ReadStatus(memory []byte) Status {
	triple := func(i int) (v [3]int) {
		for axis := range v {
			v[axis] = int(binary.LittleEndian.Uint32(memory[coordinatesAt+4*(3*i+axis):]))
		}
		return v
	}
	return Status{
		Trap:   binary.LittleEndian.Uint32(memory[trapAt:]),
		Item:   binary.LittleEndian.Uint32(memory[itemAt:]),
		Kernel: binary.LittleEndian.Uint32(memory[kernelAt:]),
		Block:  triple(0), Local: triple(1), BlockDim: triple(2),
		Value: binary.LittleEndian.Uint64(memory[valuesAt:]),
		Limit: binary.LittleEndian.Uint64(memory[valuesAt+8:]),
	}
}

// TakesStatus reports whether the kernel's last parameter is the status memory.
func TakesStatus(k *tree.Kernel) bool { return len(k.Traps) > 0 || k.GridBarrierState != nil }

// status returns a register with the address of the status memory. In a chained kernel that prints, the
// parameter's lowest bit is the flag for a quiet launch, and is masked off.
func (l *lowering) status() string {
	if l.virtual != nil {
		record, _ := l.virtual.trapRecord()
		return record
	}
	if l.target.Chained && l.prints {
		address := l.compute(tree.Global, "and.b64", l.load("ld.param", tree.U64, l.statusParameter()), "-2")
		return l.compute(tree.Global, "cvta.to.global.u64", address)
	}
	return l.addressParameter(l.statusParameter())
}

func (l *lowering) statusField(status string, offset int) string {
	return fmt.Sprintf("[%s+%d]", status, offset)
}
