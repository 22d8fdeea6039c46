//go:build linux

package service

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/png"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/vyre-runtime/vyre/integration/internal/harness"

	"github.com/vyre-runtime/vyre/internal/testenv"
)

// blurService is the example, running as its users would run it.
type blurService struct {
	*exec.Cmd
	url, admin string
}

func startBlur(t *testing.T, args ...string) blurService {
	program := harness.RunnerAt(t, harness.BuildProgram(t, "./examples/blur"))
	command, urls := startServing(t, program, append(args, "-listen", "127.0.0.1:0", "-admin", "127.0.0.1:0")...)
	s := blurService{command, urls[0] + "/blur", urls[1]}
	testenv.Eventually(t, "the service is ready", func() bool { return statusOf(t, s.admin+"/readyz") == http.StatusOK })
	return s
}

// blurCase is a picture of noise, and the same blurred in plain Go.
type blurCase struct {
	file   []byte
	radius int
	want   *image.RGBA
}

func newBlurCase(seed uint64) blurCase {
	random := rand.New(rand.NewPCG(seed, 8))
	picture := image.NewRGBA(image.Rect(0, 0, 60+random.IntN(60), 40+random.IntN(60)))
	for i := range picture.Pix {
		picture.Pix[i] = 255
		if i%4 != 3 {
			picture.Pix[i] = uint8(random.Uint32())
		}
	}
	var file bytes.Buffer
	_ = png.Encode(&file, picture)
	c := blurCase{file: file.Bytes(), radius: 30 + random.IntN(35)}
	c.want = tent(tent(picture, c.radius, image.Pt(1, 0)), c.radius, image.Pt(0, 1))
	return c
}

func tent(from *image.RGBA, radius int, along image.Point) *image.RGBA {
	to, size := image.NewRGBA(from.Rect), from.Rect.Max
	for i := range size.X * size.Y {
		var r, g, b, total int
		for step := -radius; step <= radius; step++ {
			at := image.Pt(i%size.X, i/size.X).Add(along.Mul(step))
			weight := radius + 1 - max(step, -step)
			p := from.RGBAAt(min(max(at.X, 0), size.X-1), min(max(at.Y, 0), size.Y-1))
			r += weight * int(p.R)
			g += weight * int(p.G)
			b += weight * int(p.B)
			total += weight
		}
		to.SetRGBA(i%size.X, i/size.X, color.RGBA{uint8((r + total/2) / total), uint8((g + total/2) / total), uint8((b + total/2) / total), 255})
	}
	return to
}

func (c blurCase) check(t *testing.T, status int, body []byte) {
	decoded, err := png.Decode(bytes.NewReader(body))
	if got, _ := decoded.(*image.RGBA); status != http.StatusOK || got == nil {
		t.Errorf("got status %d, %v: %.200s", status, err, body)
	} else if got.Rect != c.want.Rect || !bytes.Equal(got.Pix, c.want.Pix) {
		t.Errorf("the picture with radius %d is wrong", c.radius)
	}
}

