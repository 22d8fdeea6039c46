package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vyre-runtime/vyre"
)

func init() { register("state/search", searchUnderKills) }

const searchKernels = `package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// Distances gives a deleted row a large one.
func Distances(t *kernel.Thread, rows []float32, live []uint32, query, distances []float32) {
	if row := t.Global.X; row < len(distances) {
		sum := float32(1e30)
		if live[row] != 0 {
			sum = 0
			for i, q := range query {
				d := rows[row*len(query)+i] - q
				sum += d * d
			}
		}
		distances[row] = sum
	}
}

func Nearest(t *kernel.Thread, distances []float32, nearest []uint32) {
	best := 0
	for row, distance := range distances {
		if distance < distances[best] {
			best = row
		}
	}
	nearest[0] = uint32(best)
}`

const (
	searchWidth   = 384
	searchClients = 4
	killInterval  = 2 * time.Second
)

// searchService finds the row of an index that is nearest to a query. Each client owns one row, which
// it repeatedly fills and deletes.
type searchService struct {
	rows              *vyre.Buffer[float32]
	live              *vyre.Buffer[uint32]
	query, appendRow  *vyre.Sequence
	answers, timedOut atomic.Int64
}

func randomVector(random *rand.Rand, length int) []float32 {
	vector := make([]float32, length)
	for i := range vector {
		vector[i] = random.Float32()*2 - 1
	}
	return vector
}

// searchUnderKills kills the worker while clients use a [searchService]. It fails on any wrong answer,
// and on any error but an impatient client's timeout.
func searchUnderKills(s *session) {
	s.needWorkers()
	rt := s.start(s.cpuWorker(), vyre.Config{})
	count := s.scaled(300_000_000 / 4 / searchWidth)
	live := make([]uint32, count)
	for row := searchClients; row < count; row++ {
		live[row] = 1
	}
	service := &searchService{
		rows: must(vyre.Upload(s.ctx, rt, randomVector(rand.New(rand.NewPCG(1, 0)), count*searchWidth))),
		live: must(vyre.Upload(s.ctx, rt, live)),
	}
	distances := must(rt.CompileGo(s.ctx, searchKernels, "Distances"))
	nearest := must(rt.CompileGo(s.ctx, searchKernels, "Nearest"))
	service.query = must(rt.Record(s.ctx, func(r *vyre.Recorder) {
		found := vyre.Temp[float32](r, count)
		r.Dispatch(distances, vyre.Threads(count), service.rows, service.live, vyre.Param(0), found)
		r.Dispatch(nearest, oneThread, found, vyre.Param(1))
	}))
	service.appendRow = must(rt.Record(s.ctx, func(r *vyre.Recorder) {
		r.Copy(vyre.ParamBuffer[float32](r, 0, searchWidth), vyre.Param(2))
		r.Fill(vyre.ParamBuffer[uint32](r, 1, 1), 1)
	}))
	check(service.rows.Prefetch(s.ctx))

	kills, interval := 4, killInterval
	if s.quick {
		kills, interval = 1, killInterval/4
	}
	var stop atomic.Bool
	var clients sync.WaitGroup
	var errs [searchClients]error
	for client := range errs {
		clients.Go(func() { errs[client] = service.runClient(s.ctx, client, &stop) })
	}
	s.cleanup(func() { stop.Store(true) })
	for range kills {
		time.Sleep(interval)
		check(onlyChild().Kill())
	}
	time.Sleep(interval)
	stop.Store(true)
	clients.Wait()
	check(errors.Join(errs[:]...))
	s.report(row{unit: "answers", ours: float64(service.answers.Load()),
		note: fmt.Sprintf("all right, with %d restarts and %d requests given up", rt.Stats().Restarts, service.timedOut.Load())})
}

// runClient appends a vector, checks that a query finds it, deletes it, and checks that a query does not
// find it, until stop is set. Every second client is impatient: it gives up on a request after a short time.
func (service *searchService) runClient(ctx context.Context, row int, stop *atomic.Bool) error {
	random := rand.New(rand.NewPCG(2, uint64(row)))
	isPatient := row%2 == 0
	slot := service.rows.Slice(row*searchWidth, (row+1)*searchWidth)
	flag := service.live.Slice(row, row+1)
	vector := randomVector(random, searchWidth)
	isLive := false
	request := func(ctx context.Context, isQuery bool) error {
		switch got := []uint32{0}; {
		case isQuery:
			if err := service.query.Run(ctx, vyre.In(vector), vyre.Out(got)); err != nil {
				return err
			}
			if (int(got[0]) == row) != isLive {
				return fmt.Errorf("client %d found row %d, while its own is live: %v", row, got[0], isLive)
			}
			service.answers.Add(1)
		case isLive:
			if err := flag.Write(ctx, 0, got); err != nil {
				return err
			}
			isLive = false
		default:
			next := randomVector(random, searchWidth)
			if err := service.appendRow.Run(ctx, slot, flag, vyre.In(next)); err != nil {
				return err
			}
			vector, isLive = next, true
		}
		return nil
	}
	for i := 0; !stop.Load(); i++ {
		patience := time.Minute
		if !isPatient {
			patience = time.Duration(random.Int64N(int64(400 * time.Millisecond)))
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		isQuery := i%2 == 1
		err := request(ctx, isQuery)
		cancel()
		if !isPatient && errors.Is(err, context.DeadlineExceeded) {
			service.timedOut.Add(1)
		} else if err != nil {
			return err
		}
	}
	return nil
}
