package tablereader

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/table"
)

// Event is what the engine knows of the record that is looked up.
type Event struct {
	// Partition is the one that the record was fetched from.
	Partition int32
	// Fetched is when that was. Arrived is when the partition was first seen to hold it.
	Fetched, Arrived time.Time
	// Waiting is called before a look-up blocks, and what it returns afterwards.
	Waiting func() (done func())
}

// Prefetch is [table.Table.Prefetch]. It never waits.
func (r *Reader) Prefetch(keys iter.Seq[[]byte]) {
	if rows := r.view.Load().table; rows != nil {
		rows.Prefetch(keys)
	}
}

// Find returns what an event gets. It waits while the row's partition is not ready; by time, until
// the table has read all that can apply; and after a miss, for as long as miss-wait allows.
func (r *Reader) Find(ctx context.Context, q *table.Query, e *Event) (table.Result, error) {
	var needs time.Time
	if r.options.Rules.Versioned() {
		needs = e.Fetched
	}
	partition := r.partitionOf(q, e)
	for {
		v := r.view.Load()
		if int(partition) >= len(v.ready) || !v.ready[partition] {
			if err := r.awaitPartition(ctx, q, e, partition); err != nil {
				return table.Result{}, err
			}
			continue
		}
		if r.options.Grace > 0 {
			needs = later(e.Fetched, r.reached(q.Event, e).Add(r.options.Grace))
		}
		if !needs.IsZero() && !r.lag.hasRead(needs) {
			if err := e.wait(func() error { return r.awaitRead(ctx, needs) }); err != nil {
				return table.Result{}, err
			}
			continue
		}
		result, err := v.table.Find(q)
		if err == nil && r.coPartitioned() {
			err = r.checkPlace(v.table, q, result, partition)
		}
		switch {
		case r.view.Load() != v: // rows may have been freed, or a transaction begun
		case err != nil || result.Entries != nil || r.options.MissWait == 0 || time.Since(e.Arrived) >= r.options.MissWait:
			return result, err
		default:
			if err := e.wait(func() error { return r.waiters.await(ctx, v, q, e.Arrived.Add(r.options.MissWait)) }); err != nil {
				return table.Result{}, err
			}
		}
	}
}

func (e *Event) wait(block func() error) error {
	defer e.Waiting()()
	return block()
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (r *Reader) partitionOf(q *table.Query, e *Event) int32 {
	switch {
	case r.options.Partitions == 0:
		return 0
	case r.coPartitioned():
		return e.Partition
	}
	return table.PartitionOf(q.PartitionKey, r.options.Partitions)
}

func (r *Reader) awaitPartition(ctx context.Context, q *table.Query, e *Event, partition int32) error {
	// An older release placed 7.0 apart from 7. Waiting for a partition of another instance would never end.
	if r.options.Partitions > 0 && partition != e.Partition && !slices.Contains(r.assignedNow(), partition) {
		return table.BadEvent("the event is in partition %d of the internal topic, but the rows of its partition key '%s' are in partition %d; "+
			"replay it", e.Partition, table.VisibleKey(q.PartitionKey), partition)
	}
	return e.wait(func() error { return r.AwaitReady(ctx, partition) })
}

// noteBacklog keeps where the events' topics end at the start.
func (r *Reader) noteBacklog() error {
	r.backlog = map[string]map[int32]int64{}
	for _, topic := range r.options.Sources {
		if r.options.Grace > 0 {
			extent, err := r.extent(topic)
			if err != nil && !NeedsRestart(err) { // the engine sees to a source that is gone
				return err
			}
			r.backlog[topic] = extent.Ends
		}
	}
	return nil
}

// reached is when an event reached its topic. Its timestamp is the producer's, and may be much
// older, so that counts only for the backlog, which nobody saw arrive.
func (r *Reader) reached(rec *record.Record, e *Event) time.Time {
	if rec.Offset < r.backlog[rec.Topic][rec.Partition] && rec.Timestamp.Before(e.Arrived) {
		return rec.Timestamp
	}
	return e.Arrived
}

// Explain returns what the instance holds for a key, whatever its partition key.
func (r *Reader) Explain(ctx context.Context, key string, at time.Time) (table.Report, error) {
	v := r.view.Load()
	switch {
	case v.failure != nil:
		return table.Report{}, v.failure
	case v.table == nil || !slices.Contains(v.ready, true) && r.Status().Restoring:
		return table.Report{}, ErrRestoring
	case r.options.Partitions > 0 && !slices.Contains(v.ready, true):
		return table.Report{Reason: table.NoSuchKey.String()}, nil
	}
	report, err := v.table.Explain(ctx, key, at)
	if report.Entries == nil && err == nil && r.Status().Restoring {
		err = ErrRestoring
	}
	return report, err
}

// waiters are the look-ups that wait for a row. After new rows, the reader tries each one's keys,
// and wakes only those that now match. That serves every way of matching, and costs the rows nothing.
type waiters struct {
	mu  sync.Mutex
	all map[*waiter]struct{}
}

type waiter struct {
	query   table.Query
	arrived chan struct{}
}

// await returns when the look-up is worth another try.
func (w *waiters) await(ctx context.Context, v *view, q *table.Query, until time.Time) error {
	one := &waiter{table.Query{Key: slices.Clone(q.Key), PartitionKey: slices.Clone(q.PartitionKey), Time: q.Time}, make(chan struct{}, 1)}
	w.mu.Lock()
	if w.all == nil {
		w.all = map[*waiter]struct{}{}
	}
	w.all[one] = struct{}{}
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.all, one)
	}()
	// The row may have come just before this.
	if result, err := v.table.Find(q); result.Entries != nil || err != nil {
		return nil
	}
	select {
	case <-one.arrived:
	case <-v.outdated:
	case <-time.After(time.Until(until)):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (w *waiters) wake(rows *table.Table) {
	w.mu.Lock()
	waiting := slices.Collect(maps.Keys(w.all))
	w.mu.Unlock()
	for _, one := range waiting {
		if result, err := rows.Find(&one.query); result.Entries != nil || err != nil {
			signal(one.arrived)
		}
	}
}