func TestNoRequestFailsWhileTheExampleServiceLosesItsWorkers(t *testing.T) {
	s := startBlur(t, "-cpu-workers", "2")
	var served [6]atomic.Int64
	var clients sync.WaitGroup
	var done atomic.Bool
	defer clients.Wait()
	defer done.Store(true)
	for i := range served {
		c := newBlurCase(uint64(i))
		clients.Go(func() {
			for ; !done.Load() && !t.Failed(); served[i].Add(1) {
				status, body := fetch(t, http.MethodPost, fmt.Sprint(s.url, "?radius=", c.radius), bytes.NewReader(c.file))
				c.check(t, status, body)
			}
		})
	}
	// A dispatch is promised one retry, so each kill waits until the requests of the last kill have ended.
	// The kills go on until some have met a running kernel.
	kills := 0.0
	for ; kills < 8 || scrape(t, s.admin, `vyre_recovery_events_total{kind="dispatch_retried"}`) < 3; kills++ {
		for i := range served {
			before := served[i].Load()
			testenv.Eventually(t, "each client is served again", func() bool { return served[i].Load() > before })
		}
		workers := harness.WorkersOf(s.Process.Pid)
		if len(workers) != 2 || kills == 300 {
			t.Fatalf("the workers are %v after %v kills", workers, kills)
		}
		if err := syscall.Kill(workers[int(kills)%2], syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "the worker is replaced", func() bool { return scrape(t, s.admin, "vyre_recovery_duration_seconds_count") > kills })
		if statusOf(t, s.admin+"/readyz") != http.StatusOK || statusOf(t, s.admin+"/livez") != http.StatusOK {
			t.Error("a health check failed")
		}
	}
	done.Store(true)
	clients.Wait()

	requests := 0.0
	for i := range served {
		requests += float64(served[i].Load())
	}
	for series, want := range map[string]float64{
		`vyre_dispatches_total{outcome="ok"}`: 2 * requests, "vyre_dispatch_duration_seconds_count": 2 * requests,
		`vyre_device_restarts_total{class="lost"}`: kills, "vyre_queue_depth": 0, `vyre_device_state{device="cpu:1",state="up"}`: 1,
	} {
		if got := scrape(t, s.admin, series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	t.Logf("%v requests, %v kills", requests, kills)
}

func TestTheExampleServiceRefusesWhatIsPastItsLimits(t *testing.T) {
	s := startBlur(t, "-cpu-workers", "1")
	c := newBlurCase(1)
	// The header claims ten gigapixels.
	bomb := bytes.Clone(c.file)
	binary.BigEndian.PutUint64(bomb[16:], 100_000<<32|100_000)
	binary.BigEndian.PutUint32(bomb[29:], crc32.ChecksumIEEE(bomb[12:29]))
	for name, bad := range map[string]struct {
		query string
		body  []byte
		want  int
	}{
		"a bomb": {"", bomb, 413}, "33 MiB": {"", make([]byte, 33<<20), 413}, "text": {"", []byte("hello"), 415}, "nothing": {"", nil, 415},
		"half a file": {"", c.file[:len(c.file)/2], 400}, "a wide radius": {"?radius=65", c.file, 400}, "a word": {"?radius=<b>", c.file, 400},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+bad.query, bytes.NewReader(bad.body))
		request.Header.Set("Expect", "100-continue")
		if status, body, err := exchange(request); status != bad.want || !bytes.Contains(body, []byte(" Fix: ")) {
			t.Errorf("%s got %d %q, %v; want %d", name, status, body, err, bad.want)
		}
	}
	if got := scrape(t, s.admin, "vyre_dispatch_duration_seconds_count"); got != 0 {
		t.Errorf("%v dispatches for bad requests", got)
	}
}

func TestTheExampleServiceFinishesItsRequestsWhenItIsStopped(t *testing.T) {
	s := startBlur(t, "-cpu-workers", "1")
	c := newBlurCase(2)
	workers := harness.WorkersOf(s.Process.Pid)
	accepted := make(chan struct{})
	body, upload := io.Pipe()
	defer upload.Close()
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(accepted) }})
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprint(s.url, "?radius=", c.radius), body)
	request.Header.Set("Expect", "100-continue")
	var client sync.WaitGroup
	client.Go(func() {
		status, body, _ := exchange(request)
		c.check(t, status, body)
	})

	<-accepted
	harness.WantError(t, s.Process.Signal(syscall.SIGTERM), nil)
	testenv.Eventually(t, "it is not ready", func() bool { return statusOf(t, s.admin+"/readyz") == http.StatusServiceUnavailable })
	if status := statusOf(t, s.admin+"/livez"); status != http.StatusOK {
		t.Errorf("the liveness of a service that drains is %d", status)
	}
	_, _ = upload.Write(c.file)
	upload.Close()
	client.Wait()
	if err := s.Wait(); err != nil || len(workers) != 1 || syscall.Kill(workers[0], 0) == nil {
		t.Errorf("it ended with %v; its workers were %v, and should be gone", err, workers)
	}
}
