package service

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// maxBatchBytes of requests make a batch full, whatever its size.
	maxBatchBytes = 4 << 20
	// maxRecordCalls bounds the goroutines of one record's calls.
	maxRecordCalls = 1024
)

// outcome is a result, and the call that it came from. call is nil if none was made.
type outcome struct {
	Result
	call *callRecord
}

// errAbandoned ends a look-up that has no result, since its record or its call was cut short.
var (
	errAbandoned = errors.New("abandoned")
	abandoned    = outcome{Result: Result{Err: errAbandoned}}
)

func (o *outcome) cutShort() bool { return o.Err == errAbandoned } //nolint:errorlint // It is never wrapped.

// batch is the requests of one call. A call without batching is a batch of one.
//
// The record that opens a batch makes the call, with its own context and slot. Others join until
// the moment when it is sent, so a batch grows while it waits for a limit. If the first record is
// handed over, the call is abandoned and the others send their requests again.
type batch struct {
	key batchKey
	// full is closed when no more can join, and is nil for a batch that never took more.
	full chan struct{}
	// These are guarded by the lock of batches until the batch is closed.
	requests []Request
	quotas   []*answerQuota
	bytes    int
	// outcomes are set before done is closed.
	outcomes []outcome
	done     chan struct{}
	// cancelled is the Done of the first record's context.
	cancelled <-chan struct{}
}

// batchKey is equal for the requests that may share a call.
type batchKey struct {
	route string
	size  int
}

// batches are those of one caller that can still be joined.
type batches struct {
	mu   sync.Mutex
	open map[batchKey]*batch
}

// join adds a request to a batch of at most size, and returns its place. At place 0, the caller must run the batch.
func (bs *batches) join(ctx context.Context, l *lookup, size int) (b *batch, place int) {
	if size == 1 {
		b = newSingle(ctx)
		return b, b.add(l)
	}
	key := batchKey{routeOf(l.Request), size}
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if b = bs.open[key]; b == nil {
		b = &batch{key: key, full: make(chan struct{}), done: make(chan struct{}), cancelled: ctx.Done()}
		bs.open[key] = b
	}
	if place = b.add(l); place+1 == size || b.bytes >= maxBatchBytes {
		delete(bs.open, key)
		close(b.full)
	}
	return b, place
}

// newSingle allocates a batch of one together with its lists.
func newSingle(ctx context.Context) *batch {
	s := new(struct {
		batch
		request [1]Request
		quota   [1]*answerQuota
		outcome [1]outcome
	})
	s.requests, s.quotas, s.outcomes = s.request[:0], s.quota[:0], s.outcome[:]
	s.done, s.cancelled = make(chan struct{}), ctx.Done()
	return &s.batch
}

// await waits for the outcome at a place. A batch ends soon after its first record's context, so a
// record with the same context needs no select, which would contend with all of its task's.
func (b *batch) await(ctx context.Context, place int) outcome {
	if ctx.Done() == b.cancelled {
		<-b.done
		return b.outcomes[place]
	}
	select {
	case <-b.done:
		return b.outcomes[place]
	case <-ctx.Done():
		return abandoned
	}
}

func (b *batch) add(l *lookup) (place int) {
	b.requests, b.quotas = append(b.requests, l.Request), append(b.quotas, l.quota)
	b.bytes += len(l.Path) + len(l.Body) + 1
	return len(b.requests) - 1
}

// close lets no more requests join b.
func (bs *batches) close(b *batch) {
	if b.full != nil {
		bs.mu.Lock()
		if bs.open[b.key] == b {
			delete(bs.open, b.key)
		}
		bs.mu.Unlock()
	}
	if b.outcomes == nil {
		b.outcomes = make([]outcome, len(b.requests))
	}
}

func (b *batch) setAll(o outcome) {
	for i := range b.outcomes {
		b.outcomes[i] = o
	}
}

