package harness

import (
	"context"
	"slices"

	"github.com/vyre-runtime/vyre"
)

// ModelBuffer is a device buffer with a model, which is a slice of its expected content.
type ModelBuffer struct {
	*vyre.Buffer[uint32]
	Service *Service
	Model   []uint32
}

// NewModelBuffer uploads a buffer in which each element is its index.
func (s *Service) NewModelBuffer(length int, options ...vyre.BufferOption) *ModelBuffer {
	s.T.Helper()
	m := &ModelBuffer{Service: s, Model: make([]uint32, length)}
	for i := range m.Model {
		m.Model[i] = uint32(i)
	}
	var err error
	if m.Buffer, err = vyre.Upload(s.T.Context(), s.Runtime, m.Model, options...); err != nil {
		s.T.Fatal(err)
	}
	return m
}

// StepInto runs the kernel Step on m, which leaves m's old content in previous. The models change
// only if it succeeds.
func (m *ModelBuffer) StepInto(ctx context.Context, previous *ModelBuffer, add uint32) error {
	err := m.Service.Step.Dispatch(ctx, vyre.Threads(len(m.Model)).Block(32), add, m.Buffer, previous.Buffer)
	for i := 0; err == nil && i < len(m.Model); i++ {
		previous.Model[i], m.Model[i] = m.Model[i], m.Model[i]*3+add
	}
	return err
}

// MustStepInto calls [ModelBuffer.StepInto] several times, and ends the test on an error.
func (m *ModelBuffer) MustStepInto(previous *ModelBuffer, times int) {
	m.Service.T.Helper()
	for i := range times {
		if err := m.StepInto(m.Service.T.Context(), previous, uint32(i)); err != nil {
			m.Service.T.Fatal(err)
		}
	}
}

// Compare reads the buffer, and ends the test if it differs from the model. It returns the read's
// error.
func (m *ModelBuffer) Compare() error {
	m.Service.T.Helper()
	got := make([]uint32, m.Len())
	err := m.Read(m.Service.T.Context(), 0, got)
	if err == nil && !slices.Equal(got, m.Model) {
		m.Service.T.Fatalf("the buffer starts with %v, and the model with %v", got[:min(4, len(got))], m.Model[:min(4, len(got))])
	}
	return err
}

// MustMatch ends the test unless each buffer can be read and equals its model.
func MustMatch(buffers ...*ModelBuffer) {
	for _, m := range buffers {
		m.Service.T.Helper()
		if err := m.Compare(); err != nil {
			m.Service.T.Fatal(err)
		}
	}
}
