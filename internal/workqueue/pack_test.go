package workqueue

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func options(resident int) Options {
	return Options{Room: MaxBytes, Resident: func(int) int { return resident }}
}

func jobOf(blocks int, memory ...Memory) *Job {
	j := &Job{Grid: [3]int{blocks, 1, 1}, Block: [3]int{32, 1, 1}, Memory: memory}
	for i := range memory {
		memory[i].At, j.Words = int32(len(j.Words)), AppendAddress(j.Words)
	}
	return j
}

func (l *Launch) word(at int) int { return int(binary.LittleEndian.Uint32(l.Arenas[Input][at:])) }

// The queue is walked as a megakernel walks it. A block may start once its task's
// count has finished, or after an earlier block of its own task.
func TestTheQueueRunsEachBlockOnceAndConflictsInOrder(t *testing.T) {
	var l Launch
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		jobs := make([]*Job, 1+random.IntN(40))
		for i := range jobs {
			jobs[i] = jobOf(1+random.IntN(2)*random.IntN(70), Memory{Buffer: 1 + random.Uint64N(6), Written: random.IntN(3) == 0})
			jobs[i].Barrier = random.IntN(10) == 0
		}
		if !l.Pack(jobs, options(1+random.IntN(4))) {
			t.Fatal("the jobs did not fit")
		}
		type run struct{ task, after, turn int }
		runs := make([][]run, len(jobs))
		for task := range l.Tasks {
			job, block := l.word(task*TaskBytes+TaskJobAt), l.word(task*TaskBytes+TaskBlockAt)
			for turn := range l.word(task*TaskBytes + TaskBlocksAt) {
				index := l.word(job + JobIndexAt)
				if len(runs[index]) != block {
					t.Fatalf("seed %d: block %d of job %d is out of turn", seed, block, index)
				}
				runs[index] = append(runs[index], run{task, l.word(task*TaskBytes + TaskAfterAt), turn})
				if block++; block == l.word(job+JobBlocksAt) {
					job, block = job+l.word(job+JobBytesAt), 0
				}
			}
		}
		for later, b := range jobs {
			if len(runs[later]) != b.Grid[0] {
				t.Fatalf("seed %d: job %d runs %d of %d blocks", seed, later, len(runs[later]), b.Grid[0])
			}
			barred := false
			for earlier := later - 1; earlier >= 0; earlier-- {
				x, y := jobs[earlier].Memory[0], b.Memory[0]
				barred = barred || jobs[earlier+1].Barrier
				last, first := runs[earlier][len(runs[earlier])-1], runs[later][0]
				follows := last.task < first.after || last.task == first.task && last.turn < first.turn && runs[earlier][0].task == last.task
				if (barred || x.Buffer == y.Buffer && (x.Written || y.Written)) && !follows {
					t.Fatalf("seed %d: job %d can start before job %d ends", seed, later, earlier)
				}
			}
		}
	}
}

func TestIndependentJobsWaitForNothingAndShareWhatTheyRead(t *testing.T) {
	in, out := make([]byte, 1<<20), make([]byte, 1000)
	var jobs []*Job
	for i := range out {
		jobs = append(jobs, jobOf(1, Memory{Slice: in}, Memory{Slice: out[i:][:1], Written: true}, Memory{Buffer: 1}))
	}
	var l Launch
	if !l.Pack(jobs, options(4)) || l.levels != 1 || l.Blocks != 4 || len(l.Arenas[Input]) > 2*len(in) {
		t.Errorf("got %d levels, %d blocks and %d bytes", l.levels, l.Blocks, len(l.Arenas[Input]))
	}
}

func TestWhatPassesALimitDoesNotFit(t *testing.T) {
	data, small := make([]byte, 4096), options(1)
	small.Room = len(data)
	wide, huge := jobOf(1), jobOf(MaxBlocks)
	wide.Block[1], huge.Grid[1], huge.Grid[2] = 33, 65535, 65535
	for name, jobs := range map[string][]*Job{
		"bytes":              {jobOf(1, Memory{Slice: data})},
		"blocks":             {jobOf(MaxBlocks), jobOf(1)},
		"a huge grid":        {huge},
		"threads":            {wide},
		"a write in a read":  {jobOf(1, Memory{Slice: data[:9]}), jobOf(1, Memory{Slice: data[2:3]}), jobOf(1, Memory{Slice: data[8:9], Written: true})},
		"a read in a write":  {jobOf(1, Memory{Slice: data[8:12]}), jobOf(1, Memory{Slice: data[:9], Written: true})},
		"one start, two end": {jobOf(1, Memory{Slice: data[:8], Written: true}), jobOf(1, Memory{Slice: data[:9]})},
	} {
		if new(Launch).Pack(jobs, small) {
			t.Errorf("%s fitted", name)
		}
	}
}

func TestInversesDivideExactly(t *testing.T) {
	var l Launch
	for width := 1; width <= MaxThreads; width++ {
		l.Pack([]*Job{{Grid: [3]int{1, 2, 1}, Block: [3]int{width, 1, 1}}}, options(1))
		inverse := uint32(l.word(l.word(TaskJobAt) + JobInverseAt))
		for thread := range MaxThreads {
			if got := int(uint32(thread) * inverse >> InverseBits); got != thread/width {
				t.Fatalf("%d/%d gave %d", thread, width, got)
			}
		}
	}
}