// send gives each look-up the outcome of one call.
func (c *Caller) send(ctx context.Context, lookups []*lookup, slot Slot) {
	type seat struct {
		batch *batch
		place int
	}
	seats := make([]seat, 0, 1)
	var calls *errgroup.Group
	if len(lookups) > 1 {
		calls = new(errgroup.Group)
		calls.SetLimit(maxRecordCalls)
		defer calls.Wait() //nolint:errcheck // The calls return no error.
	}
	for _, l := range lookups {
		size := cmp.Or(l.batchSize, int(c.size.Load()))
		if !c.admit(ctx, l, size, slot) {
			seats = append(seats, seat{})
			continue
		}
		b, place := c.batches.join(ctx, l, size)
		seats = append(seats, seat{b, place})
		if place == 0 && calls != nil {
			calls.Go(func() error { c.run(ctx, b, slot); return nil })
		} else if place == 0 {
			slot.Park()
			c.run(ctx, b, slot)
		}
	}
	for i, s := range seats {
		if s.batch != nil {
			slot.Park()
			lookups[i].outcome = s.batch.await(ctx, s.place)
		}
	}
}

// fit sizes a store's next batches after an attempt at n requests took that long. A store runs a
// batch's look-ups one after another, so a full batch of slow ones would time out, though each is
// in time. It aims at a quarter of the timeout. Sizes are powers of two, so that they rarely change.
func (c *Caller) fit(n int, took time.Duration) {
	if !c.fitted {
		return
	}
	fitting := min(float64(n)*c.options.Timeout.Seconds()/4/max(took, 1).Seconds(), 1<<30)
	c.size.Store(int64(min(1<<bits.Len(uint(fitting)/2), c.options.BatchSize)))
}

// admit waits until a look-up may be sent, or gives it an outcome and reports false. It does not
// park, so a task that has no free slot starts no more records, which could only wait too.
func (c *Caller) admit(ctx context.Context, l *lookup, size int, slot Slot) bool {
	l.outcome = abandoned
	if ctx.Err() != nil {
		return false
	}
	if down := c.outage.turnAway(l.Request); down != nil {
		l.Err = down
		return false
	}
	// A batch takes its slots later, so that it fills while it waits for them.
	return size > 1 || c.takeSlots(ctx, slot)
}

// takeSlots takes the task's slot and then the process's, always in that order, or else neither.
func (c *Caller) takeSlots(ctx context.Context, slot Slot) bool {
	if slot.Take(ctx) != nil {
		return false
	}
	if c.service.takeSlot(ctx) != nil {
		slot.Give()
		return false
	}
	return true
}

// run makes a batch's call, and gives its slots back.
func (c *Caller) run(ctx context.Context, b *batch, slot Slot) {
	defer close(b.done)
	if admitted := b.full == nil || c.fill(ctx, b) && c.takeSlots(ctx, slot); !admitted {
		c.batches.close(b)
		b.setAll(abandoned)
		return
	}
	defer slot.Give()
	defer c.service.inFlight.give()
	c.callAndSplit(ctx, b, slot)
}

// fill waits for the batch to be full, or for batch-wait. It reports false if ctx ends first.
func (c *Caller) fill(ctx context.Context, b *batch) bool {
	if c.options.BatchWait > 0 {
		timer := time.NewTimer(c.options.BatchWait)
		defer timer.Stop()
		select {
		case <-b.full:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// callAndSplit halves a refused batch until the requests at fault stand alone.
func (c *Caller) callAndSplit(ctx context.Context, b *batch, slot Slot) {
	call, down := c.outage.begin()
	if down != nil {
		c.batches.close(b)
		b.setAll(outcome{Result: Result{Err: down}})
		return
	}
	results, err := c.call(ctx, b, slot, true)
	c.outage.end(call, b.requests, results, err)
	if n := len(b.requests); n > 1 && someRequestIsAtFault(err) {
		for _, half := range [][2]int{{0, n / 2}, {n / 2, n}} {
			from, to := half[0], half[1]
			c.callAndSplit(ctx, &batch{
				requests: b.requests[from:to], quotas: b.quotas[from:to], outcomes: b.outcomes[from:to],
				bytes: b.bytes * (to - from) / n,
			}, slot)
		}
		return
	}
	b.setAll(outcome{Result{Err: err}, call})
	for i, result := range results {
		b.outcomes[i].Result = result
		b.quotas[i].use(len(result.Answer.Body))
	}
}

func someRequestIsAtFault(err error) bool {
	failure, failed := errors.AsType[*Failure](err)
	_, bad := errors.AsType[BadRequest](err)
	return bad || failed && failure.Class == RefusedBatch
}
