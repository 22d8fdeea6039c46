package monitor_test

import (
	"context"
	"encoding/base64"
	"flag"
	"math"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu/chaos"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/graph"
)

var picture = flag.String("picture", "", "save a picture of the page under a minute of load to this `file`")

func TestTakeThePictureForTheManual(t *testing.T) {
	if *picture == "" {
		t.Skip("it takes a minute; pass -picture ../docs/status-page.png")
	}
	device := func(name string, faults *chaos.Injector) *moody {
		return newMoody(faults.Wrap(cpu.New(cpu.Options{Name: name, Cores: 1, MemoryBytes: 256 << 20})))
	}
	firstFaults, secondFaults := chaos.New(1), chaos.New(2)
	second := device("cpu:1", secondFaults)
	w := watch(t, vyre.Config{ProbeInterval: time.Second}, device("cpu:0", firstFaults), second)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	server := httptest.NewServer(w.monitor.Page())
	defer server.Close()
	b := openBrowser(t, server.URL)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": "dark"}}})

	start := time.Now()
	for range 4 {
		go func() {
			data := make([]uint32, 1<<17)
			for ctx.Err() == nil {
				time.Sleep(time.Duration((11 + 5*math.Sin(time.Since(start).Seconds()/5)) * float64(time.Millisecond)))
				_ = w.double.Dispatch(ctx, vyre.Threads(len(data)), vyre.InOut(data))
			}
		}()
	}
	lose := func(faults *chaos.Injector) {
		check(faults.Add(chaos.Fault{Kind: chaos.Lost, At: 3}))
	}
	at := func(seconds time.Duration) { time.Sleep(time.Until(start.Add(seconds * time.Second))) }
	at(12)
	lose(firstFaults)
	at(26)
	second.refuses.Store(true)
	lose(secondFaults)
	at(35)
	second.refuses.Store(false)
	at(44)
	random := rand.New(rand.NewPCG(1, 1))
	roads := must(graph.Upload(ctx, w.Runtime, must(graph.New(ctx, func(yield func(graph.Edge) bool) {
		for i := int64(0); i < 400_000 && yield(graph.Edge{From: i / 4, To: random.Int64N(100_000)}); {
			i++
		}
	}, graph.Options{}))))
	for source := range int64(6) {
		must(roads.BFS(ctx, source))
	}
	at(52)
	lose(firstFaults)
	at(56)
	for range 6 {
		check(must(w.CompileGo(ctx, source, "")).Dispatch(ctx, block, must(vyre.NewBuffer[uint32](ctx, w.Runtime, 7<<20))))
	}
	at(60)
	b.resize(1400, b.eval("document.body.scrollHeight"))
	at(62)
	check(os.WriteFile(*picture, must(base64.StdEncoding.DecodeString(b.call("Page.captureScreenshot", object{})["data"].(string))), 0o644))
}
