package main

import (
	"maps"
	"slices"
	"sync"
)

// sources names the files that hold a group of kernels. Each kernel is written in CUDA and in Go,
// and the two versions are called twins.
type sources struct {
	// name is the base name of the group's .cu and .ptx files in testdata.
	name     string
	goSource []byte
	// hasOpenCL is set if testdata also has the kernels in OpenCL. Otherwise they are translated from
	// the CUDA text for PoCL.
	hasOpenCL bool
}

// suiteKernel is one kernel of the suite. make builds its workload, with each side of the problem
// divided by shrink, which is a power of two up to 16.
type suiteKernel struct {
	name    string
	make    func(shrink int) workload
	sources *sources
}

func (k suiteKernel) workload(shrink int) workload {
	w := k.make(shrink)
	w.name, w.sources = k.name, k.sources
	w.cachedExpected = sync.OnceValue(w.expected)
	return w
}

// kernels lists a group's kernels in order of name. The makers call their shrink parameter "by", as in
// 4096 / by.
func (s *sources) kernels(makers map[string]func(shrink int) workload) (all []suiteKernel) {
	for _, name := range slices.Sorted(maps.Keys(makers)) {
		all = append(all, suiteKernel{name, makers[name], s})
	}
	return all
}

// tuned are the kernels that the JIT is profiled and tuned on. suite is those and the held-out kernels.
var (
	tuned = slices.Concat(classics, profiled)
	suite = slices.Concat(tuned, heldOut)
)

func kernelNamed(name string) suiteKernel {
	return suite[slices.IndexFunc(suite, func(k suiteKernel) bool { return k.name == name })]
}
