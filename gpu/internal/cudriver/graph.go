package cudriver

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/cuapi"
	"github.com/vyre-runtime/vyre/internal/extend"
	"github.com/vyre-runtime/vyre/internal/ptx"
	"github.com/vyre-runtime/vyre/internal/statuschain"
)

// graph is the CUDA graph of a sequence. The sequence's first run builds it, and later runs
// update only the steps whose arguments have changed.
type graph struct {
	// template is 0 until the graph is built. It is kept after that, since updates of exec refer to its nodes.
	template cuapi.Graph
	exec     cuapi.GraphExec
	// memory holds a status record for each step, and then the table of indirect arguments.
	memory buffer
	// recordsAreClean means that no launch has written to the status records.
	recordsAreClean bool
	// table is the host's copy of the table. tableIsSent means that the device's copy is the same.
	table       []byte
	tableIsSent bool

	// args are the last run's arguments, and memories[i] is the buffer that args[i] points into. If args[i]
	// is a pointer, its Memory is not a handle but i+1.
	args     []gpu.Arg
	memories []buffer
	isReplay bool
	// changedAll means that every step must be packed again. It is set if the last run failed or had a
	// different number of arguments, or if only one of the last run and this run is a replay.
	changedAll bool
	// The rest is reused by each run.
	changed, affected []int
	stepArgs          []gpu.Arg
	packed            arguments
	direct            []byte
	launch            cuapi.Launch
}

// node is a step's part of a graph.
type node struct {
	// handle is the step's own node. last is the node that later steps wait for. It is handle, unless the
	// step is followed by a node for [relayModule].
	handle, last cuapi.GraphNode
	// direct holds the bytes of the node's direct arguments, as they were last given to the driver.
	direct []byte
}

func (s *sequence) recordBytes() int { return len(s.steps) * statuschain.RecordBytes }

func (s *sequence) recordAddress(step int) cuapi.Address {
	return s.memory.address + cuapi.Address(step*statuschain.RecordBytes)
}

func (s *sequence) tableAddress() cuapi.Address {
	return s.memory.address + cuapi.Address(ptx.AlignUp(int64(s.recordBytes()), argAlignment))
}

// sequenceStaging is pinned memory that all sequences share. That is safe because a sequence's
// run is always alone in its batch.
type sequenceStaging struct{ records, table []byte }

func (p *sequenceStaging) allocate() error {
	const recordBytes = maxSteps * statuschain.RecordBytes
	if p.table != nil {
		return nil
	}
	all, err := driver.AllocHost(recordBytes + maxTableBytes)
	if err != nil {
		return driverError("cuMemHostAlloc", err)
	}
	p.records, p.table = all[:recordBytes], all[recordBytes:]
	return nil
}

// prepareRun brings a sequence's graph up to date with a run's arguments, while the streams are idle.
func (b *batch) prepareRun(cmd *command) (err error) {
	s := cmd.sequence
	for i := range s.steps {
		if bytes := s.steps[i].kernel.stackBytes; bytes > b.stack.needed {
			if err := b.growStack(bytes); err != nil {
				return err
			}
		}
	}
	if err := b.recordArguments(cmd); err != nil {
		s.args = s.args[:0]
		return err
	}
	if s.template == 0 {
		err = b.retryAfterFreeing(func() error { return b.buildGraph(s) })
	} else {
		err = s.updateGraph()
	}
	if err != nil {
		s.args = s.args[:0] // This makes the next run treat every argument as changed.
		return err
	}
	if s.recordsAreClean {
		return nil
	}
	records := b.sequenceStaging.records[:s.recordBytes()]
	statuschain.Reset(records)
	if err := driverError("cuMemcpyHtoDAsync", driver.Upload(s.memory.address, records, b.compute)); err != nil {
		return err
	}
	err = b.synchronize(b.compute)
	s.recordsAreClean = err == nil
	return err
}

