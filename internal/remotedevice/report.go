package remotedevice

import (
	"slices"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/remotedevice/codec"
)

// Report is the server's message about how far a batch has got.
type Report struct {
	// Commands lists, in order, the commands whose progress has changed since the last report.
	Commands []Progress
	// Final marks the last report of a batch. Only that report has errors and MemoryInUse.
	Final       bool
	MemoryInUse int64
	// Err is a failure that belongs to no command.
	Err error
}

// Progress is how far one command has got.
type Progress struct {
	Index                int
	Stage                gpu.Stage
	KernelTime, CopyTime time.Duration
	Err                  error
}

// Code encodes or decodes the report. Decoding reuses the report's memory.
func (r *Report) Code(c *codec.Codec) {
	if c.Decoding() {
		r.Err = nil
	}
	textBytes := longText
	codec.List(c, &r.Commands, func(c *codec.Codec, p *Progress) {
		codec.Number(c, &p.Index)
		codec.Number(c, &p.Stage)
		codec.Number(c, &p.KernelTime)
		codec.Number(c, &p.CopyTime)
		codeError(c, &p.Err, textBytes)
		if p.Err != nil {
			textBytes = briefText
		}
	})
	c.Flag(&r.Final)
	codec.Number(c, &r.MemoryInUse)
	codeError(c, &r.Err, longText)
}

func (r *Report) hasErrors() bool {
	return slices.ContainsFunc(r.Commands, func(p Progress) bool { return p.Err != nil })
}

// Spoils reports whether any of the report's errors spoils the device.
func (r *Report) Spoils() bool {
	return gpu.Spoils(r.Err) || slices.ContainsFunc(r.Commands, func(p Progress) bool { return gpu.Spoils(p.Err) })
}
