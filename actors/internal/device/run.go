package device

import (
	"context"
	"time"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/bytepool"
	"github.com/vyre-runtime/vyre/internal/requests"
)

const (
	// longestBatch is how many steps of a replay, or pieces of an upload, are submitted at once.
	longestBatch = 128
	// pieceBytes is the size of each piece of a large read.
	pieceBytes = 16 << 20
)

// executor is the state of the goroutine that runs tasks.
type executor struct {
	// resident is the device's copy of each buffer.
	resident map[requests.ID]gpu.Memory
	// lastFailed means that a task did not succeed, so those that follow it are skipped.
	lastFailed bool
	// spoiled means that the device has to be reopened, so every task is skipped.
	spoiled bool

	// tasks are the tasks under way. batch has the commands to submit next, or those of a batch that
	// stopped early. forDevice has the same commands in the form that the device takes.
	// All three slices are reused.
	tasks     []task
	batch     []*command
	forDevice []*gpu.Command
	// interruption says whether the watchdog interrupted the last batch.
	interruption interruption
	// fault is a failure that belongs to no one command.
	fault protocol.Fault
	// uploading is memory that was allocated for a buffer whose upload has not ended.
	uploading gpu.Memory
	// submitted is when the batch began. It is zero if no task in the batch is being traced.
	submitted time.Time
	yielder   yielder
}

// task is a Run that is under way. Its results take effect only when the supervisor commits them.
type task struct {
	*protocol.Run
	// result and Run are nil once the task is answered.
	result *protocol.Ran
	// commandsLeft counts the commands of the task's last batch that are not done.
	commandsLeft int
	// savesBegan is when the checkpoint's first read could begin.
	savesBegan time.Time
}

// run executes a task, together with the followers that are waiting behind it in the inbox.
func (a *Actor) run(first *protocol.Run) {
	callers := 0
	for run := first; run != nil; run = a.nextFollower() {
		if run.Stream == 0 { // A stream's caller does not wait for the answer.
			callers++
		}
		run.Result.Generation = a.Generation
		run.Result.Dispatch = run.Dispatch
		a.tasks = append(a.tasks, task{Run: run, result: &run.Result})
	}
	defer a.yieldToCallers(callers)
	defer a.finishTasks()
	a.lastFailed = a.lastFailed && first.Follows
	if !a.lastFailed && !a.spoiled {
		a.try(&a.fault, a.execute)
	}
}

// execute runs the tasks. The error of a command stays in that command, and any other is returned.
func (a *Actor) execute() error {
	if ok, err := a.prepare(&a.tasks[0]); !ok {
		return err
	}
	for i := range a.tasks {
		t := &a.tasks[i]
		before := len(a.batch)
		if t.Lease != nil && !t.Step.IsPiecewise() && !a.addAttempt(t) {
			t.result.Fault = classify(context.Canceled, nil)
			break
		}
		a.addSaves(t)
		t.commandsLeft = len(a.batch) - before
		if t.commandsLeft == 0 {
			a.answer(t)
		}
	}
	_, err := a.submit()
	return err
}

func (a *Actor) addSaves(t *task) {
	if len(t.Saves) > 0 {
		t.savesBegan = time.Now()
	}
	for _, save := range t.Saves {
		into := save.Into
		if into == nil {
			into = make([]byte, save.Size)
		}
		a.addCopy(t, gpu.OpRead, a.resident[save.Buffer], save.Offset, into)
		t.result.Saved = append(t.result.Saved, into)
	}
}

// prepare runs the parts of a task that need batches of their own: its uploads, its replay and a large read.
func (a *Actor) prepare(t *task) (ok bool, err error) {
	if len(t.Replay) > 0 {
		// The uploads are part of what a replay costs.
		defer func(start time.Time) { t.result.ReplayTime = time.Since(start) }(time.Now())
	}
	for i := range t.Uploads {
		if ok, err := a.upload(t, &t.Uploads[i]); !ok {
			return false, err
		}
	}
	for i := range t.Replay {
		a.addStep(t, &t.Replay[i], t.Replay[i].Args, nil)
		if len(a.batch) == longestBatch || i == len(t.Replay)-1 {
			if ok, err := a.submit(); !ok {
				return false, err
			}
		}
	}
	if t.Step.IsPiecewise() {
		return a.readInPieces(t, &t.Step.Args[0])
	}
	return true, nil
}

