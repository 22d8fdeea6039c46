package workqueue

// claimsPerBlock is about how many tasks of a level each resident block gets. More tasks cost more
// claims, and fewer leave blocks idle at the end of the level.
const claimsPerBlock = 8

// task is the host's form of a task. Its fields are described at TaskItemAt and the constants after it.
type task struct{ item, block, blocks, after int }

// sortByLevel returns the indices of the items, in order of level. Within a level, the items that leave part of
// a warp idle come last, since on the CPU device they can slow down all the items after them.
func (l *Launch) sortByLevel() []int32 {
	const warp = 32
	rank := func(item int) int32 {
		block, rank := &l.items[item].Block, 2*l.states[item].level
		if block[0]*block[1]*block[2]%warp != 0 {
			rank++
		}
		return rank
	}
	starts := make([]int32, 2*l.levels+1)
	for i := range l.items {
		starts[rank(i)+1]++
	}
	for r := range 2 * l.levels {
		starts[r+1] += starts[r]
	}
	l.sorted = zeroed(l.sorted, len(l.items))
	for i := range l.items {
		start := &starts[rank(i)]
		l.sorted[*start] = int32(i)
		*start++
	}
	return l.sorted
}

// makeTasks splits each level's blocks into tasks, and sets the megakernel's grid.
// Neighbouring levels that are one task each become one task, so that a chain of
// small items stays in one block and waits for nothing.
func (l *Launch) makeTasks(sorted []int32, resident int) (tasks []task) {
	lastWasOneTask := false
	for len(sorted) > 0 {
		count, blocks := 0, 0
		for ; count < len(sorted) && l.states[sorted[count]].level == l.states[sorted[0]].level; count++ {
			blocks += int(l.states[sorted[count]].blocks)
		}
		level := sorted[:count]
		isOneTask := blocks == 1 || resident == 1
		switch {
		case isOneTask && lastWasOneTask:
			tasks[len(tasks)-1].blocks += blocks
		case isOneTask:
			tasks = l.splitLevel(tasks, level, blocks, blocks)
		default:
			tasks = l.splitLevel(tasks, level, blocks, (blocks-1)/(claimsPerBlock*resident)+1)
		}
		sorted = sorted[count:]
		lastWasOneTask = isOneTask
		l.Blocks = max(l.Blocks, min(blocks, resident))
	}
	return tasks
}

// splitLevel appends the tasks of a level that has the given number of blocks, with perTask in each.
func (l *Launch) splitLevel(tasks []task, level []int32, blocks, perTask int) []task {
	after := len(tasks)
	block := 0 // where the next task starts, counted from the first block of level[0]
	for ; blocks > 0; blocks -= perTask {
		for block >= int(l.states[level[0]].blocks) {
			block -= int(l.states[level[0]].blocks)
			level = level[1:]
		}
		tasks = append(tasks, task{item: int(l.states[level[0]].at), block: block, blocks: min(perTask, blocks), after: after})
		block += perTask
	}
	return tasks
}
