//go:build !linux

package main

func (s *session) socketRoundTrip() func() {
	s.needWorkers()
	return nil
}