// readInPieces reads through a staging buffer. The device never touches the caller's
// memory, so a caller who cancels does not have to wait for it.
func (a *Actor) readInPieces(t *task, arg *requests.Arg) (ok bool, err error) {
	staging := bytepool.Get(pieceBytes)
	for done := 0; done < len(arg.Into); done += pieceBytes {
		piece := staging[:min(pieceBytes, len(arg.Into)-done)]
		a.addCopy(t, gpu.OpRead, a.resident[arg.Buffer], arg.Offset+int64(done), piece)
		if ok, err := a.submit(); !ok {
			return false, err
		}
		if !t.Lease.Fill(arg.Into[done:], piece) {
			t.result.Fault = classify(context.Canceled, nil)
			return false, nil
		}
	}
	bytepool.Put(staging)
	return true, nil
}

// submit runs the batch. If every command succeeds, it empties the batch.
func (a *Actor) submit() (ok bool, err error) {
	if len(a.batch) == 0 {
		return true, nil
	}
	for _, c := range a.batch {
		a.forDevice = append(a.forDevice, &c.Command)
	}
	a.traceSubmit()
	err = a.device.Submit(a.watchdog.begin(a.batch), a.forDevice)
	a.interruption = a.watchdog.end()
	for _, c := range a.batch {
		if !c.succeeded {
			return false, err
		}
	}
	a.clearBatch()
	if err != nil {
		a.reportUnownedFault(classify(err, a.LostMarkers))
	}
	return !a.spoiled, nil
}

func (a *Actor) clearBatch() {
	for _, c := range a.batch {
		c.reset()
	}
	a.batch = a.batch[:0]
	a.forDevice = a.forDevice[:0]
}

// addAttempt adds the command for a caller's dispatch. The caller's slices are only read, and outputs go to
// separate memory, which is what makes a retry safe. It reports false if the caller has cancelled.
func (a *Actor) addAttempt(t *task) bool {
	args, lease := t.Step.Args, t.Lease
	var outputBytes int64
	for i := range args {
		if args[i].ReadBack {
			outputBytes += args[i].Size
		}
	}
	t.result.Outputs = bytepool.Get(int(outputBytes))
	isEmpty := t.Step.Op == requests.Launch && t.Step.Launch.Grid == [3]int{}
	if t.Record || isEmpty {
		if !lease.Borrow() {
			return false
		}
		if t.Record {
			args = withOwnSlices(args)
			t.result.Recorded = args
		}
		if isEmpty {
			passThrough(args, t.result.Outputs)
		}
		lease.Return()
	}
	if c := a.addStep(t, &t.Step, args, t.result.Outputs); c != nil {
		c.isAttempt = true
		c.usesCallerMemory = !t.Record && c.Op == gpu.OpLaunch
		c.Stream = uint64(t.Stream)
		a.joinGroup(c, t.Expected)
	}
	return true
}

func withOwnSlices(args []requests.Arg) []requests.Arg {
	args = append(make([]requests.Arg, 0, len(args)), args...)
	for i := range args {
		if args[i].IsSlice {
			args[i].Data = append([]byte(nil), args[i].Data...)
		}
	}
	return args
}

// passThrough fills the outputs of a launch with no threads, which are its inputs or zeros.
func passThrough(args []requests.Arg, outputs []byte) {
	for _, arg := range args {
		if arg.ReadBack {
			clear(outputs[copy(outputs, arg.Data):arg.Size])
			outputs = outputs[arg.Size:]
		}
	}
}

// answer sends a task's result, unless it has been sent.
func (a *Actor) answer(t *task) {
	result := t.result
	if result == nil {
		return
	}
	t.Run, t.result = nil, nil
	if result.Fault.Err != nil || result.Skipped {
		bytepool.Put(result.Outputs)
		result.Outputs = nil
		a.lastFailed = true
	} else if len(result.Saved) > 0 {
		result.SaveTime = time.Since(t.savesBegan)
	}
	a.Report(result)
}
