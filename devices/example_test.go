package devices_test

import (
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre/devices"
)

func Example() {
	table, err := devices.Load("") // or a folder of your own signatures
	if err != nil {
		log.Fatal(err)
	}
	signature, found := table.For(devices.Profile{Model: "NVIDIA H100", Generation: 90})
	fmt.Println(signature.ID, found)
	// Output: hopper_90 true
}
