package main

import (
	_ "embed"
	"strings"

	"github.com/vyre-runtime/vyre/engine"
	"github.com/vyre-runtime/vyre/gpu"
)

func init() {
	for _, k := range suite {
		register("lowering/"+k.name, func(s *session) {
			r := s.goAgainstCUDA(k)
			r.name = ""
			s.report(r)
		})
	}
	register("lowering/suite", func(s *session) {
		var rows []row
		for _, k := range suite {
			rows = append(rows, s.goAgainstCUDA(k))
		}
		s.summarise("", rows, nil, atMost(1.15))
	})
}

func (s *session) goAgainstCUDA(k suiteKernel) row {
	return once(s, "lowering/"+k.name, func() row {
		defer s.close()
		d := s.open(s.cpu(0))
		w := s.workload(k)
		best := s.bestTimes(s.repeating(s.prepareGo(d, w, goProgram(w)).run), s.repeating(s.prepareNvcc(d, w).run))
		return row{name: k.name, unit: "ms", ours: ms(best[0]), peer: ms(best[1]), peerName: "nvcc's PTX", target: atMost(1.15), note: "on the CPU device"}
	})
}

//go:embed gokernels_source.go
var goSource []byte

// goProgram reads a workload's kernel in Go. Its name is in camel case: histogram_shared is HistogramShared.
func goProgram(w workload) *engine.Program {
	var entry string
	for word := range strings.SplitSeq(w.name, "_") {
		entry += strings.ToUpper(word[:1]) + word[1:]
	}
	return must(engine.FromGo(w.sources.name+".go", w.sources.goSource, entry))
}

// prepareGo is [session.prepareNvcc] for the workload's kernel in Go. That kernel may take only the last
// few of the workload's scalars, since a slice carries its own length.
func (s *session) prepareGo(d gpu.Device, w workload, program *engine.Program) *preparedLaunch {
	if !d.Profile().IsCPU { // as the runtime does
		program = must(program.Specialize([3]int{w.block[0], w.block[1], 1}))
	}
	text := must(engine.Lower(program, engine.TargetFor(d.Profile())))
	p := prepareLaunch(s.ctx, d, w, gpu.Module{File: w.name + ".ptx", PTX: text, Entry: program.Entry()})
	params := program.Params()
	scalars := len(params) - len(w.buffers)
	for i, bits := range w.scalars[len(w.scalars)-scalars:] {
		p.addValue(int(bits), params[i].Size)
	}
	var last gpu.Memory
	for i, data := range w.buffers {
		last = p.addBuffer(data)
		p.addValue(len(data)/params[scalars+i].Size, 8)
	}
	status := make([]byte, program.StatusBytes())
	got := w.freshOutput()
	statusMemory := p.addBuffer(status)
	p.run()
	check(d.Read(s.ctx, statusMemory, 0, status))
	check(program.Trap(status))
	check(d.Read(s.ctx, last, 0, got))
	w.verify("the kernel in Go", got)
	return p
}
