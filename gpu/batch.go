package gpu

import (
	"context"
	"encoding/binary"
	"slices"
	"time"
)

// Batcher is a [Device] that takes many commands in one call. That saves round
// trips, and lets it overlap the commands that are independent. [Batching] makes
// a Batcher of any device.
//
// The runtime does not look for a Batcher through Unwrap, so a wrapper without a Submit method sees each
// operation as a separate call. A wrapper that wants to pass batches on embeds the result of Batching.
type Batcher interface {
	Device

	// Submit runs commands, and returns when none is still running. It is called by
	// one goroutine at a time, though other methods may be called meanwhile.
	//
	// A command depends on an earlier one if both use a Memory that either may
	// change, or if they have the same Stream. It must not start its kernel or touch
	// a Memory until the earlier one is [Done], and must not run at all if that one failed
	// or [Command.Trapped]. After a failure or a trap, the device should begin no more commands.
	//
	// On return each command is in one of three states: it is Done, or it has an Err, or it
	// has changed nothing and will be submitted again. The first command is always Done
	// or has an Err.
	//
	// An error that spoils the device (see [Spoils]) is given to every command that may have caused it. Any
	// other error must be the command's own. So a device that is out of memory first waits for the earlier
	// commands and frees its pooled memory, before it fails one.
	//
	// The returned error is a failure that belongs to no command, such as a failure to free memory.
	Submit(ctx context.Context, commands []*Command) error
}

// Op is what a [Command] does.
type Op uint8

// The operations of a command.
const (
	// OpLaunch allocates and fills Temporaries, runs Launch, reads them back and
	// frees them.
	OpLaunch Op = iota
	// OpWrite copies Data to Memory at Offset, and OpRead the other way.
	OpWrite
	OpRead
)

// Command is one dispatch or one copy of a batch, with its outcome.
type Command struct {
	Op Op

	// These are for OpLaunch.
	Launch      Launch
	Temporaries []Temporary

	// These are for OpWrite and OpRead.
	Memory Memory
	Offset int64
	Data   []byte

	// Stream, unless it is zero, orders the command after the earlier commands with the same Stream.
	Stream uint64
	// Timed asks for an exact KernelTime. Without it a device may give a cheaper estimate, which errs on the
	// side of being too long.
	Timed bool
	// JoinsNext lets the device wait for this launch and the next one together, which saves a
	// GPU two driver calls. It may then report this command Done only when the next is, and
	// split their total time equally between them.
	JoinsNext bool
	// Owner is told of the command's progress, and may be nil. A device does not call it directly, but uses
	// [Command.Borrow], [Command.Return] and [Command.Advance].
	Owner Owner

	// The device sets the remaining fields. It sets Stage through [Command.Advance], and the
	// times before the command is Done. CopyTime is all the command's time outside its kernel.
	Stage                Stage
	KernelTime, CopyTime time.Duration
	Err                  error
}

// Temporary is device memory that lasts for one launch.
type Temporary struct {
	// Arg is the index of the launch's argument that points to this memory. The device may
	// overwrite that argument.
	Arg int
	// Size is the memory's length in bytes, and may be 0. Before the launch it is filled with
	// In, followed by zeros. Afterwards its start is read back to Out. Neither is longer than Size.
	Size    int64
	In, Out []byte
	// Status marks the memory in which a Go kernel records a trap: see [Command.Trapped].
	// It has no Out if the kernel cannot trap.
	Status bool
}

// Stage is how far a [Command] has got. A device may leave out Preparing and Reading.
type Stage uint8

// The stages, in their order.
const (
	// In Waiting and Preparing, the command has changed no Memory.
	Waiting Stage = iota
	Preparing
	// Running begins no later than the kernel, or the copy of an OpWrite. A kernel's
	// time limit counts from then, or from when the earlier commands are Done. A kernel
	// that an earlier one's trap would cancel may stay in Preparing until that one is Done.
	Running
	// Reading means that the kernel has ended, and its results are being read back.
	Reading
	// Done hands the command back to its owner, and the device must not touch it again. A device reports
	// Done without waiting for later commands.
	Done
)

// Owner is the caller that waits for a [Command]. The command's input slices belong to the Owner, which may
// cancel the command and reuse the slices. So a device borrows them for as long as it reads them.
type Owner interface {
	// Borrow reports whether the command is still wanted. If so, the device may read the
	// In of its temporaries, or the Data of an OpWrite, until it calls Return.
	Borrow() bool
	Return()
	// Advanced is called when the command reaches a new stage. It must not block.
	Advanced(Stage)
}

// Borrow must be called before a device reads a temporary's In or the Data of an OpWrite.
// Call [Command.Return] soon after, since a cancelled caller waits for that. If Borrow
// returns false, the device fails the command with [context.Canceled].
func (c *Command) Borrow() bool { return c.Owner == nil || c.Owner.Borrow() }

// Return ends a [Command.Borrow] that reported true.
func (c *Command) Return() {
	if c.Owner != nil {
		c.Owner.Return()
	}
}

// Advance moves a command to a later stage. It does nothing if the command has already
// reached that stage. The calls for one batch must not overlap.
func (c *Command) Advance(to Stage) {
	if to <= c.Stage {
		return
	}
	c.Stage = to
	if c.Owner != nil {
		c.Owner.Advanced(to)
	}
}

// Trapped reports whether the kernel trapped, that is, whether the first 32 bits read back from its status
// are not zero. A trapped command is Done with no Err, and its other outputs may be unread.
func (c *Command) Trapped() bool {
	return slices.ContainsFunc(c.Temporaries, func(t Temporary) bool { return t.trapped() })
}

func (t *Temporary) trapped() bool {
	return t.Status && len(t.Out) >= 4 && binary.LittleEndian.Uint32(t.Out) != 0
}
