package gofront

import (
	"fmt"
	"strings"

	"github.com/vyre-runtime/vyre/engine/internal/tree"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// refusal is the panic value that carries a compile error up to recoverRefusal or catchRefusal.
type refusal struct{ err error }

func refuse(at tree.Position, message, fix string) { panic(refusal{at.Error(message, fix)}) }

// recoverRefusal is deferred by each exported function, and turns a panic into its error.
func recoverRefusal(r Request, err *error) {
	switch failure := recover().(type) {
	case nil:
	case refusal:
		*err = failure.err
	default:
		*err = diag.At(r.Files[0].Name, 0, fmt.Sprintf("the kernel compiler failed: %v", failure), "report this as a bug in vyre, with the file")
	}
}

func catchRefusal(work func()) (err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case refusal:
			err = failure.err
		default:
			panic(failure)
		}
	}()
	work()
	return nil
}

// brief shortens text that comes from the user's source to one line of bounded length, for a message.
func brief(message string) string {
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > maxMessageBytes {
		return strings.ToValidUTF8(message[:maxMessageBytes], "") + "..."
	}
	return message
}
