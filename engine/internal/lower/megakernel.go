package lower

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/vyre-runtime/vyre/engine/internal/optimize"
	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/workqueue"
)

// This file writes the loop in which a megakernel's blocks claim tasks. Thread 0 of a block, its leader, does the
// claiming, and every other branch of the loop is taken by the whole block. A block waits only for tasks that
// running blocks have claimed, so the loop ends under any scheduling of blocks.

// MegakernelEntry is the name in PTX of every megakernel.
const MegakernelEntry = "vyre_megakernel"

// The offsets of a block's control words. They are in shared memory, separate from that of the kernels.
const (
	answerAt       = 0  // the leader's answer: a task, noTask or notYet
	stopAt         = 4  // whether a trap in this block has failed the launch
	barrierWordsAt = 8  // two words: see virtualBlock.nextBarrierWord
	slotsAt        = 16 // the table of the addresses of arenas and buffers

	noTask  = "-1"
	notYet  = "-2"
	control = MegakernelEntry + "_control"
)

// ControlBytes returns the shared memory that a megakernel takes beside its kernels'.
func ControlBytes(layout workqueue.Layout) int {
	return slotsAt + workqueue.WordBytes*(workqueue.Arenas+layout.Buffers)
}

// megakernel is the state of writing a megakernel. Its string fields are registers.
type megakernel struct {
	*lowering
	layout  workqueue.Layout
	kernels []*tree.Kernel
	traps   bool

	thread, leader, input, output, launchStatus string
	// item is the address of the current item, and block is the linear index of its current block.
	item, block string
}

// Megakernel lowers kernels into one entry, which runs the items of a queue. Each
// has passed [tree.Verify], and has no grid barrier and no collective.
func Megakernel(sources []*tree.Kernel, layout workqueue.Layout, target Target) string {
	m := &megakernel{lowering: &lowering{target: target, entry: MegakernelEntry, sizes: map[tree.Type]int64{}}, layout: layout}
	m.traps = slices.ContainsFunc(sources, TakesStatus)
	// Each item has a block of its own, which is not the megakernel's.
	options := target.Options
	options.Block = [3]int{}
	for _, source := range sources {
		k, _ := optimize.Run(source, options)
		m.kernels = append(m.kernels, k)
	}
	m.declarations = fmt.Appendf(nil, ".shared .align 16 .b8 %s[%d];\n\n", control, ControlBytes(layout))
	if target.Chained {
		m.skipAfterEarlierTrap()
	}
	parameters := m.start()
	m.claimLoop()
	// At most 1,024 threads are launched on a multiprocessor, so ptxas need not spill registers to fit a second
	// block.
	return m.module(parameters, target.launchBounds()+".minnctapersm 1\n")
}

func field(base string, offset int) string { return "[" + displace(base, int64(offset)) + "]" }

// loadWord loads a uint32 of the queue.
func (m *megakernel) loadWord(base string, offset int) string {
	return m.compute(tree.U32, "ld.global.u32", field(base, offset))
}

// addOffset returns an address plus a uint32.
func (m *megakernel) addOffset(base, bytes string) string {
	return m.compute(tree.Global, "add.s64", base, m.compute(tree.U64, "cvt.u64.u32", bytes))
}

func (m *megakernel) compareWords(comparison, a, b string) string {
	return m.compute(tree.Bool, "setp."+comparison+".u32", a, b)
}

func (m *megakernel) tasksParameter() string { return m.parameterName(workqueue.Arenas) }

// start fills the block's table of addresses, and returns the parameters.
func (m *megakernel) start() (parameters []string) {
	m.thread = m.specialRegister(tree.LocalID, 0)
	m.leader = m.compareWords("eq", m.thread, "0")
	m.input = m.addressParameter(m.parameterName(workqueue.Input))
	m.output = m.addressParameter(m.parameterName(workqueue.Output))
	if m.traps {
		m.launchStatus = m.status()
	}
	var filled label
	m.jumpIf(negate(m.leader), &filled)
	m.store("st.shared", tree.U32, displace(control, stopAt), "0")
	at := slotsAt
	for i := range workqueue.Arenas + 1 + m.layout.Buffers {
		name := m.parameterName(i)
		parameters = append(parameters, "\n\t.param .u64 "+name)
		if name != m.tasksParameter() {
			m.emit("st.shared.u64", field(control, at), m.addressParameter(name))
			at += workqueue.WordBytes
		}
	}
	m.place(&filled)
	if m.traps || m.target.Chained {
		parameters = append(parameters, "\n\t.param .u64 "+m.statusParameter())
	}
	return parameters
}

