package gpu_test

import (
	"errors"
	"fmt"

	"github.com/vyre-runtime/vyre/gpu"
)

func ExampleClassify() {
	fmt.Println(gpu.Classify(errors.New("GPU has fallen off the bus")))
	fmt.Println(gpu.Classify(errors.New("an illegal memory access was encountered")))
	fmt.Println(gpu.Classify(errors.New("link down"), "link down"))
	// Output:
	// lost
	// kernel_fault
	// lost
}
