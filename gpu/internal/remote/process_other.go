//go:build !linux

package remote

import (
	"errors"
)

var errNotLinux = errors.New("worker processes need Linux")

func spawn(Command, *output) (*process, error) { return nil, errNotLinux }

func inherit() (channels, error) { return channels{}, errNotLinux }

func (*process) hangUp() {}

func unmap([]byte) {}

func (*process) activity() activity { return waiting }

func (*process) freeze() {}

func yield() {}
