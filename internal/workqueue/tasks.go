package workqueue

// claimsPerBlock weighs the cost of claiming against an uneven end of a level.
const claimsPerBlock = 8

type task struct{ job, block, blocks, after int }

// sortByLevel returns the indices of the jobs, in their own order within a level.
func (l *Launch) sortByLevel() []int32 {
	l.sorted = zeroed(l.sorted, len(l.jobs))
	starts, sorted := make([]int32, l.levels+1), l.sorted
	for i := range l.states {
		starts[l.states[i].level+1]++
	}
	for level := range l.levels {
		starts[level+1] += starts[level]
	}
	for i := range l.states {
		start := &starts[l.states[i].level]
		sorted[*start] = int32(i)
		*start++
	}
	return sorted
}

// cut shares each level's blocks among tasks, and sets the megakernel's grid.
// Neighbouring levels that are one task each become one task, so that a chain of
// small jobs stays in one block and waits for nothing.
func (l *Launch) cut(sorted []int32, resident int) (tasks []task) {
	chained := false
	for len(sorted) > 0 {
		count, blocks := 0, 0
		for ; count < len(sorted) && l.states[sorted[count]].level == l.states[sorted[0]].level; count++ {
			blocks += int(l.states[sorted[count]].blocks)
		}
		level, isOneTask := sorted[:count], blocks == 1 || resident == 1
		switch {
		case isOneTask && chained:
			tasks[len(tasks)-1].blocks += blocks
		case isOneTask:
			tasks = l.cutLevel(tasks, level, blocks, blocks)
		default:
			tasks = l.cutLevel(tasks, level, blocks, (blocks-1)/(claimsPerBlock*resident)+1)
		}
		sorted, chained, l.Blocks = sorted[count:], isOneTask, max(l.Blocks, min(blocks, resident))
	}
	return tasks
}

func (l *Launch) cutLevel(tasks []task, level []int32, blocks, each int) []task {
	for after, block := len(tasks), 0; blocks > 0; blocks, block = blocks-each, block+each {
		for ; block >= int(l.states[level[0]].blocks); level = level[1:] {
			block -= int(l.states[level[0]].blocks)
		}
		tasks = append(tasks, task{job: int(l.states[level[0]].at), block: block, blocks: min(each, blocks), after: after})
	}
	return tasks
}
