package core

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/vyre-runtime/vyre/actors/internal/protocol"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/requests"
	"github.com/vyre-runtime/vyre/internal/span"
)

// This file simulates the content of buffers, and holds the model that it is compared with. model_test.go
// has the overview.
//
// No kernel really runs. A launch hashes its first argument with every word of its buffer arguments, and
// stores the result in every word that it writes. So a step that is lost, repeated or reordered shows as a
// wrong hash later. The simulated devices do this whenever the core has them run or replay a step, while the
// model does it once, when the caller is told of the success.

// Every buffer of a world has a few words. A word holds an index into memory.contents.
const (
	wordBytes   = 8
	bufferWords = 4
	bufferBytes = bufferWords * wordBytes
)

// content stands for the value of a word. hash covers every step that led to the value.
//
// A racy kernel can give a different result each time that it runs. So each of its runs takes a new number,
// called a draw. draws holds the draw of each racy step that led to the value, by the step's salt. Two draws
// for one step mean that the step ran again and may have changed its result.
type content struct {
	hash  uint64
	draws map[uint64]int
}

// cell is one word of a buffer.
type cell struct {
	buffer requests.ID
	word   int64
}

func cellsOf(arg requests.Arg) (cells []cell) {
	for at := arg.Offset; arg.Buffer != 0 && at < arg.Offset+arg.Size; at += wordBytes {
		cells = append(cells, cell{arg.Buffer, at / wordBytes})
	}
	return cells
}

var errDeviceFull = errors.New("the device is full")

// memory holds the buffers of a world's simulated devices, and the model that their answers are
// compared with.
type memory struct {
	// contents is indexed by the value of a word. Entry 0 stands for zeroed memory.
	contents []content
	// held has the words of each buffer that each generation of a device holds.
	held     map[protocol.Generation]map[requests.ID][]uint64
	lastDraw int
	// workingBytes is the memory that each pipeline's launches take. The core is not told of it.
	workingBytes              map[requests.ID]int64
	uploadedBytes, savedBytes int64

	// model has the hash that each cell should have.
	model map[cell]uint64
	// seen holds the draw of each racy step whose result a caller has read, by the step's salt.
	seen map[uint64]int
}

func newMemory() memory {
	return memory{
		contents: []content{{}}, held: map[protocol.Generation]map[requests.ID][]uint64{}, workingBytes: map[requests.ID]int64{},
		model: map[cell]uint64{}, seen: map[uint64]int{},
	}
}

func wordsIn(bytes []byte) (words []uint64) {
	for word := range slices.Chunk(bytes, wordBytes) {
		words = append(words, binary.LittleEndian.Uint64(word))
	}
	return words
}

func appendWords(bytes []byte, words ...uint64) []byte {
	for _, word := range words {
		bytes = binary.LittleEndian.AppendUint64(bytes, word)
	}
	return bytes
}

// saltOf returns a launch's salt: its first argument, which is the ID of the request that first made it.
func saltOf(args []requests.Arg) uint64 { return binary.LittleEndian.Uint64(args[0].Data) }

// intern stores a content, and returns the word that refers to it.
func (m *memory) intern(c content) uint64 {
	m.contents = append(m.contents, c)
	return uint64(len(m.contents) - 1)
}

func mix(a, b uint64) uint64 { return (a^b)*0x9e3779b97f4a7c15 + a>>7 + 1 }

// at returns the words of part of a buffer on a device. Writing to them changes the device's copy.
func (w *world) at(generation protocol.Generation, id requests.ID, offset, size int64) []uint64 {
	words, ok := w.held[generation][id]
	if !ok {
		w.t.Fatalf("buffer %d is used on %v, which does not hold it", id, generation)
	}
	return words[offset/wordBytes:][:size/wordBytes]
}

func (w *world) isFull(generation protocol.Generation, more int64) bool {
	limit := w.profiles[generation.Device].MemoryBytes
	return limit > 0 && int64(len(w.held[generation]))*bufferBytes+more > limit
}

// execute runs a task as a device actor would. If fault is a failure, the task stops after w.progress of
// its uploads, steps and saves. A step that fails leaves garbage in what it was writing, unless the fault is
// one that refuses a launch before it starts.
func (w *world) execute(generation protocol.Generation, run *protocol.Run, fault protocol.Fault) *protocol.Ran {
	ran := &protocol.Ran{Generation: generation, Fault: fault, StepTime: w.stepTime}
	full := protocol.Fault{Err: errDeviceFull, Class: gpu.OutOfMemory}
	left := w.progress
	fails := func() bool { left--; return fault.Err != nil && left < 0 }
	for _, upload := range run.Uploads {
		if _, isHeld := w.held[generation][upload.Buffer]; isHeld == upload.IsNew {
			w.t.Fatalf("%v holds buffer %d: %v, and is sent %+v", generation, upload.Buffer, isHeld, upload)
		}
		if upload.IsNew && w.isFull(generation, bufferBytes) {
			ran.Fault = full
			return ran
		}
		if fails() {
			return ran
		}
		w.upload(generation, upload)
		ran.Uploaded++
	}

	steps := run.Replay
	if run.Lease != nil {
		steps = append(steps, run.Step)
	}
	for _, step := range steps {
		ran.InKernel = step.Op == requests.Launch
		if ran.InKernel && w.isFull(generation, w.workingBytes[w.pipelineOf(step)]) {
			ran.Fault = full
			return ran
		}
		failed := fails()
		if failed && ran.InKernel && (fault == stale || fault == outOfMemory || fault == notResident) {
			return ran
		}
		ran.Touched = true
		ran.Outputs = w.perform(generation, step, failed)
		if failed {
			return ran
		}
	}

	for _, save := range run.Saves {
		ran.InKernel = false
		ran.Saved = append(ran.Saved, appendWords(save.Into[:0], w.at(generation, save.Buffer, save.Offset, save.Size)...))
		w.savedBytes += save.Size
		if fails() {
			break
		}
	}
	return ran
}

