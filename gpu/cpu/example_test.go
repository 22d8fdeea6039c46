package cpu_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre/gpu/cpu"
)

func ExampleNew() {
	opener := cpu.New(cpu.Options{Cores: 2, Engine: cpu.Interpreter})

	// A runtime does this, given the opener in vyre.Config.Devices.
	device, err := opener.Open(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()
	fmt.Println(opener.Name(), device.Profile().Model, device.Profile().ComputeUnits)
	// Output: cpu:0 CPU (interpreter) 2
}
