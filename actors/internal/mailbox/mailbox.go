// Package mailbox is a Proto.Actor mailbox for actors that never block.
//
// The stock mailbox starts a goroutine, and allocates, whenever an idle actor
// gets a message. This one runs an idle actor on the sender's goroutine, so a
// dispatch crosses the supervisor and a device actor without a thread switch.
// Messages are still handled one at a time and in order.
package mailbox

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

// maxInlineMessages is how many messages a sender handles before a new goroutine takes over.
const maxInlineMessages = 16

// Inline returns an empty, unbounded mailbox.
func Inline() actor.Mailbox { return new(inline) }

type inline struct {
	invoker actor.MessageInvoker

	mu                 sync.Mutex
	system, user       Queue
	running, suspended bool
}

func (m *inline) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.invoker = invoker
}

func (m *inline) Start() {}

func (m *inline) PostUserMessage(message any) { m.post(&m.user, message) }

func (m *inline) PostSystemMessage(message any) { m.post(&m.system, message) }

func (m *inline) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.user.Len()
}

func (m *inline) post(q *Queue, message any) {
	m.mu.Lock()
	q.Push(message)
	wasRunning := m.running
	m.running = true
	m.mu.Unlock()
	if wasRunning {
		return
	}
	for range maxInlineMessages {
		if !m.step() {
			return
		}
	}
	go func() {
		for more := true; more; {
			more = m.step()
		}
	}()
}

// step handles one message, or marks the mailbox idle and reports false.
func (m *inline) step() bool {
	m.mu.Lock()
	var message any
	isSystem := m.system.Len() > 0
	switch {
	case isSystem:
		message = m.system.Pop()
	case m.user.Len() > 0 && !m.suspended:
		message = m.user.Pop()
	default:
		m.running = false
	}
	running := m.running
	m.mu.Unlock()
	if running {
		m.invoke(message, isSystem)
	}
	return running
}

func (m *inline) invoke(message any, isSystem bool) {
	defer func() {
		if reason := recover(); reason != nil {
			m.invoker.EscalateFailure(reason, message)
		}
	}()
	if !isSystem {
		m.invoker.InvokeUserMessage(message)
		return
	}
	// Only the goroutine that is running the mailbox touches suspended.
	switch message.(type) {
	case *actor.SuspendMailbox:
		m.suspended = true
	case *actor.ResumeMailbox:
		m.suspended = false
	default:
		m.invoker.InvokeSystemMessage(message)
	}
}

// Queue is first in, first out, and swaps two slices so as not to allocate.
type Queue struct {
	front, back []any
	next        int
}

// Len counts the messages.
func (q *Queue) Len() int { return len(q.front) - q.next + len(q.back) }

// Push adds the newest message.
func (q *Queue) Push(message any) { q.back = append(q.back, message) }

// Peek returns the oldest message, or nil.
func (q *Queue) Peek() any {
	switch {
	case q.next < len(q.front):
		return q.front[q.next]
	case len(q.back) > 0:
		return q.back[0]
	}
	return nil
}

// Pop takes the oldest message, which must exist.
func (q *Queue) Pop() any {
	if q.next == len(q.front) {
		q.front, q.back, q.next = q.back, q.front[:0], 0
	}
	message := q.front[q.next]
	q.front[q.next] = nil
	q.next++
	return message
}
