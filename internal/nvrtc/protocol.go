// Package nvrtc compiles CUDA C++ to PTX with NVIDIA's NVRTC.
//
// NVRTC is a large C++ compiler, which can crash or run for ever on the wrong input. So each
// compile runs in a worker process of its own, which has no device. This package is the
// service's half and loads no library. Package host is the worker's half.
package nvrtc

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// The worker reads one Request as JSON from its standard input, writes one Reply to replyFD, and exits.
const (
	// taskVariable is the environment variable that tells a worker to compile instead of hosting a device.
	taskVariable = "VYRE_WORKER_COMPILES"
	protocol     = "1"
	replyFD      = 3
)

// ErrUnavailable is the cause of an error about a missing NVRTC, or a missing worker to load it.
var ErrUnavailable = errors.New("NVRTC is not available")

// Installation describes the NVRTC that a worker has loaded.
type Installation struct {
	Major, Minor int
	// Library is the file that was loaded.
	Library string
	// Generations lists the architectures that it compiles for, such as 90, in ascending order.
	Generations []int
	// Folders are the folders that hold the toolkit's headers.
	Folders []string
	// Stamp changes when the library or one of those headers does. It stands in for NVRTC's patch
	// level, which the library does not report.
	Stamp string
}

// Version returns a text such as "13.2".
func (i *Installation) Version() string { return fmt.Sprintf("%d.%d", i.Major, i.Minor) }

// File is a source or a header. Its text is bytes, since JSON would change a string that is not UTF-8.
type File struct {
	Name string
	Text []byte
}

// Request is one compile. With no Source, it asks only for the Installation.
type Request struct {
	Source  *File
	Headers []File
	Flags   []string
	// Names are C++ expressions for kernels, which NVRTC instantiates.
	Names []string
}

// Reply is the worker's answer.
type Reply struct {
	// NotBuilt means that the worker cannot load NVRTC, since it was built without CUDA.
	NotBuilt bool
	// Unavailable says why loading NVRTC failed. If it or NotBuilt is set, no other field is.
	Unavailable  string
	Installation Installation
	// Failure is NVRTC's name for what went wrong, and Log has the details.
	Failure, Log string
	PTX          []byte
	// Symbols has the PTX name for each of the request's Names.
	Symbols []string
}

// Answer performs a request in the worker. It is nil unless the program imports package host.
var Answer func(*Request) *Reply

// Requested reports whether this worker was started to compile.
func Requested() bool { return os.Getenv(taskVariable) != "" }

// Serve answers the request of the service that started this process.
func Serve() error {
	if os.Getenv(taskVariable) != protocol {
		return diag.New("the service is of another release", "build the service and the worker from one release of vyre")
	}
	request := new(Request)
	if err := json.NewDecoder(os.Stdin).Decode(request); err != nil {
		return diag.New("the worker received a malformed request", "build the service and the worker from one release of vyre")
	}
	reply := &Reply{NotBuilt: true}
	if Answer != nil {
		reply = Answer(request)
	}
	return json.NewEncoder(os.NewFile(replyFD, "reply")).Encode(reply)
}
