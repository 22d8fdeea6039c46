package core

// queue is a list that runs through its jobs, so that a job is added and taken
// out of the middle in constant time, with no allocation.
type queue struct{ first, last *job }

type links struct {
	previous, next *job
	queued         bool
}

func (q *queue) pushBack(j *job) { q.insert(j, q.last, nil) }

// putBack returns a job to its place, which is near the front.
func (q *queue) putBack(j *job) {
	var previous *job
	next := q.first
	for next != nil && next.order < j.order {
		previous, next = next, next.next
	}
	q.insert(j, previous, next)
}

func (q *queue) insert(j, previous, next *job) {
	j.queued = true
	q.join(previous, j)
	q.join(j, next)
}

func (q *queue) remove(j *job) {
	if j.queued {
		q.join(j.previous, j.next)
		j.links = links{}
	}
}

// join makes b follow a, where nil stands for an end of the queue.
func (q *queue) join(a, b *job) {
	if a == nil {
		q.first = b
	} else {
		a.next = b
	}
	if b == nil {
		q.last = a
	} else {
		b.previous = a
	}
}
