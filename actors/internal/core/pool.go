package core

// jobPool reuses the memory of jobs, so that a dispatch allocates nothing here.
type jobPool struct{ spare []*job }

func (p *jobPool) get() *job {
	last := len(p.spare) - 1
	if last < 0 {
		return new(job)
	}
	j := p.spare[last]
	p.spare = p.spare[:last]
	return j
}

// put keeps a job for reuse. The job must have succeeded at its first attempt, since a device may
// still be reading the task of an attempt that failed.
func (p *jobPool) put(j *job) {
	if len(p.spare) >= 2*maxInFlight {
		return
	}
	j.Reset()
	j.work.Reset()
	clear(j.buffers)
	*j = job{Item: j.Item, work: j.work, buffers: j.buffers[:0]}
	p.spare = append(p.spare, j)
}
