package gpu_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	_ "github.com/vyre-runtime/vyre/internal/testenv/seeded"
)

var tenMarkers = []string{
	"device lost", "devicelost", "context lost", "lost device", "adapter lost", "gpu reset",
	"device_error_context_is_destroyed", "device_error_context_is_current", "device_error_deinitialized",
	"stale pipeline",
}

// markedText holds one of the ten markers, in any case, amid any text.
var markedText = rapid.Custom(func(t *rapid.T) string {
	var marker strings.Builder
	for _, letter := range strings.Split(rapid.SampledFrom(tenMarkers).Draw(t, "marker"), "") {
		marker.WriteString(rapid.SampledFrom([]string{letter, strings.ToUpper(letter)}).Draw(t, "letter"))
	}
	return rapid.String().Draw(t, "before") + marker.String() + rapid.String().Draw(t, "after")
})

func TestAMarkerInADevicesWordsMeansLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := markedText.Draw(t, "text")
		for _, err := range []error{
			errors.New(text),
			fmt.Errorf("%s: %w", text, errors.New("code 7")),
			&gpu.Error{Message: text},
			fmt.Errorf("launch: %w", &gpu.Error{Message: text}),
			errors.Join(diag.New("bad", "fix it"), errors.New(text)),
		} {
			if got := gpu.Classify(err); got != gpu.Lost {
				t.Fatalf("Classify(%#v) = %v", err, got)
			}
		}
	})
}

func TestUsersTextIsNeverSearched(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := markedText.Draw(t, "text") + " out of memory"
		for _, err := range []error{
			&gpu.Error{Message: "failed", Detail: text, Fix: text, Err: errors.New(text)},
			diag.At(text, 1, text, text),
			fmt.Errorf("kernel %s: %w", text, &gpu.Error{Message: "failed"}),
			fmt.Errorf("kernel %s: %w", text, diag.New(text, text)),
			fmt.Errorf("kernel %s: %w", text, context.DeadlineExceeded),
			fmt.Errorf("loading: %w", &fs.PathError{Op: "open", Path: text, Err: fs.ErrNotExist}),
			// An errgroup cancels with the error of a neighbour.
			&gpu.Error{Message: "stopped", Err: errors.Join(context.Canceled, &gpu.Error{Class: gpu.Lost, Err: gpu.ErrStalePipeline})},
		} {
			if got := gpu.Classify(err, text); got != gpu.Other || gpu.IsStale(err) {
				t.Fatalf("%#v: class %v, stale %v", err, got, gpu.IsStale(err))
			}
		}
	})
}

func TestATypedClassGoesBeforeText(t *testing.T) {
	for _, class := range []gpu.Class{gpu.Lost, gpu.KernelFault, gpu.OutOfMemory} {
		for _, message := range []string{"device lost", "out of memory", "misaligned address", ""} {
			if got := gpu.Classify(fmt.Errorf("x: %w", &gpu.Error{Class: class, Message: message})); got != class {
				t.Errorf("%v with %q is classified %v", class, message, got)
			}
		}
	}
}

func TestExtraMarkers(t *testing.T) {
	err := errors.New("the Link is DOWN")
	for extra, want := range map[string]gpu.Class{
		"link IS down": gpu.Lost,
		"link is up":   gpu.Other,
		"":             gpu.Other,
		" ":            gpu.Other,
		"lin\u212a":    gpu.Other, // the Kelvin sign folds to k only outside ASCII
	} {
		if got := gpu.Classify(err, extra); got != want {
			t.Errorf("with the marker %q: %v, want %v", extra, got, want)
		}
	}
	if got := gpu.Classify(nil, "x"); got != gpu.Other {
		t.Errorf("nil is classified %v", got)
	}
}

