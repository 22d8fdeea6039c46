package cuda

import "github.com/vyre-runtime/vyre/gpu/internal/remote"

// FindWorker returns the path of the worker program that these options select. It does not start the
// program.
func FindWorker(options Options) (string, error) {
	worker, err := remote.NewLookup(options.Worker).Find()
	return worker.Path, err
}
