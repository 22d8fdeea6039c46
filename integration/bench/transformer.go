package main

import (
	_ "embed"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/algo"
	"github.com/vyre-runtime/vyre/engine/kernel"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/chaos"
)

func init() { register("sequence/transformer", decodeTokens) }

//go:embed transformer_source.go
var transformerSource string

// The shape of a 15-million-parameter Llama.
const (
	modelWidth, hiddenWidth = 288, 768
	layers, heads           = 6, modelWidth / headWidth
	fullVocabulary          = 32000
	// cacheStride is the number of floats in the KV cache for each position: a key and a value for each layer.
	cacheStride = layers * 2 * modelWidth
)

// weights is a model's parameters: slices on the host, or views of one buffer.
type weights[M any] struct {
	tokens, positions, output M
	layers                    [layers]struct{ query, key, value, mixed, gate, up, down M }
}

// layOut builds the weights by calling take for each matrix, always in the same order. A matrix that
// multiplies a vector has a row for each output.
func layOut[M any](vocabulary int, take func(rows, columns int) M) (w weights[M]) {
	w.tokens = take(vocabulary, modelWidth)
	w.positions = take(maxPositions, modelWidth)
	w.output = take(vocabulary, modelWidth)
	for i := range w.layers {
		l := &w.layers[i]
		for _, square := range []*M{&l.query, &l.key, &l.value, &l.mixed} {
			*square = take(modelWidth, modelWidth)
		}
		l.gate = take(hiddenWidth, modelWidth)
		l.up = take(hiddenWidth, modelWidth)
		l.down = take(modelWidth, hiddenWidth)
	}
	return w
}

// decoder takes a token and its position, and returns the next token.
type decoder func(token, position int) int

func decode(next decoder, count int) []int {
	tokens := []int{1}
	for position := range count {
		tokens = append(tokens, next(tokens[position], position))
	}
	return tokens
}

// decodeTokens times a transformer's decoder. It must give the same tokens as plain Go, with and without
// injected faults.
func decodeTokens(s *session) {
	s.needWorkers()
	vocabulary := s.scaled(fullVocabulary)
	count := max(s.scaled(maxPositions), 8)
	random := rand.New(rand.NewPCG(3, 4))
	var all []float32
	host := layOut(vocabulary, func(rows, columns int) []float32 {
		matrix := randomVector(random, rows*columns)
		for i := range matrix {
			matrix[i] *= float32(math.Sqrt(3 / float64(columns)))
		}
		all = append(all, matrix...)
		return matrix
	})
	inGo := plainDecoder(transposeWeights(host), vocabulary)
	want := decode(inGo, count)
	mustMatch := func(next decoder) {
		if got := decode(next, count); !slices.Equal(got, want) {
			failf("the tokens are %v, and plain Go's %v", got, want)
		}
	}

	faults := chaos.New(1, chaos.Fault{Kind: chaos.Lost, At: count / 4}, chaos.Fault{Kind: chaos.Kill, At: count / 2}, chaos.Fault{Kind: chaos.Stale, At: count})
	mustMatch(s.recordedDecoder(faults.Wrap(s.cpuWorker()), all, vocabulary, new(time.Duration)))
	if met := faults.Stats().Injected; met[chaos.Lost]+met[chaos.Kill]+met[chaos.Stale] != 3 {
		failf("the faults that happened are %v", met)
	}

	var inKernels time.Duration
	var shares []float64
	ours := s.recordedDecoder(s.cpuWorker(), all, vocabulary, &inKernels)
	times := s.bestTimes(func() time.Duration {
		inKernels = 0
		took := timed(func() { mustMatch(ours) })
		shares = append(shares, 100*(1-inKernels.Seconds()/took.Seconds()))
		return took
	}, func() time.Duration { return timed(func() { decode(inGo, count) }) })
	s.report(row{name: "outside-kernels", unit: "%", ours: slices.Min(shares), target: atMost(5)})
	s.report(row{name: "speed", unit: "tokens/s", ours: rate(float64(count), times[0]), peer: rate(float64(count), times[1]), peerName: "plain Go", target: atLeast(1.7)})
}