// claimLoop writes the main loop, which claims and runs tasks until none is left or the launch has failed.
func (m *megakernel) claimLoop() {
	var leave, answered label
	held := m.inRegister(tree.U32, noTask)
	again := m.placeNewLabel()
	m.jumpIf(negate(m.leader), &answered)
	m.emit("st.shared.u32", field(control, answerAt), m.claim(held))
	m.place(&answered)
	answer := m.broadcast(answerAt)
	m.jumpIf(m.compareWords("eq", answer, notYet), again)
	m.jumpIf(m.compareWords("eq", answer, noTask), &leave)
	m.runTask(m.taskAddress(answer), &leave)

	// The task's last block ended with a barrier, so the leader's release fence covers every thread's writes.
	var released label
	m.jumpIf(negate(m.leader), &released)
	m.emit("fence.acq_rel.gpu")
	m.emit("red.relaxed.gpu.global.add.u32", field(m.output, workqueue.FinishedAt), "1")
	m.place(&released)
	m.jump(again)
	m.place(&leave)
	m.emit("ret")
}

// broadcast loads a control word into every thread. The barriers around the load keep it apart from the writes
// before and after.
func (m *megakernel) broadcast(at int) string {
	m.barrier()
	value := m.compute(tree.U32, "ld.shared.u32", field(control, at))
	m.barrier()
	return value
}

func (m *megakernel) taskAddress(task string) string {
	return m.addOffset(m.input, m.compute(tree.U32, "mul.lo.u32", task, strconv.Itoa(workqueue.TaskBytes)))
}

// claim writes one attempt by the leader to claim a task, and returns the register with the answer. The leader
// claims only when the next task is ready, so that a block which is descheduled while it waits seldom holds a
// task. If another block claims that task first, this block gets a later one. It keeps that task in the
// register held until it is ready.
func (m *megakernel) claim(held string) (answer string) {
	var done, ready label
	answer = m.inRegister(tree.U32, noTask)
	if m.traps {
		m.jumpIf(m.compareWords("ne", m.compute(tree.U32, "ld.relaxed.gpu.global.u32", field(m.launchStatus, trapAt)), "0"), &done)
	}
	claimed := field(m.output, workqueue.ClaimedAt)
	holds := m.compareWords("ne", held, noTask)
	task := m.compute(tree.U32, "selp.b32", held, m.compute(tree.U32, "ld.relaxed.gpu.global.u32", claimed), holds)
	m.jumpIf(m.compareWords("ge", task, m.compute(tree.U32, "ld.param.u32", field(m.tasksParameter(), 0))), &done)
	m.emit("mov.b32", answer, notYet)
	// This is the grid barrier between levels.
	finished := m.compute(tree.U32, "ld.acquire.gpu.global.u32", field(m.output, workqueue.FinishedAt))
	m.jumpIf(m.compareWords("lt", finished, m.loadWord(m.taskAddress(task), workqueue.TaskAfterAt)), &done)
	m.jumpIf(holds, &ready)
	m.emit("atom.relaxed.gpu.global.add.u32", held, claimed, "1")
	m.jumpIf(m.compareWords("ne", held, task), &done)
	m.place(&ready)
	m.emit("mov.b32", answer, task)
	m.emit("mov.b32", held, noTask)
	m.place(&done)
	return answer
}

// runTask runs a task's virtual blocks in turn, and ends each with a barrier.
func (m *megakernel) runTask(task string, leave *label) {
	m.item = m.addOffset(m.input, m.loadWord(task, workqueue.TaskItemAt))
	m.block = m.loadWord(task, workqueue.TaskBlockAt)
	left := m.loadWord(task, workqueue.TaskBlocksAt)
	again := m.placeNewLabel()
	var retired label
	m.jumpToKernel(m.loadWord(m.item, workqueue.ItemKernelAt), 0, len(m.kernels), &retired)
	m.place(&retired)
	if m.traps {
		// After a trap, later tasks could loop for ever on the partial results.
		m.jumpIf(m.compareWords("ne", m.broadcast(stopAt), "0"), leave)
	} else {
		m.barrier()
	}
	m.emit("add.u32", m.block, m.block, "1")
	isPast := m.compareWords("eq", m.block, m.loadWord(m.item, workqueue.ItemBlocksAt))
	m.emit("selp.b32", m.block, "0", m.block, isPast)
	m.emit("mov.b64", m.item, m.addOffset(m.item, m.compute(tree.U32, "selp.b32", m.loadWord(m.item, workqueue.ItemBytesAt), "0", isPast)))
	m.emit("sub.u32", left, left, "1")
	m.jumpIf(m.compareWords("ne", left, "0"), again)
}

// jumpToKernel writes a binary search for index in [low, high). Each leaf of the search runs that kernel, and
// then jumps to retired.
func (m *megakernel) jumpToKernel(index string, low, high int, retired *label) {
	if high-low == 1 {
		m.runBlock(low)
		m.jump(retired)
		return
	}
	var upper label
	middle := (low + high) / 2
	m.jumpIf(m.compareWords("ge", index, strconv.Itoa(middle)), &upper)
	m.jumpToKernel(index, low, middle, retired)
	m.place(&upper)
	m.jumpToKernel(index, middle, high, retired)
}
