package remote

import (
	"bufio"
	"encoding/binary"
	"time"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// reportInterval is the longest that a command's progress goes unreported.
const reportInterval = time.Millisecond

// serve returns the server of a device, and starts to answer its batches.
func (s *server) serve(device gpu.Batcher) *remotedevice.Server {
	channel := wire.NewChannel(s.batches, s.shared, wire.WorkerEnd, yield)
	var frames wire.Frames
	// The outputs are already in the shared arena, so only the report is sent.
	send := func(report *remotedevice.Report, _ []*gpu.Command) error {
		frame, err := frames.Encode(report.Code, wire.MaxReplyBytes)
		if err == nil {
			_, err = channel.Write(frame)
		}
		return err
	}
	served := remotedevice.NewServer(device, wire.Limits,
		remotedevice.Reporting{Table: wire.TableOf(s.shared), Interval: reportInterval, IsCheap: true, Send: send})
	go s.serveBatches(served, bufio.NewReaderSize(channel, 64<<10))
	return served
}

// serveBatches runs batches until the service closes the channel or sends a malformed frame.
// It then closes its own end.
func (s *server) serveBatches(served *remotedevice.Server, from *bufio.Reader) {
	defer s.batches.Close()
	defer served.Close()
	var frames wire.Frames
	var arena wire.Arena
	allocate := arena.Take
	for {
		frame, err := frames.Read(from, wire.MaxRequestBytes)
		if err != nil || len(frame) < wire.BatchIDBytes {
			return
		}
		arena = wire.ArenaOf(s.shared)
		if _, err := served.ReadBatch(frame[wire.BatchIDBytes:], allocate); err != nil {
			return
		}
		s.launching.RLock()
		err = served.RunBatch(s.interrupter.begin(binary.LittleEndian.Uint64(frame)))
		s.launching.RUnlock()
		if err != nil {
			return
		}
	}
}
