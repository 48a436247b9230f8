package follower

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/table"
)

// Find returns the entries of the row that the keys match. It never waits: while the row's
// partition is not ready, the error is ErrRestoring.
func (f *Follower) Find(key, partitionKey []byte) (entries record.JSON, found bool, err error) {
	entries, found, _, err = f.find(nil, key, partitionKey)
	return entries, found, err
}

// find also returns the view that its answer holds for.
func (f *Follower) find(dst, key, partitionKey []byte) (entries record.JSON, found bool, v *view, err error) {
	var partition int32
	if f.options.Partitions > 0 {
		partition = table.PartitionOf(partitionKey, f.options.Partitions)
	}
	for {
		switch v = f.view.Load(); {
		case v.failure != nil:
			return dst, false, v, v.failure
		case !v.ready[partition]:
			return dst, false, v, ErrRestoring
		}
		entries, found, err = v.table.AppendFind(dst, key, partitionKey)
		// A partition leaves the view before its rows are freed, so a miss counts only if the view stands.
		if found || f.view.Load() == v {
			return entries, found, v, err
		}
	}
}

// Warm is [table.Table.Warm].
func (f *Follower) Warm(keys iter.Seq[[]byte]) {
	if rows := f.view.Load().table; rows != nil {
		rows.Warm(keys)
	}
}

// Await is Find that waits: for as long as the row's partition is not ready, and then, if the row
// is missing, until it arrives or the given time. With the zero time a miss returns at once.
func (f *Follower) Await(ctx context.Context, key, partitionKey []byte, until time.Time) (entries record.JSON, found bool, err error) {
	return f.AppendAwait(ctx, nil, key, partitionKey, until)
}

// AppendAwait is Await into a buffer, which it returns on a miss too.
func (f *Follower) AppendAwait(ctx context.Context, dst, key, partitionKey []byte, until time.Time) (entries record.JSON, found bool, err error) {
	var waiting *waiter
	for {
		entries, found, v, err := f.find(dst, key, partitionKey)
		restoring := errors.Is(err, ErrRestoring)
		if !restoring && (found || err != nil || until.IsZero() || !time.Now().Before(until)) {
			return entries, found, err
		}
		if waiting == nil {
			// Look once more, since the row may have come just before this.
			waiting = f.waiters.add(key, partitionKey)
			defer f.waiters.remove(waiting)
			continue
		}
		var timeout <-chan time.Time
		if !restoring {
			timeout = time.After(time.Until(until))
		}
		select {
		case <-waiting.arrived:
		case <-v.outdated:
		case <-timeout:
		case <-ctx.Done():
			return dst, false, ctx.Err()
		}
	}
}

// Row returns the row that the instance holds for a key, whatever its partition key.
func (f *Follower) Row(key []byte) (entries record.JSON, found bool, err error) {
	v := f.view.Load()
	switch {
	case v.failure != nil:
		return nil, false, v.failure
	case v.table == nil:
		return nil, false, ErrRestoring
	}
	entries, found, err = v.table.Row(key)
	if !found && err == nil && f.Status().Restoring {
		err = ErrRestoring
	}
	return entries, found, err
}

// waiters are the look-ups that wait for a row. After new rows, the follower tries each one's keys,
// and wakes only those that now match. That serves every way of matching, and costs the rows nothing.
type waiters struct {
	mu  sync.Mutex
	all map[*waiter]struct{}
}

type waiter struct {
	key, partitionKey []byte
	arrived           chan struct{}
}

func (w *waiters) add(key, partitionKey []byte) *waiter {
	added := &waiter{key: slices.Clone(key), partitionKey: slices.Clone(partitionKey), arrived: make(chan struct{}, 1)}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.all == nil {
		w.all = map[*waiter]struct{}{}
	}
	w.all[added] = struct{}{}
	return added
}

func (w *waiters) remove(done *waiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.all, done)
}

func (w *waiters) wake(rows *table.Table) {
	w.mu.Lock()
	waiting := slices.Collect(maps.Keys(w.all))
	w.mu.Unlock()
	var buffer []byte
	for _, one := range waiting {
		entries, found, err := rows.AppendFind(buffer[:0], one.key, one.partitionKey)
		if buffer = entries; found || err != nil {
			select {
			case one.arrived <- struct{}{}:
			default:
			}
		}
	}
}
