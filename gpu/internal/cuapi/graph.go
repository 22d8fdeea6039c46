package cuapi

import "unsafe"

// The handles of graphs.
type (
	// Graph is a CUgraph.
	Graph uintptr
	// GraphNode is a CUgraphNode.
	GraphNode uintptr
	// GraphExec is a CUgraphExec.
	GraphExec uintptr
)

// Graphs is the part of a [Driver] for graphs of kernels. The calls copy a [Launch] and its arguments.
type Graphs interface {
	CreateGraph() (Graph, error)
	// AddKernelNode adds a launch that runs after the given nodes, which must be distinct.
	AddKernelNode(g Graph, after []GraphNode, l *Launch) (GraphNode, error)
	MakeNodeCooperative(GraphNode) error
	DestroyGraph(Graph) error

	InstantiateGraph(Graph) (GraphExec, error)
	// SetKernelNode changes a node for later launches of the graph. The Graph that the node was
	// added to must still exist.
	SetKernelNode(GraphExec, GraphNode, *Launch) error
	LaunchGraph(GraphExec, Stream) error
	DestroyGraphExec(GraphExec) error
}

// KernelNode is a CUDA_KERNEL_NODE_PARAMS_v1.
type KernelNode struct {
	Function      Function
	Grid, Block   [3]uint32
	SharedBytes   uint32
	Params, Extra uintptr
}

// Node returns the launch in the form that a graph takes. The launch must be kept alive while the result is
// in use.
func (l *Launch) Node() KernelNode {
	return KernelNode{
		Function: l.Function, Grid: l.Grid, Block: l.Block, SharedBytes: l.SharedBytes,
		Params: uintptr(unsafe.Pointer(unsafe.SliceData(l.Params))),
	}
}

// NodeAttributeValue is a CUkernelNodeAttrValue that holds an int.
type NodeAttributeValue struct {
	_     [0]uint64
	Value int32
	_     [60]byte
}
