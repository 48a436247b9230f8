// Package follower keeps a table current with its topic: it restores the table from a checkpoint
// and the rest of the topic, follows the partitions that the instance owns, and says when events
// may be enriched.
package follower

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/serde"
	"github.com/garnish/garnish/internal/table"
)

var (
	// ErrRestoring is Find's answer while the rows that it would need are not all in.
	ErrRestoring = errors.New("the table is still being restored")
	// ErrTopicReplaced is among the causes of a failure whose topic was deleted or recreated.
	ErrTopicReplaced = kafka.ErrTopicReplaced
)

// Options describe one enrich-table node.
type Options struct {
	Cluster              *kafka.Cluster
	Topic                string
	Rules                table.Rules
	KeySerde, ValueSerde serde.Serde
	// SerdeNames is compared with a checkpoint's.
	SerdeNames string
	// Dir is the node's own folder.
	Dir                string
	Persist, OnDisk    bool
	CheckpointInterval time.Duration
	// CacheBytes is the size of a disk table's cache.
	CacheBytes int64
	// Partitions is the count of the internal topic's, or 0 for a replicated table.
	Partitions int32
	// Replaced says that the last follower of this topic ended with ErrTopicReplaced. The new topic
	// is probably being filled, so this one waits for that before it restores.
	Replaced bool
	Log      *slog.Logger
	// Warn gets each warning. Fail gets the error that ends the follower, at most once. Both are
	// called on the follower's goroutines, so they must not wait for Close.
	Warn func(string)
	Fail func(error)
}

// Follower is safe for concurrent use.
//
// One goroutine reads the topic from the checkpoint's offsets on, and never pauses. A second brings
// the share in line with the assignment: it frees lost partitions, and replays the topic from its
// start for gained ones. A third writes checkpoints. Look-ups go through a view, which says which
// partitions are whole; a row of any other partition is never reported as missing.
type Follower struct {
	options  Options
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	close    func() error
	failOnce sync.Once

	view     atomic.Pointer[view]
	waiters  waiters
	assigned chan struct{}

	// mu guards what follows, from which the view is made.
	mu       sync.Mutex
	table    *table.Table
	failure  error
	caughtUp bool
	// owned is the engine's last assignment, and share the partitions whose rows are complete.
	owned, share []int32
	// restore is the progress of the first read, and replay that of the one for gained partitions.
	restore, replay progress
	lastCheckpoint  time.Time
}

// view is what look-ups go by. It is replaced, never changed.
type view struct {
	table   *table.Table
	failure error
	// ready is indexed by partition. A replicated table has one.
	ready []bool
	// outdated is closed when there is a newer view.
	outdated chan struct{}
}

type progress struct{ done, total int64 }

// Status is how a table stands.
type Status struct {
	Restoring bool `json:"restoring"`
	// Restored and ToRestore count offsets of the topic, for the restore that is under way or the last.
	Restored       int64     `json:"restored"`
	ToRestore      int64     `json:"to-restore"`
	Rows           int64     `json:"rows"`
	Bytes          int64     `json:"bytes"`
	Skipped        int64     `json:"skipped"`
	LastSkipped    string    `json:"last-skipped,omitempty"`
	LastCheckpoint time.Time `json:"last-checkpoint,omitzero"`
}

// Start begins to restore the table, and returns at once. The topic must exist.
func Start(options Options) (*Follower, error) {
	if options.Persist && options.CheckpointInterval <= 0 {
		return nil, errors.New("checkpoint-interval must be more than zero")
	}
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	f := &Follower{options: options, assigned: make(chan struct{}, 1)}
	f.ctx, f.stop = context.WithCancel(context.Background())
	f.close = sync.OnceValue(f.shutDown)
	f.update(func() {})
	f.launch(f.follow)
	return f, nil
}

