package engine

import (
	"context"
	"sync/atomic"

	"github.com/garnish/garnish/internal/plan"
)

const (
	// sendBufferLimit bounds the outputs that Kafka has not acknowledged yet.
	sendBufferLimit = 8 << 20
	// writeLimit is the size of outputs at which a lane writes what it has. The buffer takes a write
	// whole, so this is how far it can pass its limit.
	writeLimit = 1 << 20
)

// valueBytes is the size of the outputs' values.
func valueBytes(outputs []plan.Output) (bytes int64) {
	for i := range outputs {
		bytes += int64(len(outputs[i].Value))
	}
	return bytes
}

// sendBuffer holds lanes back while the limit is passed. The client's own limit would block a lane
// inside the writer's gate, and refuses any record that is larger than it.
type sendBuffer struct {
	limit int64
	bytes atomic.Int64
	freed chan struct{}
}

func (b *sendBuffer) acquire(ctx context.Context, bytes int64) {
	waited := false
	for b.bytes.Load() >= b.limit && ctx.Err() == nil {
		waited = true
		select {
		case <-b.freed:
		case <-ctx.Done():
		}
	}
	if b.bytes.Add(bytes) < b.limit && waited {
		wake(b.freed) // for the next lane in line
	}
}

func (b *sendBuffer) release(bytes int64) {
	if left := b.bytes.Add(-bytes); left < b.limit && left+bytes >= b.limit {
		wake(b.freed)
	}
}
