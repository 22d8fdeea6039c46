//go:build cudatest && cgo && linux

package main

// #include <cuda.h>
import "C"

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"unsafe"
)

// graph is a CUgraph, or a CUgraphExec, which is a copy of one.
type graph struct {
	nodes []graphNode
	// origin is the CUgraph of a CUgraphExec.
	origin handle
	// lastLaunch covers a CUgraphExec's launches so far.
	lastLaunch clock
}

type graphNode struct {
	handle handle
	after  []int
	kernel kernelLaunch
}

func (g *graph) indexOf(node handle) int {
	return slices.IndexFunc(g.nodes, func(n graphNode) bool { return n.handle == node })
}

func graphCreate(c *call) result {
	if arg[C.uint](c, 1) != 0 {
		return invalidValue
	}
	h := c.newHandle()
	c.context.graphs[h] = &graph{}
	put(c, 0, h)
	return success
}

// readNode copies a node's parameters, and the arguments that they point to.
func (c *call) readNode(address uint64, cooperative bool) (kernelLaunch, result) {
	if address == 0 {
		return kernelLaunch{}, invalidValue
	}
	var p C.CUDA_KERNEL_NODE_PARAMS_v1
	words := c.read(address, int(unsafe.Sizeof(p)))
	word := func(offset uintptr) uint64 { return binary.LittleEndian.Uint64(words[offset:]) }
	number := func(offset uintptr) int { return int(binary.LittleEndian.Uint32(words[offset:])) }
	if word(unsafe.Offsetof(p.extra)) != 0 {
		return kernelLaunch{}, C.CUDA_ERROR_NOT_SUPPORTED
	}
	k := kernelLaunch{function: handle(word(unsafe.Offsetof(p._func)))}
	k.Grid = [3]int{number(unsafe.Offsetof(p.gridDimX)), number(unsafe.Offsetof(p.gridDimY)), number(unsafe.Offsetof(p.gridDimZ))}
	k.Block = [3]int{number(unsafe.Offsetof(p.blockDimX)), number(unsafe.Offsetof(p.blockDimY)), number(unsafe.Offsetof(p.blockDimZ))}
	k.SharedBytes = number(unsafe.Offsetof(p.sharedMemBytes))
	k.Cooperative = cooperative
	code := c.readArguments(&k, word(unsafe.Offsetof(p.kernelParams)))
	return k, code
}

func graphAddKernelNode(c *call) result {
	g := c.context.graphs[arg[handle](c, 1)]
	list := arg[uint64](c, 2)
	count := int(arg[uint64](c, 3))
	if g == nil || list == 0 && count > 0 {
		return invalidValue
	}
	node := graphNode{handle: c.newHandle()}
	for dependency := range slices.Chunk(c.read(list, 8*count), 8) {
		earlier := g.indexOf(handle(binary.LittleEndian.Uint64(dependency)))
		if earlier < 0 || slices.Contains(node.after, earlier) {
			return invalidValue
		}
		node.after = append(node.after, earlier)
	}
	var code result
	node.kernel, code = c.readNode(arg[uint64](c, 4), false)
	if code != success {
		return code
	}
	g.nodes = append(g.nodes, node)
	put(c, 0, node.handle)
	return success
}

func graphNodeSetAttribute(c *call) result {
	if arg[C.CUkernelNodeAttrID](c, 1) != C.CU_LAUNCH_ATTRIBUTE_COOPERATIVE {
		return C.CUDA_ERROR_NOT_SUPPORTED
	}
	for _, g := range c.context.graphs {
		if i := g.indexOf(arg[handle](c, 0)); i >= 0 {
			g.nodes[i].kernel.Cooperative = binary.LittleEndian.Uint32(c.read(arg[uint64](c, 2), C.sizeof_CUkernelNodeAttrValue)) != 0
			return success
		}
	}
	return invalidValue
}

func graphDestroy(c *call) result {
	if c.context.graphs[arg[handle](c, 0)] == nil {
		return invalidValue
	}
	delete(c.context.graphs, arg[handle](c, 0))
	return success
}

func graphInstantiate(c *call) result {
	x := c.context
	g := x.graphs[arg[handle](c, 1)]
	if g == nil || arg[uint64](c, 2) != 0 {
		return invalidValue
	}
	for i := range g.nodes {
		if code := x.checkLaunch(&g.nodes[i].kernel); code != success {
			return code
		}
	}
	h := c.newHandle()
	x.graphExecs[h] = &graph{nodes: slices.Clone(g.nodes), origin: arg[handle](c, 1)}
	put(c, 0, h)
	return success
}

// graphExecSetKernelNode changes neither the node in its graph nor the launches that are queued.
func graphExecSetKernelNode(c *call) result {
	exec := c.context.graphExecs[arg[handle](c, 0)]
	if exec == nil || c.context.graphs[exec.origin] == nil {
		return invalidValue
	}
	i := exec.indexOf(arg[handle](c, 1))
	if i < 0 {
		return invalidValue
	}
	kernel, code := c.readNode(arg[uint64](c, 2), exec.nodes[i].kernel.Cooperative)
	if code == success {
		exec.nodes[i].kernel = kernel
	}
	return code
}

// graphExecDestroy leaves a launch that is in flight to finish.
func graphExecDestroy(c *call) result {
	if c.context.graphExecs[arg[handle](c, 0)] == nil {
		return invalidValue
	}
	delete(c.context.graphExecs, arg[handle](c, 0))
	return success
}

func graphLaunch(c *call) result {
	x := c.context
	exec := x.graphExecs[arg[handle](c, 0)]
	s := x.streams[arg[handle](c, 1)]
	if exec == nil || s == nil {
		return invalidValue
	}
	var uses []use
	var runs []func() result
	order, widest := exec.latestOrder()
	for _, i := range order {
		kernel := exec.nodes[i].kernel
		if x.functions[kernel.function] == nil {
			c.violation("a graph launches a kernel whose module is unloaded")
		}
		op, code := c.operationOf(kernel)
		if code != success {
			return code
		}
		uses = append(uses, op.uses...)
		runs = append(runs, op.run)
	}
	c.note(fmt.Sprintf("a graph of %d nodes, %d of them at once", len(order), widest))
	s.clock.join(exec.lastLaunch)
	code := c.enqueue(1, &operation{uses: uses, run: func() result {
		for _, run := range runs {
			if code := run(); code != success {
				return code
			}
		}
		return success
	}})
	exec.lastLaunch = maps.Clone(s.clock)
	return code
}

// latestOrder returns an order in which the newest ready node always runs next, so that a missing
// dependency gives a wrong result. It also returns the most nodes that were ready at once.
func (g *graph) latestOrder() (order []int, widest int) {
	waitsFor := make([]int, len(g.nodes))
	dependents := make([][]int, len(g.nodes))
	var ready []int
	for i, n := range g.nodes {
		waitsFor[i] = len(n.after)
		for _, earlier := range n.after {
			dependents[earlier] = append(dependents[earlier], i)
		}
		if len(n.after) == 0 {
			ready = append(ready, i)
		}
	}
	for len(ready) > 0 {
		widest = max(widest, len(ready))
		slices.Sort(ready)
		next := ready[len(ready)-1]
		ready = ready[:len(ready)-1]
		order = append(order, next)
		for _, later := range dependents[next] {
			waitsFor[later]--
			if waitsFor[later] == 0 {
				ready = append(ready, later)
			}
		}
	}
	return order, widest
}
