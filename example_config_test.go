package vyre_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vyre-runtime/vyre"
)

func ExampleConfig_Load() {
	config := vyre.Config{QueueRequests: 64, MaxRestarts: 3} // the service's own defaults
	if err := config.Load(context.Background(), "testdata/vyre.toml"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(config.QueueRequests, config.MaxRestarts, config.KernelTimeout)
	// Output: 256 3 30s
}
