package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/vyre-runtime/vyre/actors/internal/guard"
	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/engine/ir"
	"github.com/vyre-runtime/vyre/engine/ptxstore"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/internal/policy"
	"github.com/vyre-runtime/vyre/internal/requests"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// client speaks to a tree as package vyre does.
type client struct {
	*Tree
	lastID atomic.Uint64
}

func options(t *testing.T, faults ...chaos.Fault) requests.Settings {
	store, err := ptxstore.Open(ptxstore.Options{MemoryOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	return requests.Settings{
		Devices: []gpu.Opener{chaos.New(1, faults...).Wrap(cpu.New(cpu.Options{}))},
		Policy: policy.Policy{
			RetryLoss: true, TimeLimit: time.Minute, QuarantineAfter: 6,
			Health: policy.Health{MaxRestarts: 5, Backoff: time.Millisecond, MaxBackoff: time.Millisecond, ProbeInterval: time.Hour},
		},
		Store: store,
	}
}

func spawn(t *testing.T, settings requests.Settings) *client {
	t.Helper()
	tree, err := Spawn(t.Context(), settings)
	if err != nil {
		t.Fatal(err)
	}
	c := &client{Tree: tree}
	t.Cleanup(c.stop)
	return c
}

func (c *client) stop() {
	c.Send(&requests.Shutdown{})
	<-c.Done()
}

// increment adds one to the first of its bytes.
func increment() *engine.Program {
	b := ir.NewBuilder("increment")
	data := b.Buffer("data", ir.Uint8)
	zero := b.Int(ir.Int64, 0)
	data.Store(zero, data.Load(zero).Add(b.Int(ir.Uint8, 1)))
	kernel, err := b.Build()
	if err != nil {
		panic(err)
	}
	program, _ := engine.FromIR(kernel)
	return program
}

func (c *client) startCompile() (requests.ID, chan requests.Compiled) {
	id := requests.ID(c.lastID.Add(1))
	reply := make(chan requests.Compiled, 1)
	c.Send(&requests.Compile{ID: id, Program: increment(), Reply: reply})
	return id, reply
}

func (c *client) compile() (requests.ID, error) {
	id, reply := c.startCompile()
	select {
	case answer := <-reply:
		return id, answer.Err
	case <-c.Done():
		return id, requests.ErrClosed
	}
}

func (c *client) dispatch(pipeline requests.ID) error {
	one := [3]int{1, 1, 1}
	reply := make(chan requests.Dispatched, 1)
	c.Send(&requests.Dispatch{
		ID: requests.ID(c.lastID.Add(1)), Pipeline: pipeline, Reply: reply,
		Shape: requests.LaunchConfig{Size: one, Block: one, HasBlock: true},
		Args:  []requests.Arg{{IsSlice: true, Data: []byte{41}, Size: 1, ReadBack: true}, {Data: []byte{1, 0, 0, 0, 0, 0, 0, 0}}},
	})
	select {
	case answer := <-reply:
		if answer.Err == nil && !bytes.Equal(answer.Outputs, []byte{42}) {
			return fmt.Errorf("got %v, want 42", answer.Outputs)
		}
		return answer.Err
	case <-c.Done():
		return requests.ErrClosed
	}
}

// The sweep crashes whichever actor gets the first message of a workload that
// includes a recovery, then the second, and so on.
func TestAPanicAtAnyMessageGoesUnnoticed(t *testing.T) {
	crashedActors := map[string]bool{}
	for n := int64(1); ; n++ {
		var seen atomic.Int64
		var log bytes.Buffer
		settings := options(t, chaos.Fault{Kind: chaos.Lost, At: 2})
		settings.Log = zerolog.New(zerolog.SyncWriter(&log))
		settings.BeforeReceive = func(name string, _ any) {
			if seen.Add(1) == n {
				crashedActors[name] = true
				panic("on purpose")
			}
		}
		c := spawn(t, settings)
		pipeline, err := c.compile()
		if err := errors.Join(err, c.plan(), c.dispatch(pipeline), c.dispatch(pipeline), c.plan()); err != nil {
			t.Fatalf("with a panic at message %d: %v", n, err)
		}
		c.Send(&requests.Release{Pipeline: pipeline})
		c.stop()
		if seen.Load() < n {
			break
		}
		if !strings.Contains(log.String(), "supervisor_test.go") {
			t.Fatalf("the panic at message %d left no stack in the log:\n%s", n, &log)
		}
	}
	if len(crashedActors) != 5 {
		t.Errorf("only these crashed: %v", crashedActors)
	}
}

func TestAnActorThatAlwaysPanicsFailsTheRequest(t *testing.T) {
	for _, victim := range []string{validationName, storeName, plannerName, deviceName, supervisorName} {
		var armed atomic.Bool
		settings := options(t)
		settings.BeforeReceive = func(name string, _ any) {
			if name == victim && armed.Load() {
				panic("on purpose")
			}
		}
		c := spawn(t, settings)
		armed.Store(true)
		_, err := c.compile()
		if victim == plannerName {
			err = c.plan()
		}
		_, isPanic := errors.AsType[*guard.PanicError](err)
		if treeGaveUp := victim == supervisorName && errors.Is(err, requests.ErrClosed); !isPanic && !treeGaveUp {
			t.Errorf("%s: got %v", victim, err)
		}
	}
}

func TestADispatchTouchesNeitherValidationNorTheStore(t *testing.T) {
	var mu sync.Mutex
	var receivers []string
	settings := options(t, chaos.Fault{Kind: chaos.Lost, At: 2})
	settings.BeforeReceive = func(name string, _ any) {
		mu.Lock()
		defer mu.Unlock()
		receivers = append(receivers, name)
	}
	c := spawn(t, settings)
	pipeline, err := c.compile()
	mu.Lock()
	receivers = nil
	mu.Unlock()
	if err := errors.Join(err, c.dispatch(pipeline), c.dispatch(pipeline)); err != nil {
		t.Fatal(err)
	}
	c.stop()
	slices.Sort(receivers)
	if !slices.Equal(slices.Compact(receivers), []string{deviceName, supervisorName}) {
		t.Errorf("the messages went to %q", receivers)
	}
}

// slowStore is always empty, and answers when it is told to.
type slowStore struct {
	proceed chan struct{}
	err     error
}

func (s slowStore) Get(ptxstore.Key) (string, bool, error) {
	<-s.proceed
	return "", false, s.err
}

func (s slowStore) Put(ptxstore.Key, string) error { return s.err }

func TestConcurrentCompilesShareOneLowering(t *testing.T) {
	const callers = 10
	var asked atomic.Int64
	settings := options(t)
	store := slowStore{proceed: make(chan struct{})}
	settings.Store = store
	settings.BeforeReceive = func(name string, _ any) {
		if name == storeName && asked.Add(1) == callers {
			close(store.proceed)
		}
	}
	c := spawn(t, settings)
	var replies []chan requests.Compiled
	for range callers {
		_, reply := c.startCompile()
		replies = append(replies, reply)
	}
	for _, reply := range replies {
		if err := (<-reply).Err; err != nil {
			t.Fatal(err)
		}
	}
	if got := c.State(); got.Lowered != 1 || got.Pipelines != callers {
		t.Errorf("got %+v", got)
	}
}

func TestAFailingStoreIsLoggedAndSurvivedUnlessStrict(t *testing.T) {
	for _, strict := range []bool{false, true} {
		var log bytes.Buffer
		settings := options(t)
		store := slowStore{proceed: make(chan struct{}), err: errors.New("the disk is full")}
		settings.Store, settings.StrictStore, settings.Log = store, strict, zerolog.New(zerolog.SyncWriter(&log))
		close(store.proceed)
		c := spawn(t, settings)
		_, err := c.compile()
		c.stop()
		if (err != nil) != strict || c.State().StoreErrors == 0 || !strings.Contains(log.String(), `"level":"error","error":"the disk is full"`) {
			t.Errorf("strict %v: got %v, %+v and the log\n%s", strict, err, c.State(), &log)
		}
	}
}
