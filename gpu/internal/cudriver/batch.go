package cudriver

import (
	"context"
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// When the driver's queue is full, the driver blocks its caller, which then cannot report the commands that
// are done. So a batch gives each queued command a cost, and limits the total. A launch or a copy costs 1,
// and each temporary other than a status record adds 2. The end of a group costs more, so that the first of
// many separate commands is answered before all the others are queued.
const (
	maxQueuedCost = 512
	groupEndCost  = 15
)

// command is a gpu.Command with the state that a batch keeps for it.
type command struct {
	*gpu.Command
	accesses []access
	// A launch has either a kernel or a sequence.
	kernel   *kernel
	sequence *sequence
	args     arguments
	blocks   []block       // one for each temporary; it is empty for the status record
	address  cuapi.Address // where a copy reads or writes
	progress
}

// batch is one call of Submit.
//
// It queues its commands in groups, each of which ends with an event that the host waits for.
// Most groups are one command. The launches of a stream share one: see [gpu.Command.JoinsNext].
type batch struct {
	*device
	commands []command
	// These are indices into commands. commands[:finished] have ended, and commands[finished:started] are
	// queued on the streams. commands[grouped:started] form the open group, which has no event yet.
	finished, grouped, started int
	// cost is the total cost of the commands that are queued on the streams: see maxQueuedCost.
	cost int
	// trapHorizon is one more than the index of the last chained command that can trap. Until
	// that command has finished, a chained command after it may turn out to have been skipped.
	trapHorizon int
	// usesCopyStreams means that some command is on a stream other than the compute stream.
	usesCopyStreams bool
	// trapped means that a command has trapped, so no more may start. chainBroken means that the trapped
	// command was chained, so the GPU has skipped the chained commands after it.
	trapped, chainBroken bool
	lastFinished         time.Time
}

// submitBatch runs ordinary commands if s is nil. Otherwise it runs one command, which launches s.
// It returns a failure that belongs to no command.
func (d *device) submitBatch(ctx context.Context, commands []*gpu.Command, s *sequence) (batchErr error) {
	err := d.exclusively(ctx, func() error {
		b := batch{device: d, commands: d.spareCommands[:0]}
		err := b.prepare(commands[:min(len(commands), maxCommands)], s)
		if err == nil {
			b.run(ctx)
		}
		b.dropFrom(0)
		d.spareCommands = b.commands
		d.stack.needed = 0
		if d.failure.Load() == nil {
			memoryBytes := min(d.profile.MemoryBytes, d.MemoryLimit())
			batchErr = d.freeBlocks(d.pool.evict(min(memoryBytes/poolShare, poolBytes)))
			d.checkFatal(batchErr)
		}
		return err
	})
	if err != nil {
		commands[0].Err = err
	}
	return batchErr
}

// prepare checks the commands and allocates their memory. It does so while the streams are idle, since the
// driver may wait for all streams in such calls. If a command other than the first is refused, the batch
// ends before it. That command gets its error when it is submitted again, as the first of a batch.
func (b *batch) prepare(commands []*gpu.Command, s *sequence) error {
	for i, c := range commands {
		b.commands = slices.Grow(b.commands, 1)[:i+1]
		cmd := &b.commands[i]
		cmd.Command = c
		cmd.sequence = s
		cmd.progress = progress{index: i}
		cmd.accesses = appendAccesses(cmd.accesses[:0], c)
		var err error
		if c.Op == gpu.OpLaunch {
			err = b.prepareLaunch(cmd)
		} else {
			cmd.address, err = b.locate(c.Memory, c.Offset, len(c.Data))
		}
		if err != nil {
			b.dropFrom(i)
			if i == 0 || b.checkFatal(err) {
				return err
			}
			break
		}
	}
	return nil
}

func (b *batch) prepareLaunch(cmd *command) (err error) {
	if cmd.sequence == nil {
		if cmd.kernel, err = b.checkLaunch(&cmd.Launch); err != nil {
			return err
		}
		if err := b.growStack(cmd.kernel.stackBytes); err != nil {
			return err
		}
	}
	for i := range cmd.Temporaries {
		if err := b.prepareTemporary(cmd, &cmd.Temporaries[i]); err != nil {
			return err
		}
	}
	if cmd.sequence != nil {
		return b.prepareRun(cmd)
	}
	quiet := cmd.kernel.canBeQuiet && cmd.Launch.Purpose == gpu.Replay
	return cmd.args.pack(cmd.Launch.Args, cmd.kernel.widths, func(arg int) (buffer, error) {
		memory, err := b.memoryOf(cmd, arg)
		if quiet && arg == len(cmd.kernel.widths)-1 && memory.address != 0 {
			memory.address++ // see statuschain.PrintingParamSuffix
		}
		return memory, err
	})
}

// memoryOf returns what an argument points into. Its address is 0 if the argument is a value.
func (b *batch) memoryOf(cmd *command, arg int) (buffer, error) {
	switch i := temporaryAt(cmd.Command, arg); {
	case i >= 0 && cmd.record == &cmd.Temporaries[i]:
		return buffer{b.records.addressOf(cmd.index), cmd.record.Size}, nil
	case i >= 0:
		return buffer{cmd.blocks[i].address, cmd.Temporaries[i].Size}, nil
	case cmd.Launch.Args[arg].Memory != 0:
		return b.bufferOf(cmd.Launch.Args[arg].Memory)
	}
	return buffer{}, nil
}

func (b *batch) prepareTemporary(cmd *command, t *gpu.Temporary) error {
	if err := remotedevice.CheckRange(0, max(len(t.In), len(t.Out)), t.Size); err != nil {
		return err
	}
	cmd.mayTrap = cmd.mayTrap || (t.Status && len(t.Out) > 0)
	if cmd.record == nil && isRecord(t) {
		cmd.record = t
		cmd.chained = cmd.kernel != nil && cmd.kernel.chained
		cmd.blocks = append(cmd.blocks, block{})
		if b.records.clean {
			return nil
		}
		return b.resetRecords()
	}
	taken, found := b.pool.take(blockSize(t.Size))
	if !found {
		address, err := b.allocate(blockSize(t.Size))
		if err != nil {
			return err
		}
		taken = block{address: address, size: blockSize(t.Size)}
	}
	cmd.blocks = append(cmd.blocks, taken)
	return nil
}

// dropFrom removes the commands from an index on. None of them may be queued on a stream.
func (b *batch) dropFrom(first int) {
	for i := first; i < len(b.commands); i++ {
		b.release(&b.commands[i])
	}
	b.commands = b.commands[:first]
}

// release returns a command's blocks to the pool, and drops its references.
func (b *batch) release(cmd *command) {
	// Reverse order gives the next launch with the same temporaries the same addresses.
	for _, held := range slices.Backward(cmd.blocks) {
		if held.size > 0 {
			b.pool.put(held)
		}
	}
	cmd.Command = nil
	cmd.kernel = nil
	cmd.sequence = nil
	cmd.record = nil
	cmd.blocks = cmd.blocks[:0]
}

// run queues the commands and waits for them. The first command starts even if ctx has ended,
// since Submit must give it an outcome.
func (b *batch) run(ctx context.Context) {
	var err error
	for err == nil && b.started < len(b.commands) && (b.started == 0 || ctx.Err() == nil) {
		cmd := &b.commands[b.started]
		err = b.waitBeforeStart(cmd)
		if err != nil || b.trapped {
			break
		}
		if !cmd.Borrow() {
			cmd.Err = context.Canceled
			break
		}
		err = b.start(cmd)
		if err == nil {
			b.started++
			b.cost += cmd.cost
		} else {
			err = b.abortAt(cmd, err)
		}
	}
	if err == nil {
		err = b.finishUpTo(b.started)
	}
	if err != nil {
		b.failUnfinished(err)
	}
}

// waitBeforeStart waits for the commands whose outcome the host must know before it queues next. It also
// waits until the queued cost is within its limit.
func (b *batch) waitBeforeStart(next *command) error {
	for i := b.started - 1; i >= b.finished; i-- {
		if next.needsOutcomeOf(&b.commands[i]) {
			if err := b.finishUpTo(i + 1); err != nil {
				return err
			}
		}
	}
	for b.cost > maxQueuedCost {
		if err := b.finishUpTo(b.finished + 1); err != nil {
			return err
		}
	}
	return nil
}

// needsOutcomeOf reports whether a command must not be queued until the host knows that an
// earlier command has neither trapped nor been skipped.
func (cmd *command) needsOutcomeOf(earlier *command) bool {
	switch {
	case cmd.chained && earlier.chained:
		return false // The GPU skips the later command by itself.
	case earlier.maySkip:
		// Waiting here keeps any skipped commands at the end of the queue, so the oldest
		// unfinished command is always one that really runs.
		return true
	case earlier.mayTrap:
		_, depends := cmd.dependency(earlier)
		return depends
	}
	return false
}

// dependency reports whether a command has to run after an earlier one, and whether it also depends on the
// earlier one's success.
func (cmd *command) dependency(earlier *command) (ordered, depends bool) {
	if cmd.Stream != 0 && cmd.Stream == earlier.Stream {
		return true, true
	}
	return overlap(cmd.accesses, earlier.accesses)
}

// finishUpTo waits until the first count commands have finished. It waits for one group at a time
// and reports it at once, so that the time limit always runs for the oldest unfinished command.
// If it returns an error, the device is spoiled.
func (b *batch) finishUpTo(count int) error {
	for b.finished < count {
		if b.finished == b.grouped {
			// The open group needs its event and its status records, or its outcome would be unknown.
			if err := b.endGroup(b.started); err != nil {
				return b.abandon(err)
			}
		}
		first := &b.commands[b.finished]
		if !b.wasSkipped(first) {
			first.Advance(gpu.Running)
		}
		if err := b.afterWait("the wait for the GPU", driver.SynchronizeEvent(first.done)); err != nil {
			return err
		}
		b.finishGroup(b.commands[b.finished:first.groupEnd])
	}
	return nil
}

// wasSkipped reports whether the GPU skipped a command because an earlier one trapped.
func (b *batch) wasSkipped(cmd *command) bool { return cmd.chained && b.chainBroken }

// finishGroup reports a group's commands as done. Each gets an equal share of the time that
// the group added to the batch.
func (b *batch) finishGroup(group []command) {
	now := time.Now()
	share := min(now.Sub(group[0].queued), now.Sub(b.lastFinished)) / time.Duration(len(group))
	b.lastFinished = now
	for i := range group {
		cmd := &group[i]
		b.finished++
		b.cost -= cmd.cost
		if b.wasSkipped(cmd) {
			cmd.Return()
			continue
		}
		b.collect(cmd)
		cmd.setTimes(share)
		if cmd.mayTrap && cmd.Trapped() {
			b.trapped = true
			b.chainBroken = b.chainBroken || cmd.chained
		}
		cmd.Return()
		cmd.Advance(gpu.Done)
	}
}

// setTimes splits the time that a command added to its batch into kernel time and copy time.
// For a launch that the GPU has not timed, all of it counts as kernel time.
func (cmd *command) setTimes(whole time.Duration) {
	if cmd.launched {
		cmd.KernelTime = whole
	}
	if cmd.launched && cmd.Timed {
		// The work is done, so a failure to read the time is ignored.
		if milliseconds, err := driver.ElapsedMilliseconds(cmd.events.began, cmd.events.ended); err == nil {
			cmd.KernelTime = time.Duration(milliseconds * float64(time.Millisecond))
		}
	}
	cmd.CopyTime = max(0, whole-cmd.KernelTime)
}

// collect copies a finished command's results from pinned memory to where its owner wants them.
func (b *batch) collect(cmd *command) {
	if cmd.Op == gpu.OpRead {
		b.staging.collect(cmd.Data)
	}
	for i := range cmd.Temporaries {
		switch t := &cmd.Temporaries[i]; {
		case len(t.Out) == 0:
		case t == cmd.record && cmd.sequence != nil:
			b.collectStatus(cmd.sequence, t.Out)
		case t == cmd.record:
			b.records.collect(cmd.index, t.Out)
		default:
			b.staging.collect(t.Out)
		}
	}
}

// abortAt ends the batch at a command that was only partly queued. If the device is still usable, the
// command gets err. Otherwise abortAt returns the error that spoiled the device, which may be this
// command's or an earlier one's.
func (b *batch) abortAt(cmd *command, err error) error {
	fatalErr := err
	if !b.checkFatal(err) {
		fatalErr = b.finishUpTo(b.started)
		if fatalErr == nil {
			fatalErr = b.quiesce()
		}
	}
	if fatalErr != nil {
		b.started++
		return fatalErr
	}
	if cmd.launched {
		b.records.clean = false // It may have trapped.
		cmd.Advance(gpu.Running)
	}
	cmd.Err = err
	cmd.Return()
	b.dropFrom(b.started)
	return nil
}

// failUnfinished fails the commands that are queued on the streams of a dead context. The driver
// reports such an error from whichever call comes next, and its events no longer say how far the
// commands got. So a kernel fault goes to every unfinished launch, and the copies get a plain loss.
func (b *batch) failUnfinished(err error) {
	unfinished := b.commands[b.finished:b.started]
	hasLaunch := slices.ContainsFunc(unfinished, func(cmd command) bool { return cmd.launched })
	blameOnlyLaunches := isKernelFault(err) && hasLaunch
	for i := range unfinished {
		cmd := &unfinished[i]
		cmd.Err = err
		if cmd.launched {
			cmd.Advance(gpu.Running)
		} else if blameOnlyLaunches {
			cmd.Err = collateralLoss()
		}
		cmd.Return()
	}
}
