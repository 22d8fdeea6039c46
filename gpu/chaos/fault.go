package chaos

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// Kind is what goes wrong.
type Kind string

// The kinds of fault.
const (
	// Lost kills the device part-way through the kernel. Its memory and its
	// pipelines are gone, and it is healthy once reopened.
	Lost Kind = "lost"
	// Dead is Lost, and the device never opens again.
	Dead Kind = "dead"
	// Kill sends the device's worker process SIGKILL, part-way through the kernel.
	Kill Kind = "kill"
	// Hang freezes the device's worker process, until its silence is noticed.
	Hang Kind = "hang"
	// Stale makes the launched pipeline invalid until it is loaded again. If it hits another
	// kind of call, that call succeeds. A Load then returns a stale pipeline. Any other call
	// makes every loaded pipeline stale or, if there is none, the next one to be loaded.
	Stale Kind = "stale"
	// OutOfMemory refuses the call and leaves the device up.
	OutOfMemory Kind = "oom"
	// Error fails the call with the fault's Text and no class, so that
	// gpu.Classify decides by the text. If that means a loss or a stale
	// pipeline, the device behaves accordingly.
	Error Kind = "error"
)

func (k Kind) needsWorker() bool { return k == Kill || k == Hang }

// Calls is a set of kinds of call to a device.
type Calls uint16

// The calls that a fault can hit.
const (
	// Launch is the launch of a dispatch, or of its retry.
	Launch Calls = 1 << iota
	// Replay is a launch that restores device buffers.
	Replay
	// Probe is a launch that tests a device which is down.
	Probe
	Open
	Load
	Unload
	Alloc
	Free
	Write
	Read

	// AnyCall is all of them.
	AnyCall   = Read<<1 - 1
	anyLaunch = Launch | Replay | Probe
)

// Fault is one thing that goes wrong, and when. Set either At or Percent.
type Fault struct {
	Kind Kind
	// Text is the message of an [Error] fault.
	Text string
	// On selects the calls that are counted and can fail. The default is [Launch].
	On Calls
	// At is the call that fails, counted from 1 over all the devices of an
	// [Injector].
	At int
	// Percent is each call's chance of failing, from 0 to 100.
	Percent float64
}

const (
	formFix  = `write KIND@N for the Nth launch or KIND%P for P percent of launches, as in "lost@1" or "stale%5"`
	kindsFix = "use lost, kill, hang, dead, stale, oom or error:TEXT"
)

// ParseFault reads KIND@N or KIND%P, where KIND is lost, kill, hang, dead,
// stale, oom or error:TEXT. The last @ or % ends the text, which may hold others.
func ParseFault(s string) (Fault, error) {
	separator := strings.LastIndexAny(s, "@%")
	if separator < 0 {
		return Fault{}, invalid(s, "does not say when it happens", formFix)
	}
	kind, text, hasText := strings.Cut(s[:separator], ":")
	f := Fault{Kind: Kind(kind), Text: text}
	if hasText && text == "" && f.Kind != Error {
		return Fault{}, invalid(s, "has a stray colon", formFix)
	}

	var err error
	number := s[separator+1:]
	if s[separator] == '@' {
		f.At, err = strconv.Atoi(number)
		if err != nil || f.At < 1 {
			return Fault{}, invalid(s, "needs a launch number from 1 after the @", formFix)
		}
	} else if f.Percent, err = strconv.ParseFloat(number, 64); err != nil {
		return Fault{}, invalid(s, "needs a percentage after the %", formFix)
	}
	if err := f.check(s); err != nil {
		return Fault{}, err
	}
	return f, nil
}

// String returns the form that [ParseFault] reads, which leaves out On.
func (f Fault) String() string {
	s := string(f.Kind)
	if f.Text != "" {
		s += ":" + f.Text
	}
	if f.At != 0 {
		return s + "@" + strconv.Itoa(f.At)
	}
	return s + "%" + strconv.FormatFloat(f.Percent, 'g', -1, 64)
}

// check refuses an invalid fault. written is how the error names it.
func (f Fault) check(written string) error {
	switch f.Kind {
	case Lost, Kill, Hang, Dead, Stale, OutOfMemory:
		if f.Text != "" {
			return invalid(written, "has a text, which only the kind error takes", "remove the text, or write error:TEXT")
		}
	case Error:
		if strings.TrimSpace(f.Text) == "" {
			return invalid(written, "has no text", `give the message to fail with, as in "error:device lost@1"`)
		}
	default:
		return invalid(written, fmt.Sprintf("has the unknown kind %q", f.Kind), kindsFix)
	}
	inRange := f.Percent >= 0 && f.Percent <= 100
	switch {
	case f.On&^AnyCall != 0:
		return invalid(written, "is on a call that does not exist", "build On from this package's constants")
	case f.At < 0:
		return invalid(written, "names a launch before the first", "count launches from 1")
	case !inRange:
		return invalid(written, "has a chance outside 0 to 100 percent", "give a percentage from 0 to 100")
	case f.At > 0 && f.Percent > 0:
		return invalid(written, "has both a launch number and a percentage", "set At or Percent, or list two faults")
	}
	return nil
}

func invalid(written, problem, fix string) error {
	return diag.New(fmt.Sprintf("the fault %q %s", written, problem), fix)
}
