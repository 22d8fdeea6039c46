package cudriver

import (
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
)

// overlapBytes is the smallest copy that a batch puts on a copy stream. A smaller one takes no
// longer than the two driver calls that would order it with the compute stream.
const overlapBytes = 64 << 10

// streams are the CUDA streams of a batch. All kernels share the compute stream, so that each has the
// whole GPU, as a cooperative launch and a time limit assume. Uploads and downloads overlap with them.
type streams struct {
	compute, uploads, downloads cuapi.Stream
	events                      [maxCommands]events
}

// events are the CUDA events of the command at one index of a batch. Each is created when first needed.
type events struct {
	began, ended              cuapi.Event // these two time the kernel
	uploaded, used, delivered cuapi.Event
}

// progress is a command's state on the streams.
type progress struct {
	index  int
	events *events
	queued time.Time
	cost   int
	// stream is where the command uses its buffers. The event used passes when it has finished with them,
	// and done passes when its results have been copied too. The commands of a group share both events.
	// groupEnd is the index after the group's last command.
	stream     cuapi.Stream
	used, done cuapi.Event
	groupEnd   int

	// record is the status temporary that is stored in the device's records, or nil.
	record *gpu.Temporary
	// chained means that the kernel is skipped once an earlier chained kernel has trapped.
	// maySkip means that such an earlier kernel was unfinished when this command was queued.
	chained, maySkip  bool
	mayTrap, launched bool
}

// start queues a command, and waits for nothing.
func (b *batch) start(cmd *command) error {
	cmd.events = &b.events[cmd.index]
	cmd.queued = time.Now()
	cmd.cost = 1
	if cmd.Op == gpu.OpLaunch {
		return b.startLaunch(cmd)
	}
	return b.startCopy(cmd)
}

func (b *batch) startCopy(cmd *command) (err error) {
	if cmd.Op == gpu.OpRead {
		cmd.stream = b.streamFor(len(cmd.Data), b.downloads)
	} else {
		cmd.stream = b.streamFor(len(cmd.Data), b.uploads)
	}
	if err := b.orderAfterEarlier(cmd); err != nil {
		return err
	}
	cmd.Advance(gpu.Running)
	switch {
	case len(cmd.Data) == 0:
	case cmd.Op == gpu.OpRead:
		err = b.staging.download(cmd.Data, cmd.address, cmd.stream)
	default:
		err = b.staging.upload(cmd.address, cmd.Data, cmd.stream)
	}
	if err != nil {
		return err
	}
	return b.endGroupWith(cmd)
}

// streamFor returns the stream for a copy: copyStream if overlapping is worth it, and otherwise
// the compute stream.
func (b *batch) streamFor(bytes int, copyStream cuapi.Stream) cuapi.Stream {
	if bytes < overlapBytes || len(b.commands) == 1 {
		return b.compute
	}
	b.usesCopyStreams = true
	return copyStream
}

// orderAfterEarlier makes a command's stream wait for the earlier commands that it must follow.
// On each other stream it is enough to wait for the last of them.
func (b *batch) orderAfterEarlier(cmd *command) error {
	if !b.usesCopyStreams {
		return nil
	}
	covered := append(make([]cuapi.Stream, 0, 3), cmd.stream)
	for i := b.started - 1; i >= b.finished; i-- {
		earlier := &b.commands[i]
		if slices.Contains(covered, earlier.stream) {
			continue
		}
		if ordered, _ := cmd.dependency(earlier); ordered {
			if err := waitForEvent(cmd.stream, earlier.used); err != nil {
				return err
			}
			covered = append(covered, earlier.stream)
		}
	}
	return nil
}

func (b *batch) startLaunch(cmd *command) error {
	cmd.stream = b.compute
	cmd.maySkip = cmd.chained && b.trapHorizon > b.finished
	if err := b.fill(cmd); err != nil {
		return err
	}
	if err := b.orderAfterEarlier(cmd); err != nil {
		return err
	}
	// A command that has reached Running counts as having changed its buffers, so one that may be
	// skipped must not reach it yet.
	if cmd.maySkip {
		cmd.Advance(gpu.Preparing)
	} else {
		cmd.Advance(gpu.Running)
	}
	err := b.queueKernel(cmd)
	if isOutOfMemory(err) {
		err = b.retryLaunch(cmd, err)
	}
	if err != nil {
		return err
	}
	cmd.launched = true
	if cmd.chained && cmd.mayTrap {
		b.trapHorizon = cmd.index + 1
	}
	if cmd.Timed {
		if err := recordEvent(&cmd.events.ended, cuapi.Timed, cmd.stream); err != nil {
			return err
		}
	}
	return b.readBack(cmd)
}

func (b *batch) queueKernel(cmd *command) error {
	if cmd.Timed {
		if err := recordEvent(&cmd.events.began, cuapi.Timed, cmd.stream); err != nil {
			return err
		}
	}
	if cmd.sequence != nil {
		return b.queueRun(cmd.sequence)
	}
	l := &b.launch
	l.Function = cmd.kernel.function
	l.SharedBytes = uint32(cmd.Launch.SharedBytes)
	l.Params = cmd.args.pointers
	for axis := range l.Grid {
		l.Grid[axis], l.Block[axis] = uint32(cmd.Launch.Grid[axis]), uint32(cmd.Launch.Block[axis])
	}
	if cmd.Launch.Cooperative {
		return driverError("the launch", driver.LaunchCooperative(l, cmd.stream))
	}
	return driverError("the launch", driver.Launch(l, cmd.stream))
}

