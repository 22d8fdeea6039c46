package local_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre/gpu/local"
)

func Example() {
	devices, err := local.Devices(context.Background(), local.Options{Names: []string{"cuda:1", "cpu", "cpu"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, device := range devices { // for vyre.Config.Devices
		fmt.Println(device.Name())
	}
	// Output:
	// cuda:1
	// cpu:0
	// cpu:1
}