// recordArguments stores a run's arguments, and lists those that differ from the last run's in s.changed.
func (b *batch) recordArguments(cmd *command) error {
	s, given := cmd.sequence, cmd.Launch.Args
	isFirst := len(s.args) != len(given)
	if isFirst {
		s.args = make([]gpu.Arg, len(given))
		s.memories = make([]buffer, len(given))
	}
	s.changed = s.changed[:0]
	for i := range given {
		memory, err := b.memoryOf(cmd, i)
		if err != nil {
			return err
		}
		arg, last := &given[i], &s.args[i]
		isSame := memory == s.memories[i] && arg.Offset == last.Offset && arg.Size == last.Size && bytes.Equal(arg.Value, last.Value)
		if isSame && !isFirst {
			continue
		}
		*last = gpu.Arg{Value: append(last.Value[:0], arg.Value...), Offset: arg.Offset, Size: arg.Size}
		if memory.address != 0 {
			last.Memory = gpu.Memory(i + 1)
		}
		s.memories[i] = memory
		s.changed = append(s.changed, i)
	}
	isReplay := cmd.Launch.Purpose == gpu.Replay
	s.changedAll = isFirst || isReplay != s.isReplay
	s.isReplay = isReplay
	return nil
}

// pack lays out a step's launch in s.launch, and copies its indirect arguments to the table.
// It reports whether the direct arguments differ from those that the driver has.
func (s *sequence) pack(index int) (differs bool, err error) {
	st := &s.steps[index]
	status := gpu.Arg{Memory: gpu.Memory(len(s.args) + 1)}
	args, err := extend.AppendStepArgs(s.stepArgs[:0], &st.Step, s.args, status)
	if err != nil {
		return false, err
	}
	// A variant takes up to two more addresses, after the kernel's own parameters.
	var added [2 * 8]byte
	if st.variant.guarded {
		guard := binary.LittleEndian.AppendUint64(added[:0], uint64(s.recordAddress(index)))
		args = slices.Insert(args, extend.CountParams(args), gpu.Arg{Value: guard})
	}
	if st.variant.usesTable() {
		table := binary.LittleEndian.AppendUint64(added[8:8], uint64(s.tableAddress())+uint64(st.tableStart))
		args = slices.Insert(args, extend.CountParams(args), gpu.Arg{Value: table})
	}
	s.stepArgs = args
	err = s.packed.pack(args, st.kernel.widths, func(i int) (buffer, error) {
		switch m := args[i].Memory; m {
		case 0:
			return buffer{}, nil
		case status.Memory:
			record := buffer{s.recordAddress(index), statuschain.RecordBytes}
			if s.isReplay && statuschain.CanBeQuiet(st.source.entry) {
				record.address++ // see statuschain.PrintingParamSuffix
			}
			return record, nil
		default:
			return s.memories[m-1], nil
		}
	})
	if err != nil {
		return false, err
	}

	s.direct = s.direct[:0]
	for param, width := range st.kernel.widths {
		value := s.packed.valueOf(param, width)
		if !st.variant.isIndirect(param) {
			s.direct = append(s.direct, value...)
			continue
		}
		place := s.table[st.tableStart+st.tableOffsets[param]:][:width]
		s.tableIsSent = s.tableIsSent && bytes.Equal(place, value)
		copy(place, value)
	}
	s.launch = cuapi.Launch{Function: st.kernel.function, SharedBytes: uint32(st.SharedBytes), Params: s.packed.pointers}
	for axis := range st.Grid {
		s.launch.Grid[axis], s.launch.Block[axis] = uint32(st.Grid[axis]), uint32(st.Block[axis])
	}
	return !bytes.Equal(s.direct, st.direct), nil
}

func (d *device) buildGraph(s *sequence) (err error) {
	defer func() {
		if err != nil {
			_ = d.destroyGraph(s) // If the context is dead, err says so.
		}
	}()
	if err := d.sequenceStaging.allocate(); err != nil {
		return err
	}
	if err := d.checkSteps(s); err != nil {
		return err
	}
	s.memory.size = int64(s.recordBytes()) + argAlignment + s.tableBytes
	if s.memory.address, err = d.allocate(s.memory.size); err != nil {
		return err
	}
	s.table = make([]byte, s.tableBytes)
	s.tableIsSent = len(s.table) == 0
	s.recordsAreClean = len(s.steps) == 0
	if s.template, err = driver.CreateGraph(); err != nil {
		return driverError("cuGraphCreate", err)
	}
	for i := range s.steps {
		if err := s.addNode(i); err != nil {
			return err
		}
	}
	s.exec, err = driver.InstantiateGraph(s.template)
	return driverError("cuGraphInstantiate", err)
}