// retryLaunch queues a launch again after the driver ran out of memory for it. It first frees the
// blocks of all other commands, so the batch ends with this one.
func (b *batch) retryLaunch(cmd *command, refusal error) error {
	if err := b.finishUpTo(b.started); err != nil {
		return err
	}
	b.dropFrom(b.started + 1)
	for i := range b.started {
		b.release(&b.commands[i])
	}
	if len(b.pool.idle) == 0 {
		return refusal
	}
	if err := b.freeBlocks(b.pool.evict(0)); err != nil {
		return err
	}
	return b.queueKernel(cmd)
}

// fill queues the uploads and the zeroing that initialise a launch's temporaries.
func (b *batch) fill(cmd *command) error {
	var bytes int
	for i := range cmd.Temporaries {
		bytes += len(cmd.Temporaries[i].In)
	}
	stream := b.streamFor(bytes, b.uploads)
	for i := range cmd.Temporaries {
		t := &cmd.Temporaries[i]
		if t == cmd.record {
			continue
		}
		cmd.cost += 2
		at, given := cmd.blocks[i].address, int64(len(t.In))
		if given > 0 {
			if err := b.staging.upload(at, t.In, stream); err != nil {
				return err
			}
		}
		if given < t.Size {
			if err := driver.Zero(at+cuapi.Address(given), t.Size-given, b.compute); err != nil {
				return driverError("cuMemsetD8Async", err)
			}
		}
	}
	if stream == b.compute {
		return nil
	}
	if err := recordEvent(&cmd.events.uploaded, cuapi.Untimed, stream); err != nil {
		return err
	}
	return waitForEvent(b.compute, cmd.events.uploaded)
}

// readBack queues the copies of a launch's results. It ends the launch's group, unless the next command
// joins the group.
func (b *batch) readBack(cmd *command) error {
	var bytes int
	for i := range cmd.Temporaries {
		bytes += len(cmd.Temporaries[i].Out)
	}
	stream := b.streamFor(bytes, b.downloads)
	if stream == b.compute {
		if err := b.downloadTemporaries(cmd, stream); err != nil || b.nextJoins(cmd) {
			return err
		}
		return b.endGroupWith(cmd)
	}
	if err := b.endGroupWith(cmd); err != nil {
		return err
	}
	if err := waitForEvent(stream, cmd.used); err != nil {
		return err
	}
	if err := b.downloadTemporaries(cmd, stream); err != nil {
		return err
	}
	if err := recordEvent(&cmd.events.delivered, cuapi.Untimed, stream); err != nil {
		return err
	}
	cmd.done = cmd.events.delivered
	return nil
}

func (b *batch) downloadTemporaries(cmd *command, on cuapi.Stream) error {
	for i := range cmd.Temporaries {
		if t := &cmd.Temporaries[i]; len(t.Out) > 0 && t != cmd.record {
			if err := b.staging.download(t.Out, cmd.blocks[i].address, on); err != nil {
				return err
			}
		}
	}
	return nil
}

// nextJoins reports whether the command after a launch joins its group. A group has only
// launches, and none whose results are copied on another stream.
func (b *batch) nextJoins(cmd *command) bool {
	if !cmd.JoinsNext || cmd.index+1 == len(b.commands) {
		return false
	}
	next := &b.commands[cmd.index+1]
	var bytes int
	for i := range next.Temporaries {
		bytes += len(next.Temporaries[i].Out)
	}
	return next.Op == gpu.OpLaunch && bytes < overlapBytes
}

// endGroupWith ends the open group with the command that is being started.
func (b *batch) endGroupWith(last *command) error {
	last.cost += groupEndCost
	return b.endGroup(last.index + 1)
}

// endGroup closes the open group. It queues one read of the group's status records, if any of its commands
// can trap, and then the group's event.
func (b *batch) endGroup(end int) error {
	group := b.commands[b.grouped:end]
	last := &group[len(group)-1]
	if err := b.downloadStatuses(group); err != nil {
		return err
	}
	if err := recordEvent(&last.events.used, cuapi.Untimed, last.stream); err != nil {
		return err
	}
	for i := range group {
		cmd := &group[i]
		cmd.used = last.events.used
		cmd.done = last.events.used
		cmd.groupEnd = end
	}
	b.grouped = end
	return nil
}

func (b *batch) downloadStatuses(group []command) error {
	last := &group[len(group)-1]
	for i := range group {
		switch cmd := &group[i]; {
		case !cmd.mayTrap || cmd.record == nil:
		case cmd.sequence == nil:
			return b.records.download(cmd.index, last.index+1, last.stream)
		case cmd.sequence.canTrap:
			return b.downloadRecords(cmd.sequence)
		}
	}
	return nil
}

// recordEvent records an event on a stream, and first creates the event if it is zero.
func recordEvent(e *cuapi.Event, flags cuapi.EventFlags, on cuapi.Stream) error {
	if *e == 0 {
		made, err := driver.CreateEvent(flags)
		if err != nil {
			return driverError("cuEventCreate", err)
		}
		*e = made
	}
	return driverError("cuEventRecord", driver.RecordEvent(*e, on))
}

func waitForEvent(s cuapi.Stream, e cuapi.Event) error {
	return driverError("cuStreamWaitEvent", driver.WaitEvent(s, e))
}
