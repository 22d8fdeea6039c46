//go:build cudatest && cgo && linux

// Command testdriver is a CUDA driver for tests, whose "GPU" is the CPU device. It is
// built only under the tag "cudatest".
//
// A worker opens the libcuda.so.1 of libcuda/ as it would NVIDIA's. That library starts
// this program, and passes each call on to it. So any build of the worker can use it,
// with cgo or without, and holds no code for tests.
//
// It is as strict as cuda.h: a context is current on one thread, new memory is
// not zero, work runs only when something waits for it, its fault surfaces
// then and sticks until the process ends, and handles die with their context.
// A kernel can follow only the pointers that are among its parameters, or in the table of a graph.
//
// A graph's nodes run newest first, as far as their dependencies allow. Its parameters
// are copied when they are given, a change affects only later launches, and a node dies with its graph.
//
// It tracks which work is ordered by the streams, the events and the host's waits.
// It ends the process, with a "violation" in the log, on work that shares memory
// and is not in order, on pageable memory in a copy, on pinned memory that is
// written before its copy is known to be over, and on the release of what may be
// in use. Pinned memory that is read too early holds garbage.
//
// These environment variables control it:
//
//	VYRE_TEST_DRIVER_GPUS    a letter for each GPU, which makes its UUID ("a"), in upper
//	                         case for a MIG instance; "-" for none
//	CUDA_VISIBLE_DEVICES     as for NVIDIA's driver
//	VYRE_TEST_DRIVER_VERSION the CUDA version that it claims, as 13020
//	VYRE_TEST_DRIVER_GENERATION the architecture that it claims, as 100; the default is 90
//	VYRE_TEST_DRIVER_MPS     if set, the process is a client of MPS
//	VYRE_TEST_DRIVER_TAKEN   the bytes of memory that other processes hold
//	VYRE_TEST_DRIVER_LOG     a file that gets the name of each call, and notes after "#"
//	VYRE_TEST_DRIVER_EAGER   if set, any wait runs all the queued work, so a fault comes early
//	VYRE_TEST_DRIVER_FAULTS  a list such as "cuMemAlloc@2=2,cuLaunchKernel@1=999!"
//
// A fault makes the Nth call of a function, or without "@N" every call, do nothing and return
// a code. With "!" all later calls return that code too, and a launch's code appears only when
// something waits for it. The code "crash" aborts the worker. The code "hold" delays the call,
// but no other, while a file exists whose name is the log's with ".hold" added. The calls that
// are already in the log count towards N, so a restarted worker carries on where the last left off.
package main
