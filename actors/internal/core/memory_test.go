package core

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/messages"
)

// content stands for the bytes of a buffer. hash covers every step that led to
// it, and draws holds what each order-dependent step among them happened to do.
type content struct {
	hash  uint64
	draws map[uint64]int
}

const wordBytes = 8

// memory is the devices of a world, as far as buffers go, and the plain model
// that their answers are compared with.
type memory struct {
	// contents is indexed by the word that stands for each. The first is zeros.
	contents []content
	held     map[protocol.Life]map[messages.ID]uint64
	lastDraw int

	model map[messages.ID]uint64
	// beforeLoss holds the model for each task that was in flight when a later request
	// was told of a lost scratch buffer. It may have read what was there until then.
	beforeLoss map[messages.ID]map[messages.ID]uint64
	// seen holds the draws that callers have seen the effect of.
	seen map[uint64]int
	// lent holds the outputs that callers were given, by their word.
	lent map[uint64][]byte
}

func newMemory() memory {
	return memory{
		contents: []content{{}}, held: map[protocol.Life]map[messages.ID]uint64{},
		model: map[messages.ID]uint64{}, seen: map[uint64]int{}, lent: map[uint64][]byte{},
		beforeLoss: map[messages.ID]map[messages.ID]uint64{},
	}
}

func word(bytes []byte) uint64 {
	if len(bytes) == 0 {
		return 0
	}
	return binary.LittleEndian.Uint64(bytes)
}

func (m *memory) intern(c content) uint64 {
	m.contents = append(m.contents, c)
	return uint64(len(m.contents) - 1)
}

func mix(a, b uint64) uint64 { return (a^b)*0x9e3779b97f4a7c15 + a>>7 + 1 }

func (w *world) at(life protocol.Life, id messages.ID) uint64 {
	index, ok := w.held[life][id]
	if !ok {
		w.t.Fatalf("buffer %d is used on %v, which does not hold it", id, life)
	}
	return index
}

// execute does a task as a device actor would. One that fails gets as far as
// progress says, and leaves garbage in what it was writing.
func (w *world) execute(life protocol.Life, run *protocol.Run, fault protocol.Fault) *protocol.Ran {
	ran := &protocol.Ran{Life: life, Fault: fault, StepTime: w.stepTime}
	left := w.progress
	fails := func() bool { left--; return fault.Err != nil && left < 0 }
	for _, image := range run.Uploads {
		if _, again := w.held[life][image.Buffer]; again {
			w.t.Fatalf("buffer %d is uploaded twice to %v", image.Buffer, life)
		}
		if fails() {
			return ran
		}
		w.held[life][image.Buffer] = word(image.Bytes)
		ran.Uploaded++
	}
	steps := run.Replay
	if run.Lease != nil {
		steps = append(steps, run.Step)
	}
	for _, step := range steps {
		ran.Touched, ran.InKernel = true, step.Program != nil
		result, failed := w.compute(life, step), fails()
		if failed {
			result = w.intern(content{hash: 0xbad})
		}
		for _, arg := range step.Args {
			if arg.Written {
				w.held[life][arg.Buffer] = result
			}
		}
		if ran.Outputs = binary.LittleEndian.AppendUint64(nil, result); failed {
			return ran
		}
	}
	for _, image := range run.Saves {
		ran.InKernel = false
		if image.Bytes == nil {
			image.Bytes = make([]byte, wordBytes)
		}
		binary.LittleEndian.PutUint64(image.Bytes, w.at(life, image.Buffer))
		if ran.Saved = append(ran.Saved, image.Bytes); fails() {
			break
		}
	}
	return ran
}

func (w *world) compute(life protocol.Life, step protocol.Step) uint64 {
	if step.Program == nil {
		if old := w.at(life, step.Args[0].Buffer); !step.Args[0].Written {
			return old
		}
		return word(step.Args[0].Data)
	}
	salt := word(step.Args[0].Data)
	result := content{hash: salt, draws: map[uint64]int{}}
	for _, arg := range step.Args {
		if arg.Buffer != 0 {
			input := w.contents[w.at(life, arg.Buffer)]
			result.hash = mix(result.hash, input.hash)
			for step, draw := range input.draws {
				if other, ok := result.draws[step]; ok && other != draw {
					w.t.Fatalf("two buffers disagree on what step %d did", step)
				}
			}
			maps.Copy(result.draws, input.draws)
		}
	}
	if !step.Program.Repeatable() {
		w.lastDraw++
		result.draws[salt] = w.lastDraw
	}
	return w.intern(result)
}

