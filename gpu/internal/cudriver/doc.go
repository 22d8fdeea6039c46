// Package cudriver implements gpu.Device for an NVIDIA GPU, and runs inside the GPU's worker process. It
// calls the driver through [cuapi.Driver], so the same code works with both bindings, nocgo and gorgonia.
//
// # Groups and streams
//
// The worker gets dispatches in batches, and queues them in groups. A group ends with an
// event, and is answered as soon as that event has passed. Most groups are one dispatch.
// Up to 64 short launches of one vyre.Stream share a group.
//
// One CUDA stream carries every kernel, so that each has the whole GPU. It also carries
// copies under 64 KiB, which cost less than ordering them across streams would. One stream
// for each direction carries a batch's larger copies. Four more carry the chunks of a
// transfer that is too large for a batch.
//
// Dependent Go kernels are queued with no wait for the host, even if they can trap: see
// package statuschain. A copy, or PTX from another compiler, has no status record. It waits
// until the host has seen that the kernels which it depends on did not trap.
//
// In a batch, the driver calls are:
//
//   - 1 for a launch, and 3 to time it exactly;
//   - 2 for a group's event and the wait for it, and 1 more if any of its kernels can trap;
//   - 1 for each direction of each slice, and 1 to clear an Out slice;
//   - 2 more in each direction if there are copies of 64 KiB or more.
//
// # Sequences
//
// A sequence's first run builds a CUDA graph, and each run is one launch of it. A run takes
// 5 driver calls and those of its slices. It takes 1 more to clear its Temps, and 1 more if
// its arguments have changed.
//
// An argument that one step takes is updated in the graph. One that several steps take is read from a table
// in device memory, so that one copy changes it for all. Those steps get a rewritten kernel. For a scalar
// argument that kernel is compiled at the first run. For a buffer it is compiled at the run after the one
// in which the argument first changes. A step needs an update call of its own if it is cooperative, takes
// the address of that parameter, or is PTX with more than 256 threads in a block and no launch bounds.
//
// A trap has to stop the later steps. PTX from another compiler cannot skip itself, so it waits for every
// earlier step that can trap. A Go kernel with atomic loads waits in the same way.
package cudriver
