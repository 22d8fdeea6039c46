package remote

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/internal/diag"
)

const (
	maxLineBytes = 1024 // a longer line is split
	tailLines    = 8
)

var stackTraceStart = regexp.MustCompile(`^goroutine \d+ .*\]:$`)

// output receives what a worker prints. It logs each line, and keeps the last few for the error message if
// the worker dies.
type output struct {
	log zerolog.Logger

	mu      sync.Mutex
	partial []byte
	tail    []string
	// inTrace is set once a Go stack trace begins. Its lines are kept out of the tail,
	// since they would push out the panic's message.
	inTrace bool
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, b := range p {
		if b != '\n' {
			o.partial = append(o.partial, b)
		}
		if b == '\n' || len(o.partial) == maxLineBytes {
			o.endLine()
		}
	}
	return len(p), nil
}

func (o *output) endLine() {
	line := string(bytes.TrimRight(o.partial, " \t\r"))
	o.partial = o.partial[:0]
	if line == "" {
		return
	}
	level := zerolog.DebugLevel
	o.inTrace = o.inTrace || stackTraceStart.MatchString(line)
	if !o.inTrace {
		level = zerolog.InfoLevel
		if len(o.tail) == tailLines {
			o.tail = o.tail[1:]
		}
		o.tail = append(o.tail, line)
	}
	o.log.WithLevel(level).Str("line", line).Msg("worker output")
}

// quoteTail returns the last lines as one quoted line, or "" if nothing was printed.
func (o *output) quoteTail() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.endLine()
	if len(o.tail) == 0 {
		return ""
	}
	return "it last printed " + strconv.Quote(diag.ForeignText(strings.Join(o.tail, "\n")))
}
