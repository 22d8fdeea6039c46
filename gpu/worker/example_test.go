package worker_test

import (
	"fmt"
	"log"
	"os"

	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/gpu/worker"
)

// A service can be its own worker, so that there is only one program to ship.
func Example() {
	if worker.Requested() {
		if err := worker.Serve(); err != nil {
			log.Fatal(err)
		}
		return
	}
	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	device := worker.CPU(cpu.Options{}, worker.Options{Program: self})
	fmt.Println(device.Name()) // for vyre.Config.Devices
	// Output: cpu:0
}