// recordedDecoder returns a decoder that runs one sequence for each token. It adds the time spent in
// kernels to *inKernels.
func (s *session) recordedDecoder(device gpu.Opener, all []float32, vocabulary int, inKernels *time.Duration) decoder {
	rt := s.start(device, vyre.Config{})
	kernels := map[string]*vyre.Pipeline{}
	for _, entry := range []string{"Embed", "Normalize", "Accumulate", "Attend", "Mix", "Gate", "Choose"} {
		kernels[entry] = must(rt.CompileGo(s.ctx, transformerSource, entry))
	}
	rest := must(vyre.Upload(s.ctx, rt, all, vyre.ReadOnly()))
	cache := must(vyre.NewBuffer[float32](s.ctx, rt, maxPositions*cacheStride))
	w := layOut(vocabulary, func(rows, columns int) (matrix *vyre.Buffer[float32]) {
		matrix, rest = rest.Slice(0, rows*columns), rest.Slice(rows*columns, rest.Len())
		return matrix
	})

	sequence := must(rt.Record(s.ctx, func(r *vyre.Recorder) {
		token := vyre.Param(0)
		position := vyre.Param(1)
		row := vyre.ParamBuffer[float32](r, 2, cacheStride)
		chosen := vyre.Param(3)
		temp := func(length int) *vyre.Buffer[float32] { return vyre.Temp[float32](r, length) }
		x := temp(modelWidth)
		normal := temp(modelWidth)
		query := temp(modelWidth)
		mixed := temp(modelWidth)
		gate := temp(hiddenWidth)
		up := temp(hiddenWidth)
		attention := temp(heads * maxPositions)
		logits := temp(vocabulary)
		wide := vyre.Threads(modelWidth).Block(modelWidth / 3)
		project := func(in, matrix, out *vyre.Buffer[float32]) {
			algo.RecordMatVec(r, out, matrix, in, out.Len(), in.Len())
		}

		r.Dispatch(kernels["Embed"], wide, w.tokens, w.positions, token, position, x)
		for i, l := range w.layers {
			keys, values := 2*i*modelWidth, (2*i+1)*modelWidth
			r.Dispatch(kernels["Normalize"], wide, x, normal)
			project(normal, l.query, query)
			project(normal, l.key, row.Slice(keys, values))
			project(normal, l.value, row.Slice(values, values+modelWidth))
			r.Dispatch(kernels["Attend"], vyre.Grid(1, heads).Block(maxPositions), query, cache.Slice(keys, cache.Len()), cacheStride, position, attention)
			r.Dispatch(kernels["Mix"], wide, attention, cache.Slice(values, cache.Len()), cacheStride, position, mixed)
			project(mixed, l.mixed, normal)
			r.Dispatch(kernels["Accumulate"], wide, normal, x)
			r.Dispatch(kernels["Normalize"], wide, x, normal)
			project(normal, l.gate, gate)
			project(normal, l.up, up)
			r.Dispatch(kernels["Gate"], vyre.Threads(hiddenWidth), gate, up)
			project(up, l.down, normal)
			r.Dispatch(kernels["Accumulate"], wide, normal, x)
		}
		r.Dispatch(kernels["Normalize"], wide, x, normal)
		project(normal, w.output, logits)
		r.Dispatch(kernels["Choose"], oneThread, logits, chosen)
	}))
	chosen := []int32{0}
	return func(token, position int) int {
		row := cache.Slice(position*cacheStride, (position+1)*cacheStride)
		*inKernels += must(sequence.RunWithReport(s.ctx, token, position, row, vyre.Out(chosen))).KernelTime
		return int(chosen[0])
	}
}

// transposeWeights gives each matrix that multiplies a vector a row for each input, as projectInGo needs.
func transposeWeights(w weights[[]float32]) weights[[]float32] {
	transpose := func(matrix *[]float32, inputs int) {
		outputs := len(*matrix) / inputs
		transposed := make([]float32, len(*matrix))
		for i, v := range *matrix {
			transposed[i%inputs*outputs+i/inputs] = v
		}
		*matrix = transposed
	}
	transpose(&w.output, modelWidth)
	for i := range w.layers {
		l := &w.layers[i]
		for _, matrix := range []*[]float32{&l.query, &l.key, &l.value, &l.mixed, &l.gate, &l.up} {
			transpose(matrix, modelWidth)
		}
		transpose(&l.down, hiddenWidth)
	}
	return w
}