func (w *world) pipelineOf(launch protocol.Step) requests.ID {
	return w.sent[requests.ID(saltOf(launch.Args))].Pipeline
}

func (w *world) upload(generation protocol.Generation, upload protocol.Upload) {
	if upload.IsNew {
		w.held[generation][upload.Buffer] = make([]uint64, bufferWords)
	}
	for _, piece := range upload.Pieces {
		words := w.at(generation, upload.Buffer, piece.Offset, piece.Size)
		clear(words[copy(words, wordsIn(piece.Bytes)):])
		w.uploadedBytes += piece.Size
	}
}

// perform runs a step on a simulated device, and returns what the step reads back.
func (w *world) perform(generation protocol.Generation, step protocol.Step, fails bool) []byte {
	var result []uint64
	switch first := step.Args[0]; step.Op {
	case requests.Launch:
		result = []uint64{w.compute(generation, step)}
	case requests.Read:
		result = w.at(generation, first.Buffer, first.Offset, first.Size)
	case requests.Write:
		result = wordsIn(first.Data)
	}
	if fails {
		result = []uint64{w.intern(content{hash: 0xbad})}
	}
	for _, arg := range step.Args {
		if arg.Written {
			words := w.at(generation, arg.Buffer, arg.Offset, arg.Size)
			for i := range words {
				words[i] = result[i%len(result)]
			}
		}
	}
	return appendWords(nil, result...)
}

// compute returns the result of a launch: a word that depends on its salt and on every word of its
// buffer arguments.
func (w *world) compute(generation protocol.Generation, step protocol.Step) uint64 {
	salt := saltOf(step.Args)
	result := content{hash: salt, draws: map[uint64]int{}}
	for _, arg := range step.Args {
		if arg.Buffer == 0 {
			continue
		}
		for _, word := range w.at(generation, arg.Buffer, arg.Offset, arg.Size) {
			input := w.contents[word]
			result.hash = mix(result.hash, input.hash)
			for step, draw := range input.draws {
				if other, ok := result.draws[step]; ok && other != draw {
					w.t.Fatalf("two words disagree on what step %d did", step)
				}
			}
			maps.Copy(result.draws, input.draws)
		}
	}
	if w.racy[w.pipelineOf(step)] {
		w.lastDraw++
		result.draws[salt] = w.lastDraw
	}
	return w.intern(result)
}

// apply is the model's version of perform. It applies a step to hashes, and returns the hashes that the
// step reads back.
func (w *world) apply(hashes map[cell]uint64, op requests.Op, args []requests.Arg) (result []uint64) {
	switch op {
	case requests.Launch:
		result = []uint64{saltOf(args)}
		for _, arg := range args {
			for _, c := range cellsOf(arg) {
				result[0] = mix(result[0], hashes[c])
			}
		}
	case requests.Read:
		for _, c := range cellsOf(args[0]) {
			result = append(result, hashes[c])
		}
	case requests.Write:
		for _, word := range wordsIn(args[0].Data) {
			result = append(result, w.contents[word].hash)
		}
	}
	for _, arg := range args {
		for i, c := range cellsOf(arg) {
			if arg.Written {
				hashes[c] = result[i%len(result)]
			}
		}
	}
	return result
}

// check applies a successful request to the model, and compares what the caller got with the model's result.
func (w *world) check(request *requests.Dispatch, result requests.Dispatched) {
	want := w.apply(w.model, request.Op, request.Args)
	if !slices.ContainsFunc(request.Args, func(a requests.Arg) bool { return a.ReadBack }) {
		return
	}
	words := wordsIn(result.Outputs)
	if len(words) != len(want) {
		w.t.Fatalf("request %d got %d words of %d", request.ID, len(words), len(want))
	}
	for i, word := range words {
		got := w.contents[word]
		if got.hash != want[i] {
			w.t.Fatalf("request %d saw %x in word %d, and the model has %x", request.ID, got.hash, i, want[i])
		}
		w.checkDraws(request.ID, got)
	}
}

