package remote

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"

	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/internal/wire"
	"github.com/vyre-runtime/vyre/internal/remotedevice"
)

// batchChannel is the service's end of the channel that carries a worker's batches.
type batchChannel struct {
	to     *wire.Channel
	from   *bufio.Reader
	frames wire.Frames
	report remotedevice.Report
	// arenas[i] is the part of the shared arena that starts at command i's data.
	arenas [remotedevice.MaxCommands + 1]wire.Arena
	table  *remotedevice.Table
}

func (b *batchChannel) connect(p *process) {
	b.to = wire.NewChannel(p.batches, p.shared, wire.ServiceEnd, yield)
	b.from = bufio.NewReader(b.to)
	b.arenas[0] = wire.ArenaOf(p.shared)
	b.table = wire.TableOf(p.shared)
}

// Exchange implements [remotedevice.Transport].
func (t *transport) Exchange(ctx context.Context, e *remotedevice.Exchange) error {
	c, b := t.conn, &t.batches
	c.mapping.RLock()
	defer c.mapping.RUnlock()
	id, err := c.beginBatch(ctx)
	if err != nil {
		return err
	}
	defer c.endBatch()
	header := binary.LittleEndian.AppendUint64(b.frames.Begin(), id)
	frame, err := e.Pack(header, b.store)
	if err != nil {
		return err
	}
	if frame, err = b.frames.End(frame, wire.MaxRequestBytes); err != nil {
		return remotedevice.TooLarge(err)
	}

	_, err = b.to.Write(frame)
	b.report.Final = false
	for err == nil && !b.report.Final {
		err = b.frames.Decode(b.from, b.report.Code, wire.MaxReplyBytes)
		if err == nil {
			err = e.Apply(&b.report, b.fetch)
		}
	}
	if errors.Is(err, wire.ErrMalformed) {
		c.abort("the worker process broke the protocol")
	}
	if err != nil {
		e.RecoverFromTable(c.batchFailure(), b.table, b.fetch)
	} else if b.report.Spoils() {
		c.abort("an earlier error spoiled the device")
	}
	return nil
}

// store copies a command's inputs into the arena.
func (b *batchChannel) store(index int, c *gpu.Command) {
	b.table[index].Reset()
	arena := b.arenas[index]
	for in, out := range remotedevice.Parts(c) {
		area, _, _ := arena.Take(len(in), len(out)) // The batch is within wire.Limits.
		copy(area, in)
	}
	b.arenas[index+1] = arena
}

// fetch copies a command's outputs out of the arena.
func (b *batchChannel) fetch(index int, c *gpu.Command) bool {
	arena := b.arenas[index]
	for in, out := range remotedevice.Parts(c) {
		_, area, _ := arena.Take(len(in), len(out))
		copy(out, area)
	}
	return true
}