// apply does a kernel or a copy to the hashes of some buffers, and returns its result.
func (w *world) apply(hashes map[messages.ID]uint64, args []messages.Arg, isKernel bool) (result uint64) {
	switch first := args[0]; {
	case isKernel:
		result = word(first.Data)
		for _, arg := range args {
			if arg.Buffer != 0 {
				result = mix(result, hashes[arg.Buffer])
			}
		}
	case first.Written:
		result = w.contents[word(first.Data)].hash
	default:
		result = hashes[first.Buffer]
	}
	for _, arg := range args {
		if arg.Written {
			hashes[arg.Buffer] = result
		}
	}
	return result
}

// check applies a success to the model, and compares what the caller sees.
func (w *world) check(request *messages.Dispatch, result messages.Dispatched) {
	want := w.apply(w.model, request.Args, request.Pipeline != 0)
	if !slices.ContainsFunc(request.Args, func(a messages.Arg) bool { return a.ReadBack }) {
		return
	}
	for index, bytes := range w.lent {
		if word(bytes) != index {
			w.t.Fatalf("a checkpoint changed while a caller could still be reading it")
		}
	}
	w.lent[word(result.Outputs)] = result.Outputs
	got := w.contents[word(result.Outputs)]
	if earlier := w.beforeLoss[request.ID]; earlier != nil && got.hash != want && !slices.ContainsFunc(request.Args, func(a messages.Arg) bool { return a.Written }) {
		want = w.apply(earlier, request.Args, request.Pipeline != 0)
	}
	if got.hash != want {
		w.t.Fatalf("request %d saw %x, and the model has %x", request.ID, got.hash, want)
	}
	for step, draw := range got.draws {
		if earlier, ok := w.seen[step]; ok && earlier != draw {
			w.t.Fatalf("request %d saw that a replay rewrote step %d, which a caller had read", request.ID, step)
		}
		w.seen[step] = draw
	}
	// This catches the cause, which seldom meets the loss and the second read that show it.
	for _, k := range w.core.journals {
		for _, e := range k.entries {
			if step := word(e.step.Args[0].Data); e.pipeline != nil && got.draws[step] != 0 {
				w.t.Fatalf("request %d saw step %d, which a replay could yet rewrite", request.ID, step)
			}
		}
	}
}

// checkRestorable requires that the images and the journals would give every buffer
// the model's content, if all devices were lost now.
func (w *world) checkRestorable() {
	restored := map[messages.ID]uint64{}
	for id, b := range w.core.buffers {
		restored[id] = w.contents[word(b.image)].hash
	}
	for _, k := range w.core.journals {
		replayed := map[messages.ID]uint64{}
		for _, b := range slices.Concat(k.written, k.sources.members) {
			replayed[b.id] = w.contents[word(b.image)].hash
		}
		for _, e := range k.entries {
			w.apply(replayed, e.step.Args, e.pipeline != nil)
		}
		for _, b := range k.written {
			restored[b.id] = replayed[b.id]
		}
	}
	for id, b := range w.core.buffers {
		if !b.scratch && b.lost == nil && restored[id] != w.model[id] {
			w.t.Fatalf("buffer %d would be restored as %x, and the model has %x", id, restored[id], w.model[id])
		}
	}
}

func (w *world) newBuffer(scratch bool) messages.ID {
	id := w.nextID()
	w.core.Handle(&messages.NewBuffer{ID: id, Size: wordBytes, Scratch: scratch})
	return id
}

func reads(id messages.ID) messages.Arg  { return messages.Arg{Buffer: id} }
func writes(id messages.ID) messages.Arg { return messages.Arg{Buffer: id, Written: true} }

// output is a slice that is read back.
var output = messages.Arg{IsSlice: true, ReadBack: true}

func (w *world) readRequest(id messages.ID) *messages.Dispatch {
	return w.note(&messages.Dispatch{ID: w.nextID(), Args: []messages.Arg{{Buffer: id, Size: wordBytes, ReadBack: true}}})
}

func (w *world) writeRequest(id messages.ID) *messages.Dispatch {
	data := binary.LittleEndian.AppendUint64(nil, w.intern(content{hash: uint64(w.lastID) << 20}))
	return w.note(&messages.Dispatch{ID: w.nextID(), Args: []messages.Arg{{Buffer: id, Size: wordBytes, Data: data, Written: true}}})
}

// mustRead drains the world around a read, which check compares with the model.
func (w *world) mustRead(id messages.ID) {
	w.t.Helper()
	request := w.readRequest(id)
	w.core.Handle(request)
	w.drain()
	w.wantAnswer(request.ID, nil)
}

// forgetLostScratch follows a caller's being told of a loss. The core says which
// buffers it means, and the model then expects zeros in them.
func (w *world) forgetLostScratch() {
	for _, t := range w.tasks {
		if t.run != nil && w.beforeLoss[t.run.Dispatch] == nil {
			w.beforeLoss[t.run.Dispatch] = maps.Clone(w.model)
		}
	}
	for id, b := range w.core.buffers {
		if b.scratch && b.journal == nil && b.image == nil {
			w.model[id] = 0
		}
	}
}