// checkDraws requires that once a caller has read the result of a racy step, that result never changes.
func (w *world) checkDraws(request requests.ID, got content) {
	for step, draw := range got.draws {
		if earlier, ok := w.seen[step]; ok && earlier != draw {
			w.t.Fatalf("request %d saw that a replay rewrote step %d, which a caller had read", request, step)
		}
		w.seen[step] = draw
	}
	// The check above needs a loss and a second read, which a history seldom has at the right time. So
	// also check for the cause: a racy step that has been read, but is still in a journal.
	for _, journal := range w.core.ledger.Journals() {
		for _, entry := range journal.Entries() {
			if entry.Pipeline != 0 && got.draws[saltOf(entry.Step.Args)] != 0 {
				w.t.Fatalf("request %d saw step %d, which a replay could yet rewrite", request, saltOf(entry.Step.Args))
			}
		}
	}
}

// image is the host's copy of a buffer, which the ledger keeps.
type image interface{ Read(offset int64, to []byte) }

func (w *world) readImage(hashes map[cell]uint64, id requests.ID, b image) {
	var bytes [bufferBytes]byte
	b.Read(0, bytes[:])
	for i := range int64(bufferWords) {
		hashes[cell{id, i}] = w.contents[binary.LittleEndian.Uint64(bytes[i*wordBytes:])].hash
	}
}

// checkRestorable requires that the images and the journals would give every buffer the model's
// content, if all devices were lost now.
func (w *world) checkRestorable() {
	restored := map[cell]uint64{}
	for id, b := range w.core.buffers {
		w.readImage(restored, id, b)
	}
	for _, journal := range w.core.ledger.Journals() {
		replayed := map[cell]uint64{}
		for _, b := range journal.Buffers() {
			w.readImage(replayed, b.ID, b)
		}
		for _, entry := range journal.Entries() {
			w.apply(replayed, entry.Step.Op, entry.Step.Args)
		}
		for c, hash := range replayed {
			if b := w.core.buffers[c.buffer]; b != nil && b.Journal() == journal {
				restored[c] = hash
			}
		}
	}
	for c, hash := range restored {
		if b := w.core.buffers[c.buffer]; !b.IsScratch() && b.Loss(b.Whole()) == nil && hash != w.model[c] {
			w.t.Fatalf("%v would be restored as %x, and the model has %x", c, hash, w.model[c])
		}
	}
}

// forgetLostScratch is called when a caller is told that a scratch buffer's content was lost. It finds the
// scratch words that the core now holds to be zeros, and makes the model expect zeros in them too.
func (w *world) forgetLostScratch() {
	for id, b := range w.core.buffers {
		for _, c := range cellsOf(reads(id)) {
			part := span.Of(c.word*wordBytes, wordBytes)
			var bytes [wordBytes]byte
			b.Read(part.Start, bytes[:])
			if b.IsScratch() && b.HostCanRead(part) && bytes == [wordBytes]byte{} {
				w.model[c] = 0
			}
		}
	}
}

func (w *world) newBuffer(scratch bool) requests.ID {
	id := w.nextID()
	w.core.Handle(&requests.NewBuffer{ID: id, Size: bufferBytes, Scratch: scratch})
	return id
}

func reads(id requests.ID) requests.Arg { return requests.Arg{Buffer: id, Size: bufferBytes} }

func writes(id requests.ID) requests.Arg {
	return requests.Arg{Buffer: id, Size: bufferBytes, Written: true}
}

// words narrows an argument to a view of the words from lo up to hi.
func words(arg requests.Arg, lo, hi int) requests.Arg {
	arg.Offset = int64(lo) * wordBytes
	arg.Size = int64(hi-lo) * wordBytes
	return arg
}

// output is a slice that is read back.
var output = requests.Arg{IsSlice: true, ReadBack: true}

// copyRequest returns a read, a write or a prefetch of arg. A write gets new content for each word.
func (w *world) copyRequest(op requests.Op, arg requests.Arg) *requests.Dispatch {
	arg.ReadBack = op == requests.Read
	arg.Written = op == requests.Write
	for i := range cellsOf(arg) {
		if arg.Written {
			arg.Data = appendWords(arg.Data, w.intern(content{hash: uint64(w.lastID)<<20 + uint64(i)}))
		}
	}
	return w.note(&requests.Dispatch{ID: w.nextID(), Op: op, Args: []requests.Arg{arg}, ViewOffset: arg.Offset, ViewSize: arg.Size})
}

func (w *world) readRequest(id requests.ID) *requests.Dispatch {
	return w.copyRequest(requests.Read, reads(id))
}

func (w *world) writeRequest(id requests.ID) *requests.Dispatch {
	return w.copyRequest(requests.Write, writes(id))
}

// mustRead reads a buffer, lets every task succeed, and requires that the read succeeds. As with any read,
// check compares the result with the model.
func (w *world) mustRead(id requests.ID) {
	w.t.Helper()
	request := w.readRequest(id)
	w.core.Handle(request)
	w.drain()
	w.wantAnswer(request.ID, nil)
}
