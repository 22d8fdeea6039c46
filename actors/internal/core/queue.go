package core

import (
	"cmp"
	"slices"
)

// queue holds the jobs that no device has, oldest first. A job that is found to wait
// for another is parked until that one leaves, so that an idle device does not look
// through the same blocked jobs at every message.
type queue struct {
	all, unparked chain
	// copies are those that the host may have become able to serve by itself.
	copies set[*job]
}

// place is a job's part of the queue.
type place struct {
	inAll, inUnparked link
	parkedOn          *job
	// parked are the jobs that are parked on this one.
	parked set[*job]
}

func (p *place) isQueued() bool { return p.inAll.job != nil }

func (q *queue) add(j *job) {
	q.all.insert(&j.inAll, j)
	q.unpark(j)
}

func (q *queue) remove(j *job) {
	q.all.remove(&j.inAll)
	q.unparked.remove(&j.inUnparked)
	if j.pipeline == nil {
		q.copies.remove(j)
	}
	if j.parkedOn != nil {
		j.parkedOn.parked.remove(j)
		j.parkedOn = nil
	}
}

// parkIfBlocked reports whether a queued job has to wait for another.
func (q *queue) parkIfBlocked(j *job) bool {
	if j.parkedOn != nil {
		return true
	}
	for older := range j.awaited {
		q.unparked.remove(&j.inUnparked)
		j.parkedOn = older
		older.parked.add(j)
		return true
	}
	return false
}

// release follows a job's leaving. The last is put back first, so that the others
// find their places at once.
func (q *queue) release(left *job) {
	slices.SortFunc(left.parked.members, func(a, b *job) int { return cmp.Compare(b.order, a.order) })
	for _, j := range left.parked.members {
		q.unpark(j)
	}
	left.parked.empty()
}

func (q *queue) unpark(j *job) {
	j.parkedOn = nil
	if q.unparked.insert(&j.inUnparked, j); j.pipeline == nil {
		q.copies.add(j)
	}
}

// review follows a buffer's becoming free of journals.
func (q *queue) review(b *buffer) {
	for _, u := range b.users {
		if u.job.pipeline == nil && u.job.isQueued() {
			q.copies.add(u.job)
		}
	}
}

// chain is a list in the order of acceptance that runs through its jobs, so that it
// allocates nothing.
type chain struct{ first, last *link }

// link has a job only while it is in a chain.
type link struct {
	previous, next *link
	job            *job
}

// insert expects a job to be the newest, or else one of the oldest.
func (c *chain) insert(l *link, j *job) {
	previous, next := c.last, (*link)(nil)
	if previous != nil && previous.job.order > j.order {
		for previous, next = nil, c.first; next.job.order < j.order; {
			previous, next = next, next.next
		}
	}
	l.job = j
	c.join(previous, l)
	c.join(l, next)
}

func (c *chain) remove(l *link) {
	if l.job != nil {
		c.join(l.previous, l.next)
		*l = link{}
	}
}

// join makes b follow a, where nil stands for an end of the chain.
func (c *chain) join(a, b *link) {
	if a == nil {
		c.first = b
	} else {
		a.next = b
	}
	if b == nil {
		c.last = a
	} else {
		b.previous = a
	}
}