func TestIsStale(t *testing.T) {
	for _, test := range []struct {
		err  error
		want bool
	}{
		{gpu.ErrStalePipeline, true},
		{fmt.Errorf("launch: %w", gpu.ErrStalePipeline), true},
		{errors.New("error: STALE Pipeline 7"), true},
		{&gpu.Error{Message: "bad handle", Err: gpu.ErrStalePipeline}, true},
		{&gpu.Error{Class: gpu.Lost, Message: "stale pipeline"}, true},
		{&gpu.Error{Message: "stale pipeline", Spoiled: true}, false},
		{&gpu.Error{Class: gpu.KernelFault, Message: "stale pipeline"}, false},
		{errors.New("stale pipeline after device lost"), false},
		{errors.New("device lost"), false},
		{nil, false},
	} {
		if got := gpu.IsStale(test.err); got != test.want {
			t.Errorf("IsStale(%v) = %v", test.err, got)
		}
		if test.want && gpu.Classify(test.err) != gpu.Lost {
			t.Errorf("%v is stale but not lost", test.err)
		}
	}
}

func TestTheWordsOfEachAPI(t *testing.T) {
	for class, lines := range map[gpu.Class][]string{
		gpu.Lost: {
			"CUDA_ERROR_ECC_UNCORRECTABLE", "cudaErrorCudartUnloading", "CUDA error: unknown error",
			"NVML_ERROR_GPU_IS_LOST", "VK_ERROR_DEVICE_LOST", "DXGI_ERROR_DEVICE_REMOVED", "HRESULT 0x887A0007",
			"kIOGPUCommandBufferCallbackErrorInnocentVictim", "NVRM: Xid (PCI:0000:13:00): 119, pid=31",
			"cuda runtime error (999) : unknown error at x.cu:700", "cuCtxSynchronize failed with error code 214", "XidCriticalError: Xid=79 on Device=GPU-1",
			"vkQueueSubmit failed: -4", "VkResult: -4", "hr = -2005270523", "NVML error 15", "[GPU requires reset]", "D3D12: Device Removed!",
			"Error Domain=MTLCommandBufferErrorDomain Code=11", "all CUDA-capable devices are busy or unavailable", "\x1b[31mGPU is lost\x1b[0m",
		},
		gpu.KernelFault: {
			"cudaErrorIllegalAddress", "an illegal memory access was encountered", "CUDA_ERROR_LAUNCH_FAILED",
			"device-side assert triggered", "kIOGPUCommandBufferCallbackErrorPageFault", "NVRM: Xid (0000:79:00): 31, Ch 0b",
			"CUDA failure 716", "Check failed: status == cudaSuccess (719 vs. 0)", "CUDA error: illegal instruction", "MTLCommandBufferErrorTimeout",
			"k.cu:9: f: block: [1,0,0], thread: [7,0,0] Assertion `n > 0` failed.", "========= Invalid __global__ write of size 4 bytes",
			"Internal Error (IOAF code 11)", "cudaErrorIllegalAddress, then VK_ERROR_DEVICE_LOST",
		},
		gpu.OutOfMemory: {
			"CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "VK_ERROR_OUT_OF_DEVICE_MEMORY", "E_OUTOFMEMORY",
			"CUDA error: out of memory. Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.", "CUBLAS_STATUS_ALLOC_FAILED",
			"CUDA error 2", "failed (0x8007000E)", "vkAllocateMemory returned -2", "failed to allocate CUDA0 buffer", `error:\nout of memory`,
		},
		gpu.Other: {
			"CUDA_ERROR_INVALID_PTX", "too many resources requested for launch", "no CUDA-capable device is detected",
			"unknown error", "invalid PCI address", "signal: illegal instruction", "connection lost", "Xid 63", "oxid 79",
			"a bad layout of memory", "error: Illegal instruction (core dumped)", "runtime error: load of misaligned address 0x1", "USB device removed",
			"found the device. Lost connection", "the port is busy or unavailable", "launch timeout of the pod", "failed to allocate a port",
			"CUDA error 701 at line 700", "CUDA error 7000", "HTTP error 700", "Xid 790", "room for the GPU", "VkResult: -40", "commit 1887a0005f", "",
		},
	} {
		for _, line := range lines {
			for _, line := range []string{line, strings.ToLower(line)} {
				if got := gpu.Classify(errors.New(line)); got != class {
					t.Errorf("%q is classified %v, want %v", line, got, class)
				}
			}
		}
	}
}