// projectInGo multiplies a matrix by x. It adds the product to out if accumulate is set, and otherwise
// overwrites out. It splits the outputs among the cores, and takes four rows of the matrix at a time. The
// matrix has a row for each input, which in plain Go is a quarter faster than a row for each output.
func projectInGo(x, matrix []float32, accumulate bool, out []float32) {
	var all sync.WaitGroup
	width := len(out)
	cores := runtime.GOMAXPROCS(0)
	for core := range cores {
		all.Go(func() {
			lo, hi := width*core/cores, width*(core+1)/cores
			sums := make([]float32, hi-lo)
			row := func(k int) []float32 { return matrix[k*width+lo:][:len(sums)] }
			for k := 0; k < len(x); k += 4 {
				a := row(k)
				b := row(k + 1)
				c := row(k + 2)
				d := row(k + 3)
				xa := x[k]
				xb := x[k+1]
				xc := x[k+2]
				xd := x[k+3]
				for i, sum := range sums {
					sums[i] = sum + float32(xa*a[i]) + float32(xb*b[i]) + float32(xc*c[i]) + float32(xd*d[i])
				}
			}
			for i, sum := range sums {
				if accumulate {
					sum += out[lo+i]
				}
				out[lo+i] = sum
			}
		})
	}
	all.Wait()
}

func normalizeInGo(x, out []float32) {
	var sum float32
	for _, v := range x {
		sum += float32(v * v)
	}
	scale := kernel.Sqrt32(sum/float32(len(x)) + 1e-5)
	for i, v := range x {
		out[i] = v / scale
	}
}

// plainDecoder returns a decoder in plain Go. Where a kernel's threads have no work in common, it calls the
// kernel as an ordinary function, once for each thread.
func plainDecoder(w weights[[]float32], vocabulary int) decoder {
	temp := func(length int) []float32 { return make([]float32, length) }
	x := temp(modelWidth)
	normal := temp(modelWidth)
	query := temp(modelWidth)
	mixed := temp(modelWidth)
	gate := temp(hiddenWidth)
	up := temp(hiddenWidth)
	attention := temp(heads * maxPositions)
	logits := temp(vocabulary)
	cache := temp(maxPositions * cacheStride)
	const overwrite, accumulate = false, true
	t := new(kernel.Thread)
	each := func(count int, work func()) {
		for t.Global.X = range count {
			work()
		}
	}
	return func(token, position int) int {
		each(modelWidth, func() { Embed(t, w.tokens, w.positions, token, position, x) })
		for i, l := range w.layers {
			keys, values := cache[2*i*modelWidth:], cache[(2*i+1)*modelWidth:]
			normalizeInGo(x, normal)
			projectInGo(normal, l.query, overwrite, query)
			projectInGo(normal, l.key, overwrite, keys[position*cacheStride:][:modelWidth])
			projectInGo(normal, l.value, overwrite, values[position*cacheStride:][:modelWidth])
			for t.Global.Y = range heads {
				each(position+1, func() { Attend(t, query, keys, cacheStride, position, attention) })
			}
			each(modelWidth, func() { Mix(t, attention, values, cacheStride, position, mixed) })
			projectInGo(mixed, l.mixed, accumulate, x)
			normalizeInGo(x, normal)
			projectInGo(normal, l.gate, overwrite, gate)
			projectInGo(normal, l.up, overwrite, up)
			each(hiddenWidth, func() { Gate(t, gate, up) })
			projectInGo(up, l.down, accumulate, x)
		}
		normalizeInGo(x, normal)
		projectInGo(normal, w.output, overwrite, logits)
		chosen := []int32{0}
		Choose(t, logits, chosen)
		return int(chosen[0])
	}
}