// launch runs work until the follower stops. Its error, or its panic, stops the follower.
func (f *Follower) launch(work func() error) {
	f.running.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				f.options.Log.Error("panic in a table", "cause", cause, "stack", string(debug.Stack()))
				f.fail(fmt.Errorf("internal error in the table of topic '%s': %v", f.options.Topic, cause))
			}
		}()
		if err := work(); err != nil && f.ctx.Err() == nil {
			f.fail(err)
		}
	})
}

func (f *Follower) fail(err error) {
	f.failOnce.Do(func() {
		f.stop()
		// Fail comes first, so that its owner knows the cause before any look-up meets it.
		f.options.Fail(err)
		f.update(func() { f.failure = err })
	})
}

// update makes a change under the lock, and publishes the view that follows from it.
func (f *Follower) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	next := &view{table: f.table, failure: f.failure, ready: make([]bool, max(f.options.Partitions, 1)), outdated: make(chan struct{})}
	if f.caughtUp && f.failure == nil {
		next.ready[0] = f.options.Partitions == 0
		for _, partition := range f.share {
			next.ready[partition] = true
		}
	}
	if old := f.view.Swap(next); old != nil {
		close(old.outdated)
	}
}

// Own gives a partitioned table the whole set of partitions that the instance now has. An empty
// set frees the rows only after a while, since it is also what a stop and an eviction look like.
func (f *Follower) Own(partitions []int32) {
	owned := slices.DeleteFunc(slices.Clone(partitions), func(p int32) bool { return p < 0 || p >= f.options.Partitions })
	f.update(func() { f.owned = owned })
	select {
	case f.assigned <- struct{}{}:
	default:
	}
}

// AwaitReady returns once the partition's rows are in. A replicated table ignores the partition.
func (f *Follower) AwaitReady(ctx context.Context, partition int32) error {
	if f.options.Partitions == 0 {
		partition = 0
	} else if partition < 0 || partition >= f.options.Partitions {
		return fmt.Errorf("the table has %d partitions, and none with the number %d", f.options.Partitions, partition)
	}
	for {
		v := f.view.Load()
		if v.ready[partition] || v.failure != nil {
			return v.failure
		}
		select {
		case <-v.outdated:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Status never waits for the table.
func (f *Follower) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	status := Status{Restored: f.restore.done + f.replay.done, ToRestore: f.restore.total + f.replay.total, LastCheckpoint: f.lastCheckpoint}
	if f.options.Partitions == 0 {
		status.Restoring = !f.caughtUp
	} else {
		status.Restoring = len(f.owned) > 0 && (!f.caughtUp || len(without(f.owned, f.share)) > 0)
	}
	if f.table != nil {
		counts := f.table.Counts()
		status.Rows, status.Bytes, status.Skipped, status.LastSkipped = counts.Rows, counts.Bytes, counts.Skipped, counts.LastSkipped
	}
	return status
}

func (f *Follower) keepCheckpoints(rows *table.Table) error {
	ticks := time.NewTicker(f.options.CheckpointInterval)
	defer ticks.Stop()
	for {
		select {
		case <-f.ctx.Done():
			return nil
		case <-ticks.C:
		}
		if err := f.checkpoint(rows); err != nil {
			return err
		}
	}
}

func (f *Follower) checkpoint(rows *table.Table) error {
	if err := rows.Checkpoint(); err != nil || !f.options.Persist {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastCheckpoint = time.Now()
	return nil
}

// Close stops the follower, writes a last checkpoint and frees the table. It does not repeat an
// error that Fail has had.
func (f *Follower) Close() error { return f.close() }

func (f *Follower) shutDown() error {
	f.stop()
	f.running.Wait()
	var failure error
	f.update(func() {
		if failure = f.failure; failure == nil {
			f.failure = table.ErrClosed
		}
	})
	rows := f.view.Load().table
	switch {
	case rows == nil:
		return nil
	case failure == nil:
		return errors.Join(f.checkpoint(rows), rows.Close())
	case errors.Is(failure, kafka.ErrTruncated):
		return rows.Abandon()
	}
	return rows.Close()
}
