// Package tracefile reads a timeline for a test, and checks it against the rules of
// the Trace Event Format.
package tracefile

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"testing"
)

// Event is one slice or instant of the timeline. [Read] sets Process to the name of the event's process.
type Event struct {
	Name, Cat, Ph, Process string
	Pid, Tid               int32
	TS                     *float64
	Dur                    float64
	Args                   map[string]string
}

// nanoseconds returns the event's start and end. It rounds the start and the duration down, as Perfetto does.
func (e *Event) nanoseconds() (start, end float64) {
	start = math.Trunc(*e.TS * 1000)
	return start, start + math.Trunc(e.Dur*1000)
}

// Read returns a trace's slices and instants, in order of time. It fails the test unless each has a time
// and is on a named thread of a named process, and unless the slices of each thread nest.
func Read(t testing.TB, text []byte) []Event {
	t.Helper()
	var all, events []Event
	if err := json.Unmarshal(text, &all); err != nil {
		t.Fatalf("the trace is no array of events: %v", err)
	}
	processes := map[int32]string{}
	threads := map[int32]int32{}
	for _, e := range all {
		e.Process = processes[e.Pid]
		isSliceOrInstant := e.Ph == "X" || e.Ph == "i"
		hasTime := e.TS != nil && *e.TS >= 0 && e.Dur >= 0
		isOnNamedThread := e.Process != "" && threads[e.Tid] == e.Pid
		switch {
		case e.Ph == "M" && e.Name == "process_name":
			processes[e.Pid] = e.Args["name"]
		case e.Ph == "M" && e.Name == "thread_name" && threads[e.Tid] == 0:
			threads[e.Tid] = e.Pid
		case !isSliceOrInstant || e.Name == "" || !hasTime || !isOnNamedThread:
			t.Fatalf("the event %+v is malformed", e)
		default:
			events = append(events, e)
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Or(cmp.Compare(*a.TS, *b.TS), cmp.Compare(b.Dur, a.Dur)) })
	open := map[int32][]float64{}
	for _, e := range events {
		start, end := e.nanoseconds()
		ends := slices.DeleteFunc(open[e.Tid], func(other float64) bool { return other <= start })
		if len(ends) > 0 && end > ends[len(ends)-1] {
			t.Fatalf("%+v overlaps the end of the slice that it starts in", e)
		}
		open[e.Tid] = append(ends, end)
	}
	return events
}

// Count returns how many events have the category and the name. An empty name matches any.
func Count(events []Event, category, name string) (count int) {
	for _, e := range events {
		if e.Cat == category && (name == "" || e.Name == name) {
			count++
		}
	}
	return count
}
