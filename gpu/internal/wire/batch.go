package wire

import (
	"unsafe"

	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// A batch's frame holds the batch's ID, by which an Interrupt refers to it, and then the encoded batch. The
// frames that come back are its reports. The batch's data is not in the frame but in the arena, in the
// order of [remotedevice.Parts].
const (
	BatchIDBytes = 8
	ArenaBytes   = 32 << 20
	tableBytes   = remotedevice.MaxCommands * remotedevice.EntryBytes
)

// Limits are the sizes that a worker's transport can carry.
var Limits = remotedevice.Limits{
	CommandBytes: ArenaBytes / 4, BatchBytes: ArenaBytes, ArgBytes: 8 << 20,
	ChunkBytes: SlotBytes, Chunks: Slots,
}

// Arena is the part of the shared memory that is still free for a batch's data.
type Arena []byte

// ArenaOf returns the whole arena.
func ArenaOf(shared []byte) Arena { return shared[Slots*SlotBytes:][:ArenaBytes:ArenaBytes] }

// Take removes the next part's memory from the arena. Its input and its output share that memory.
func (a *Arena) Take(inBytes, outBytes int) (in, out []byte, ok bool) {
	if max(inBytes, outBytes) > len(*a) {
		return nil, nil, false
	}
	area := *a
	*a = area[remotedevice.PartSpan(inBytes, outBytes):]
	return area[:inBytes:inBytes], area[:outBytes:outBytes], true
}

// TableOf returns the table that holds the running batch's progress.
func TableOf(shared []byte) *remotedevice.Table {
	return (*remotedevice.Table)(unsafe.Pointer(&shared[Slots*SlotBytes+ArenaBytes:][:tableBytes][0]))
}

// SlotOf returns one of the slots.
func SlotOf(shared []byte, slot int) []byte { return shared[slot*SlotBytes:][:SlotBytes:SlotBytes] }
