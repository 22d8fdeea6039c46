package testenv

import (
	"testing"
	"time"

	"github.com/vyre-runtime/vyre/internal/backoff"
)

// Patience bounds a wait for something that must happen. It is long, since only a test that
// fails waits that long, and a machine may be very busy.
const Patience = 2 * time.Minute

// Eventually calls holds until it returns true. If that takes longer than [Patience], it ends
// the test with the message "gave up waiting until " + what.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	waits := backoff.Waits{First: 10 * time.Microsecond, Limit: 10 * time.Millisecond}
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(waits.Next())
	}
}