func (s *sequence) addNode(index int) (err error) {
	st := &s.steps[index]
	if _, err := s.pack(index); err != nil {
		return err
	}
	after := make([]cuapi.GraphNode, len(st.After))
	for i, earlier := range st.After {
		after[i] = s.steps[earlier].last
	}
	if st.handle, err = driver.AddKernelNode(s.template, after, &s.launch); err != nil {
		return driverError("cuGraphAddKernelNode", err)
	}
	st.last = st.handle
	st.direct = append(st.direct[:0], s.direct...)
	if st.Cooperative {
		if err := driver.MakeNodeCooperative(st.handle); err != nil {
			return driverError("cuGraphKernelNodeSetAttribute", err)
		}
	}
	if !st.needsRelay() {
		return nil
	}
	record := func(int) (buffer, error) { return buffer{s.recordAddress(index), statuschain.RecordBytes}, nil }
	if err := s.packed.pack(make([]gpu.Arg, 1), s.relay.widths, record); err != nil {
		return err
	}
	one := [3]uint32{1, 1, 1}
	s.launch = cuapi.Launch{Function: s.relay.function, Grid: one, Block: one, Params: s.packed.pointers}
	st.last, err = driver.AddKernelNode(s.template, []cuapi.GraphNode{st.handle}, &s.launch)
	return driverError("cuGraphAddKernelNode", err)
}

// updateGraph gives the driver the new arguments of each step whose direct arguments have changed.
// If that takes too many calls, the changed arguments become indirect from the next run on.
func (s *sequence) updateGraph() error {
	s.affected = s.stepsTaking(s.affected[:0], s.changed)
	if s.changedAll {
		// Every step is packed, since one may take an argument that this run lacks.
		s.affected = s.affected[:0]
		for i := range s.steps {
			s.affected = append(s.affected, i)
		}
	}
	updates := 0
	for _, index := range s.affected {
		differs, err := s.pack(index)
		if err != nil {
			return err
		}
		if !differs {
			continue
		}
		st := &s.steps[index]
		if err := driver.SetKernelNode(s.exec, st.handle, &s.launch); err != nil {
			return driverError("cuGraphExecKernelNodeSetParams", err)
		}
		st.direct = append(st.direct[:0], s.direct...)
		updates++
	}
	if !s.tableIsSent {
		updates++
	}
	if updates > maxUpdates && !s.changedAll {
		s.markVarying(s.changed)
	}
	return nil
}

// destroyGraph frees a sequence's graph. It returns the last error, since one that spoils the
// context is repeated by every later call.
func (d *device) destroyGraph(s *sequence) (last error) {
	if s.exec != 0 {
		last = driverError("cuGraphExecDestroy", driver.DestroyGraphExec(s.exec))
	}
	if s.template != 0 {
		last = cmp.Or(driverError("cuGraphDestroy", driver.DestroyGraph(s.template)), last)
	}
	if s.memory.address != 0 {
		last = cmp.Or(d.free(s.memory), last)
	}
	s.exec, s.template, s.memory = 0, 0, buffer{}
	return last
}

// queueRun queues the table, if it has changed, and the graph.
func (b *batch) queueRun(s *sequence) error {
	if !s.tableIsSent {
		staged := append(b.sequenceStaging.table[:0], s.table...)
		if err := driver.Upload(s.tableAddress(), staged, b.compute); err != nil {
			return driverError("cuMemcpyHtoDAsync", err)
		}
		s.tableIsSent = true
	}
	// The records count as clean again once they have been read.
	s.recordsAreClean = !s.canTrap
	return driverError("the launch", driver.LaunchGraph(s.exec, b.compute))
}

func (b *batch) downloadRecords(s *sequence) error {
	return driverError("cuMemcpyDtoHAsync", driver.Download(b.sequenceStaging.records[:s.recordBytes()], s.memory.address, b.compute))
}

// collectStatus fills in the status of a run that has ended, from the earliest step that trapped.
// Later traps may only be a result of that one: see [orderSteps].
func (b *batch) collectStatus(s *sequence, to []byte) {
	var status [gpu.SequenceStatusBytes]byte
	s.recordsAreClean = true
	for i := 0; i < len(s.steps) && s.canTrap; i++ {
		record := b.sequenceStaging.records[i*statuschain.RecordBytes:][:statuschain.SkipAt]
		if binary.LittleEndian.Uint32(record) != 0 {
			copy(status[:], record)
			binary.LittleEndian.PutUint32(status[gpu.TrappedStepAt:], uint32(i))
			s.recordsAreClean = false
			break
		}
	}
	copy(to, status[:])
}
