package wire

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"time"
)

func TestALineKeepsItsOrderWhicheverWayTheBytesGo(t *testing.T) {
	from, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer from.Close()
	shared := make([]byte, SharedBytes)
	want := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	service := NewChannel(to, shared, ServiceEnd, runtime.Gosched)
	worker := NewChannel(from, shared, WorkerEnd, runtime.Gosched)
	go func() {
		defer to.Close()
		random := rand.New(rand.NewPCG(1, 1))
		for rest := want; len(rest) > 0; {
			n, _ := service.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(17)))])
			rest = rest[n:]
			if random.IntN(20) == 0 {
				time.Sleep(2 * spinLimit)
			}
		}
	}()
	got, err := io.ReadAll(worker)
	if err != nil || !bytes.Equal(got, want) || worker.received == 0 || worker.received == uint64(len(want)) {
		t.Errorf("%d of %d bytes came, %d of them by the socket, with %v", len(got), len(want), worker.received, err)
	}
}
