package supervisor

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/internal/requests"
)

func (c *client) plan() error {
	c.Measure(&requests.Measured{Device: c.Devices()[0].Name, Waves: 1, KernelTime: time.Millisecond, Overhead: time.Microsecond})
	answer := c.Plan(requests.Plan{Request: frontier.Request{Waves: make([]frontier.Wave, 3), Dependencies: []frontier.Dependency{{Before: 2, After: 0}}}})
	if answer.Err == nil && !reflect.DeepEqual(answer.Plan.Groups, [][]int{{1, 2}, {0}}) {
		return fmt.Errorf("got the groups %v", answer.Plan.Groups)
	}
	return answer.Err
}

func TestCallersQueuedBehindACrashOfThePlannerAreAnswered(t *testing.T) {
	var seen atomic.Int64
	settings := options(t)
	settings.BeforeReceive = func(name string, _ any) {
		if name == plannerName && seen.Add(1)%97 == 0 && seen.Load() < 97*maxPlanAttempts {
			panic("on purpose")
		}
	}
	c := spawn(t, settings)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 100 {
				if err := c.plan(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	c.stop()
	if !errors.Is(c.plan(), requests.ErrClosed) {
		t.Errorf("a stopped tree answered %v", c.plan())
	}
}
